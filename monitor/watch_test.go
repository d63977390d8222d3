package monitor

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	waitLimit = 20 * time.Second
	// never is a down-after that no test lives to see.
	never = time.Hour
)

func settings(downAfter time.Duration) group.Settings {
	s := group.DefaultSettings(1)
	s.DownAfter = downAfter
	return s
}

// watched is a node with a record of what its callbacks saw.
type watched struct {
	*Node
	t *testing.T

	mu     sync.Mutex
	seen   []group.Observation
	hellos []string
}

func watch(t *testing.T, cfg Config) *watched {
	m := New()
	t.Cleanup(m.Close)
	w := &watched{t: t}
	cfg.OnChange = func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.seen = append(w.seen, w.Observation())
	}
	cfg.OnHello = func(payload string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.hellos = append(w.hellos, payload)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Node = m.Watch(cfg)
	return w
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func (w *watched) until(what string, holds func(group.Observation) bool) (o group.Observation) {
	w.t.Helper()
	ok := false
	defer func() {
		if !ok {
			w.t.Logf("last observation: %+v", o)
		}
	}()
	eventually(w.t, what, func() bool { o = w.Observation(); return holds(o) })
	ok = true
	return o
}

func (w *watched) becomes(health group.Health, problem string) group.Observation {
	w.t.Helper()
	return w.until("a health with problem "+problem, func(o group.Observation) bool {
		return o.Health == health && strings.Contains(o.Problem, problem)
	})
}

// ready waits until the node is Up and subscribed, and forgets the way there.
func (w *watched) ready() group.Observation {
	w.t.Helper()
	eventually(w.t, "the subscription", func() bool {
		w.Node.mu.Lock()
		defer w.Node.mu.Unlock()
		return w.sub != nil && w.sub.ready
	})
	o := w.becomes(group.Up, "")
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = nil
	return o
}

// pongs waits for count more valid replies.
func (w *watched) pongs(count int) {
	w.t.Helper()
	for range count {
		since := time.Now()
		w.until("a valid reply", func(o group.Observation) bool { return o.LastOK.After(since) })
	}
}

func (w *watched) neverWas(healths ...group.Health) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range w.seen {
		for _, h := range healths {
			if o.Health == h {
				w.t.Fatalf("the node was seen with health %d: %s", h, o.Problem)
			}
		}
	}
}

func (w *watched) heard(payload string) (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, h := range w.hellos {
		if h == payload {
			count++
		}
	}
	return count
}

// step runs an action against the incarnation that was seen last.
func (w *watched) step(action group.Action, master group.Addr) error {
	ctx, cancel := context.WithTimeout(w.t.Context(), waitLimit)
	defer cancel()
	return w.Do(ctx, group.Step{Action: action, Run: w.Observation().Info.Run, Master: master}, nil)
}

func say(payloads ...string) func(string) []string {
	return func(string) []string { return payloads }
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
