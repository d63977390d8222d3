package monitor

import (
	"context"
	"errors"
	"fmt"
)

// SendLayout gives a node in cluster mode an encoded layout. It takes its turn
// among the steps, and is like a Deliver step in all else: see [Node.Do].
func (n *Node) SendLayout(ctx context.Context, layout string) error {
	return n.inTurn(ctx, "send the layout to", func(ctx context.Context) error {
		return n.repeatable(ctx, command{"PICKET", "LAYOUT", layout})
	})
}

// ReadLayout returns the encoded layout that a node has.
func (n *Node) ReadLayout(ctx context.Context) (layout string, err error) {
	err = n.inTurn(ctx, "read the layout of", func(ctx context.Context) error {
		l, got, err := n.open(ctx, command{"PICKET", "LAYOUT"})
		if err != nil {
			return err
		}
		defer n.giveBack(l)
		if layout = got.replies[0].text(); layout == "" && got.replies[0].err == nil {
			return errors.New("it has none")
		}
		return got.replies[0].err
	})
	return layout, err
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
