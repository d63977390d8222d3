// Package site is what the data server shows on its HTTP port. Each answer comes
// from the event loop, so a server that stands still passes no check.
package site

import (
	"context"

	"github.com/picket-ha/picket/internal/web"
	"github.com/picket-ha/picket/server/engine"
)

// maxQuestions bounds what the HTTP port has posted to a loop that is stuck.
const maxQuestions = 64

// desk puts questions to the engine from other goroutines.
type desk struct {
	post  func(func())
	slots chan struct{}
}

func newDesk(post func(func())) desk { return desk{post, make(chan struct{}, maxQuestions)} }

// await has the loop call question, which sends one answer, then or later.
func await[T any](ctx context.Context, d desk, question func(answer chan<- T)) (none T, _ error) {
	select {
	case d.slots <- struct{}{}:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	answer := make(chan T, 1)
	d.post(func() {
		<-d.slots
		question(answer)
	})
	select {
	case a := <-answer:
		return a, nil
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (d desk) judge(ctx context.Context, question func(verdict chan<- error)) error {
	verdict, err := await(ctx, d, question)
	if err != nil {
		return err
	}
	return verdict
}

// check makes a check of what the engine can answer at once.
func (d desk) check(f func() error) func(context.Context) error {
	return func(ctx context.Context) error {
		return d.judge(ctx, func(verdict chan<- error) { verdict <- f() })
	}
}

// New returns the site of e, which is driven by l.
func New(e *engine.Engine, l engine.Transport) *web.Site {
	d, site := newDesk(e.Post), new(web.Site)
	// The loop itself also answers in the middle of a long script.
	site.Check("/livez", newDesk(l.Post).check(func() error { return nil }))
	site.Check("/readyz", d.check(e.CheckReady))
	site.Check("/replica", d.check(e.CheckReplica))
	site.Check("/master", func(ctx context.Context) error {
		return d.judge(ctx, func(verdict chan<- error) { e.CheckMaster(ctx, verdict) })
	})

	gate := func(ctx context.Context, v web.Visitor) error {
		return d.judge(ctx, func(verdict chan<- error) { verdict <- e.Admit(v) })
	}
	report := func(ctx context.Context) (*engine.Report, error) {
		return await(ctx, d, func(answer chan<- *engine.Report) { answer <- e.Report() })
	}
	site.Page("/status", gate, web.JSON(report))
	site.Page("/metrics", gate, web.Metrics(metrics(), report))
	return site
}
