package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/group"
)

// change is a step that gives a node a role with SLAVEOF.
type change struct {
	node     *Node
	run      group.RunID
	verify   func(context.Context) error
	role     command
	prelude  []command // goes before role, in a transaction
	isPicket bool      // known once the checks are made
}

// carryOut makes the checks, then calls send, which returns the last answers
// that it got.
func (c *change) carryOut(ctx context.Context, send func(context.Context, *link) (answers, error)) error {
	n := c.node
	l, proof, err := n.open(ctx)
	if err != nil {
		return err
	}
	defer n.giveBack(l)
	if proof.infoErr != nil {
		return proof.infoErr
	}
	if proof.info.Run != c.run {
		return cmp.Or(n.catchUp(ctx, l, proof), ErrOtherRun)
	}
	c.isPicket = proof.info.Picket != nil
	n.update(func() {
		if l == n.link {
			n.holder = heldByChange
		}
	})
	if c.verify != nil {
		if err := c.verify(ctx); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	got, err := send(ctx, l)
	if err != nil {
		return err
	}
	return unanswered(n.catchUp(ctx, l, got))
}

func unanswered(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
}

// nowhere is an address at which every connection is refused at once.
var nowhere = group.Addr{Host: "127.0.0.1", Port: 0}

// park makes a picket node a replica of itself, and a stock node one of nowhere.
// That would keep shaking hands with itself, and under TLS stand still for 5 s,
// having taken its own session ticket for the reply to its PING.
func (c *change) park(ctx context.Context, l *link) (answers, error) {
	c.role = slaveOf(nowhere)
	if c.isPicket {
		c.role = slaveOf(c.node.cfg.Addr)
	}
	return c.sendAlone(ctx, l)
}

// sendAlone changes the role, and nothing else.
func (c *change) sendAlone(ctx context.Context, l *link) (answers, error) {
	got, err := c.node.converse(ctx, l, c.role)
	if err != nil {
		return got, unanswered(err)
	}
	return got, got.replies[0].err
}

// sendTransaction changes the role and settles it, atomically.
func (c *change) sendTransaction(ctx context.Context, l *link) (answers, error) {
	body, role := slices.Concat(c.prelude, []command{c.role}, settling), len(c.prelude)
	got, err := c.node.converse(ctx, l, slices.Concat([]command{cmdMulti}, body, []command{cmdExec})...)
	if err != nil {
		return got, unanswered(err)
	}
	multi, replies, exec := got.replies[0], got.replies[1:1+len(body)], got.replies[1+len(body)]
	switch results, _ := exec.value.([]any); {
	case multi.err != nil:
		// The commands ran one by one, and replies are their results.
	case exec.err != nil:
		if code(exec.err) != "EXECABORT" {
			l.close() // it is still inside MULTI
		}
		return got, cmp.Or(replies[0].err, replies[role].err, errAborted)
	case len(results) != len(body):
		return got, unanswered(fmt.Errorf("EXEC gave %d results for %d commands", len(results), len(body)))
	default:
		for i, result := range results {
			failure, _ := result.(error)
			replies[i] = reply{err: asReplyError(body[i], failure)}
		}
	}
	c.logFailures(replies[role+1:])
	return got, replies[role].err
}

// isFailingOver reports whether err is from a stock node that takes no role
// because it was sent FAILOVER, and still waits for its target.
func isFailingOver(err error) bool {
	e, ok := errors.AsType[*ReplyError](err)
	return ok && strings.Contains(e.Text, "while failing over")
}

// sendInTurn does without MULTI, so that each command fails by itself.
func (c *change) sendInTurn(ctx context.Context, l *link) (answers, error) {
	if got, err := c.sendAlone(ctx, l); err != nil {
		return got, err
	}
	got, err := c.node.converse(ctx, l, settling...)
	c.logFailures(got.replies)
	return got, unanswered(err)
}

func (c *change) logFailures(replies []reply) {
	for _, r := range replies {
		if r.err != nil {
			c.node.cfg.Log.Warn().Err(r.err).Msg("a command that follows a change of role failed")
		}
	}
}
