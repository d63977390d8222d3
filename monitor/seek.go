package monitor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/task"
)

const (
	// A dying process may still accept a connection, and then reset it. So the
	// first few failures are retried at once, and are not yet a fault.
	quickRetries    = 5
	quickRetryDelay = time.Millisecond

	// The kernel repeats a lost SYN only after a second, so a new dial starts
	// every redialPeriod even while others wait.
	redialPeriod         = 40 * time.Millisecond
	longDeadAfter        = time.Minute
	longDeadRedialPeriod = 100 * time.Millisecond
	maxRedialPeriod      = time.Second
	// One attempt at a time may take all of down-after, for the sake of slow
	// nodes and resolvers. The others have briefAttempt.
	briefAttempt = 500 * time.Millisecond
)

// attempt is the outcome of one try to get a link.
type attempt struct {
	patient bool
	link    *link // nil if err is set
	sample  sample
	err     error
}

// restartSearch ends the search for a link, and starts another if one is
// needed. It needs the lock.
func (n *Node) restartSearch() {
	if n.endSearch != nil {
		n.endSearch()
	}
	n.seeker.Kick()
}

// search is one run of the seeker. It races attempts against each other, and
// against the overdue link if there is one.
type search struct {
	node    *Node
	began   time.Time
	next    *time.Timer
	reached chan struct{} // an attempt has connected
	results chan attempt

	hasPatient bool
	failures   int
}

// seek is the seeker's task.
func (n *Node) seek() time.Duration {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	needed := false
	n.update(func() { n.endSearch, needed = cancel, n.link == nil || n.overdue })
	if !needed {
		return untilKicked
	}
	n.monitor.load.seeking.Add(1)
	defer n.monitor.load.seeking.Add(-1)
	s := &search{
		node: n, began: time.Now(), next: time.NewTimer(0),
		reached: make(chan struct{}, 1), results: make(chan attempt),
	}
	s.run(ctx)
	return untilKicked
}

func (s *search) run(ctx context.Context) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	defer s.next.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.next.C:
			s.node.update(func() {
				if ctx.Err() == nil {
					s.node.ask()
					s.begin(ctx, &attempts)
				}
			})
			s.next.Reset(s.redialPeriod())
		case <-s.reached:
			// The network works, so that attempt is answered as soon as the node
			// wakes. More would only fill a frozen node's accept queue.
			wait := max(time.Since(s.began)/4, 2*s.redialPeriod())
			s.node.update(func() { wait = max(wait, s.node.opts.patience()) })
			s.next.Reset(min(wait, maxRedialPeriod))
		case a := <-s.results:
			s.hasPatient = s.hasPatient && !a.patient
			s.node.update(func() {
				if ctx.Err() == nil {
					s.record(&a)
				}
			})
			if a.link != nil {
				a.link.close()
			}
		}
	}
}

// begin starts an attempt if there is room for it. Only a node's sole connection
// is sure of that: when many answer late, it is seldom the connections that are
// at fault, and more of them would make things worse. It needs the node's lock.
func (s *search) begin(ctx context.Context, attempts *sync.WaitGroup) {
	n := s.node
	load, opts := &n.monitor.load, n.opts
	var slots *atomic.Int64
	switch patient := !s.hasPatient; {
	case patient && n.link == nil:
	case n.monitor.clock.stalled():
		return
	case patient && take(&load.spares, maxSpareAttempts):
		slots = &load.spares
	case take(&load.attempts, maxBriefAttempts):
		slots = &load.attempts
	default:
		return
	}
	patient := slots != &load.attempts
	s.hasPatient = s.hasPatient || patient
	selective := n.obs.Info != nil && n.obs.Info.Selective
	task.GoIn(attempts, func() {
		s.try(ctx, opts, patient, selective)
		if slots != nil {
			slots.Add(-1)
		}
	})
}

// take adds one to count, unless that would pass limit.
func take(count *atomic.Int64, limit int64) bool {
	if count.Add(1) > limit {
		count.Add(-1)
		return false
	}
	return true
}

func (s *search) redialPeriod() time.Duration {
	period := redialPeriod
	if time.Since(s.began) > longDeadAfter {
		period = longDeadRedialPeriod
	}
	return clamp(share(&s.node.monitor.load.seeking, maxRedialRate), period, maxRedialPeriod)
}

func (s *search) try(searching context.Context, opts *options, patient, selective bool) {
	limit := max(opts.downAfter, dialTimeout)
	if !patient {
		limit = briefAttempt
	}
	ctx, cancel := context.WithTimeout(searching, limit)
	defer cancel()

	a := attempt{patient: patient}
	if a.link, a.err = s.node.openLink(ctx, opts); a.err == nil {
		select {
		case s.reached <- struct{}{}:
		default:
		}
		stop := context.AfterFunc(ctx, a.link.close)
		a.link.selective = selective
		a.sample, a.err = takeSample(a.link, true)
		if selective && a.err == nil && code(a.sample.infoErr) == "ERR" {
			a.link.selective = false // an older version may have taken the address
			a.sample, a.err = takeSample(a.link, true)
		}
		if !stop() {
			a.err = ctx.Err()
		}
		if a.err != nil {
			a.link = nil // closed by its failure
		}
	}
	select {
	case s.results <- a:
	case <-searching.Done():
		if a.link != nil {
			a.link.close()
		}
	}
}

// record takes a.link away if it keeps it. It needs the node's lock.
func (s *search) record(a *attempt) {
	n := s.node
	select {
	case <-s.reached: // old news, which must not delay a retry
	default:
	}
	denial := a.sample.denial()
	if isDenial(a.err) {
		denial = a.err
	}
	switch {
	case denial != nil:
		n.deny(denial)
		n.broken = n.link == nil
		s.next.Reset(n.opts.patience())
	case a.err != nil:
		s.recordFailure(a.err)
	default:
		if n.overdue {
			n.dropSubscription() // it is likely to be half open too
		}
		n.setLink(a.link)
		n.localIP, a.link = localIP(a.link.conn), nil
		n.lostAt, n.broken = 0, false
		n.endSearch()
		n.recordSample(a.sample)
		n.sampled = true
		n.prober.Kick()
	}
}

func (s *search) recordFailure(err error) {
	n := s.node
	if errors.Is(err, context.DeadlineExceeded) {
		return // the alarm deals with silence
	}
	refused := errors.Is(err, syscall.ECONNREFUSED)
	s.failures++
	if !refused && s.failures <= quickRetries {
		s.next.Reset(quickRetryDelay)
		return
	}
	s.next.Reset(s.redialPeriod())
	if n.link != nil {
		return // the overdue link may yet answer
	}
	n.answering, n.denied, n.problem = false, "", err.Error()
	if refused && n.broken && n.opts.onCrash {
		n.markDown("the process is gone: " + n.problem)
	}
}
