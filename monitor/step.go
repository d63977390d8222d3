package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// maxLinkWait is how long a step waits for a probe before it dials for itself.
const maxLinkWait = 150 * time.Millisecond

var (
	// ErrOtherRun says that the node is not the incarnation that the step was
	// meant for. Nothing was sent, and the observation shows the new one.
	ErrOtherRun = errors.New("another process answers at this address")
	// ErrOutcomeUnknown says that a change was sent and not answered. It may
	// have happened, or happen when the node wakes.
	ErrOutcomeUnknown = errors.New("sent, but not answered")
	// ErrStopped ends a step on a node that is no longer watched.
	ErrStopped = errors.New("the node is no longer watched")

	// errAborted is a transaction that did not run for lack of a command that
	// the role change does not need.
	errAborted = errors.New("transaction aborted")
)

var (
	cmdMulti      = command{"MULTI"}
	cmdExec       = command{"EXEC"}
	cmdAbort      = command{"FAILOVER", "ABORT"}
	cmdRewrite    = command{"CONFIG", "REWRITE"}
	cmdKillNormal = command{"CLIENT", "KILL", "TYPE", "normal"}
	cmdKillPubSub = command{"CLIENT", "KILL", "TYPE", "pubsub"}

	// settling follows a final role. A failure here is only logged.
	settling = []command{cmdRewrite, cmdKillNormal, cmdKillPubSub}
)

// Do carries out a step, after any that is under way on this node. When it
// returns nil, the observation holds an INFO from after the step. ctx is the
// only limit on its time.
//
// For Park, Promote and Follow it first proves that the process step.Run
// answers, then calls verify, which may be nil, and then sends the change once,
// on that same connection. Any error but [ErrOutcomeUnknown] means that the
// role did not change. Probe and Deliver are safe at any time, and skip both
// checks. An error that the node answered with is a [*ReplyError].
func (n *Node) Do(ctx context.Context, step group.Step, verify func(context.Context) error) error {
	return n.inTurn(ctx, step.Action.String(), func(ctx context.Context) error { return n.do(ctx, step, verify) })
}

// inTurn runs work after any step that is under way on this node. what says
// what it does, for an error.
func (n *Node) inTurn(ctx context.Context, what string, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(n.ctx, func() { cancel(ErrStopped) })()

	var err error
	select {
	case n.stepping <- struct{}{}:
		err = work(ctx)
		<-n.stepping
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", what, n.cfg.Addr, err)
	}
	return nil
}

func (n *Node) do(ctx context.Context, step group.Step, verify func(context.Context) error) error {
	c := change{node: n, run: step.Run, verify: verify}
	switch step.Action {
	case group.Probe:
		return n.repeatable(ctx)
	case group.Deliver:
		if step.Order == nil {
			return errors.New("the step has no order")
		}
		order, err := json.Marshal(step.Order)
		if err != nil {
			return err
		}
		return n.repeatable(ctx, command{"PICKET", "ORDER", string(order)})
	case group.Park:
		return c.carryOut(ctx, c.park)
	case group.Promote:
		c.role = command{"SLAVEOF", "NO", "ONE"}
	case group.Follow:
		if step.Master.IsZero() || step.Master == n.cfg.Addr {
			return errors.New("the step names no other node as master")
		}
		c.role = slaveOf(step.Master)
	}
	err := c.carryOut(ctx, c.sendTransaction)
	switch {
	case errors.Is(err, errAborted):
		return c.carryOut(ctx, c.sendInTurn)
	case isFailingOver(err):
		// By itself, the abort would make the node a master that takes writes.
		c.prelude = []command{cmdAbort}
		return c.carryOut(ctx, c.sendTransaction)
	}
	return err
}

func slaveOf(addr group.Addr) command {
	return command{"SLAVEOF", addr.Host, strconv.Itoa(addr.Port)}
}

// repeatable sends commands that may arrive twice, and reads INFO.
func (n *Node) repeatable(ctx context.Context, cmds ...command) error {
	l, got, err := n.open(ctx, cmds...)
	if err != nil {
		return err
	}
	defer n.giveBack(l)
	if len(cmds) > 0 && got.replies[0].err != nil {
		return got.replies[0].err
	}
	return n.catchUp(ctx, l, got)
}

// answers are the replies to some commands, and the INFO that followed them.
type answers struct {
	replies []reply
	sent    time.Time
	info    *group.Info
	infoErr error
}

// converse sends cmds and INFO in one round trip, and records the INFO.
func (n *Node) converse(ctx context.Context, l *link, cmds ...command) (answers, error) {
	got := answers{sent: time.Now()}
	replies, err := l.exchangeUntil(ctx, append(cmds[:len(cmds):len(cmds)], l.infoCommand())...)
	if err != nil {
		return got, err
	}
	got.replies = replies[:len(cmds)]
	if got.info, got.infoErr = l.parseInfo(replies[len(cmds)]); got.infoErr == nil {
		n.update(func() {
			stirredAt := n.stirredAt
			n.recordInfo(got.info, got.sent)
			if !n.stirredAt.Equal(stirredAt) {
				n.prober.Kick() // to take up the eager schedule
			}
		})
	}
	return got, nil
}

// catchUp returns once the observation is at least as new as got. That takes
// another INFO only if the one in got crossed with a probe.
func (n *Node) catchUp(ctx context.Context, l *link, got answers) (err error) {
	answered := time.Now()
	for got.infoErr == nil && n.ctx.Err() == nil {
		if at := n.Observation().InfoAt; at.Equal(got.sent) || at.After(answered) {
			return nil
		}
		if got, err = n.converse(ctx, l); err != nil {
			return err
		}
	}
	if got.infoErr != nil {
		return got.infoErr
	}
	return ErrStopped
}

// open starts a step with commands that may arrive twice. It uses the node's
// link if it can, for it works even when the resolver does not or the node
// is out of client slots. The caller must give the link back.
func (n *Node) open(ctx context.Context, cmds ...command) (*link, answers, error) {
	if ctx.Err() != nil {
		return nil, answers{}, context.Cause(ctx)
	}
	l, opts := n.borrow(ctx)
	if opts == nil {
		return nil, answers{}, ErrStopped
	}
	if l != nil {
		got, err := n.converse(ctx, l, cmds...)
		if err == nil {
			return l, got, nil
		}
		n.giveBack(l)
		if ctx.Err() != nil {
			return nil, got, err
		}
	}
	l, err := n.openLink(ctx, opts)
	if err != nil {
		return nil, answers{}, err
	}
	got, err := n.converse(ctx, l, cmds...)
	return l, got, err // a link that fails has closed itself
}

// borrow takes the node's link, or returns nil if that is of no use now. To wait
// for a probe's reply is quicker than to dial. The options are nil once the node
// is stopped.
func (n *Node) borrow(ctx context.Context) (*link, *options) {
	var opts *options
	handed := make(chan *link, 1)
	n.update(func() { opts, n.nextHolder = n.opts, handed })
	if len(handed) == 0 {
		limit := time.NewTimer(maxLinkWait)
		defer limit.Stop()
		select {
		case l := <-handed:
			return l, opts
		case <-limit.C:
		case <-ctx.Done():
		}
		n.update(func() { n.nextHolder = nil })
	}
	if len(handed) == 0 {
		return nil, opts
	}
	return <-handed, opts
}

// handOver answers a step that waits for the link, as soon as it is free or in
// doubt. It needs the lock.
func (n *Node) handOver() {
	switch {
	case n.nextHolder == nil:
		return
	case n.link != nil && n.holder == heldByNobody:
		n.holder = heldByStep
		n.nextHolder <- n.link
	case n.link == nil || n.overdue:
		n.nextHolder <- nil
	default:
		return
	}
	n.nextHolder = nil
}

// giveBack ends a step's use of l.
func (n *Node) giveBack(l *link) {
	kept := false
	n.update(func() {
		if kept = l == n.link; !kept {
			return
		}
		n.holder = heldByNobody
		if l.closed() {
			n.loseLink()
		} else if n.sentAt != 0 {
			n.prober.Kick() // it was turned away
		}
	})
	if !kept {
		l.close()
	}
}
