package monitor

import (
	"context"
	"errors"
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
