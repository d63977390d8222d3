package operator

import (
	"context"
	"errors"
	"fmt"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/terminal"
)

// AdoptCluster gives sentinels that have no cluster the one that a node remembers,
// and waits until they have heard from every shard.
func (t *Tool) AdoptCluster(ctx context.Context, node group.Addr, settings group.Settings, opt ClusterOptions) error {
	return t.run(ctx, opt, func(ctx context.Context, c *change) (err error) {
		r := shard.Request{Action: shard.Adopt}
		if r.Settings, err = c.withMajority(settings); err != nil {
			return err
		}
		if r.Layout, err = c.layoutOf(ctx, node); err != nil {
			return fmt.Errorf("%s: %w", node, err)
		}
		if m := c.seen.SlotMap; m != nil && m.ID == r.Layout.Map.ID {
			c.say(terminal.Plain, "These sentinels have that cluster already.")
		} else if _, err := c.request(ctx, r); err != nil {
			return err
		} else {
			c.showLayout(r.Layout)
		}
		if c.DryRun {
			return nil
		}
		c.left = leftSettling
		if err := c.await(ctx, c.adoptionProgress); err != nil {
			return err
		}
		c.summarize()
		return nil
	})
}

func (c *change) layoutOf(ctx context.Context, node group.Addr) (*shard.Layout, error) {
	switch r := c.inspect(ctx, []group.Addr{node})[0]; {
	case r.err != nil:
		return nil, r.err
	case r.Picket.Shard.Map == "":
		return nil, errors.New("it remembers no cluster")
	}
	text, err := c.tellNode(ctx, node, "PICKET", "LAYOUT")
	if err != nil {
		return nil, err
	}
	return shard.ParseLayout([]byte(text))
}
