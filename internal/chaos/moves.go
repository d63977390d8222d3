package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/chaos/fault"
	nodes "github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/operator"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

const (
	// maxMisses is how many moves may pass unseen before a fault strikes regardless.
	maxMisses = 3
	// watchLimit bounds the wait for a move to reach a phase.
	watchLimit = 10 * time.Second
)

// hit is where a fault strikes.
type hit struct {
	side  fault.Side
	phase fault.Phase // empty outside a move
	// moving has the move's slots, and staying those that the struck shard has throughout.
	moving, staying slot.Set
}

// aim sets slots moving, and returns as one of the moves reaches the fault's phase.
func (c *cluster) aim(ctx context.Context, f fault.Fault, t *fault.Target) error {
	if !c.loaded {
		if err := lab.Wait(ctx, "the ballast to load", c.loadBallast); err != nil {
			return err
		}
	}
	for range maxMisses {
		var next *reshaping
		err := lab.Wait(ctx, "slots to start moving", func(ctx context.Context) (err error) {
			if next, err = c.planReshaping(ctx, f); err == nil {
				_, err = ask(ctx, next.leader, next.request)
			}
			return err
		})
		if err != nil {
			return err
		}
		c.hit = next.hit
		t.Crew, t.Other, t.Leader = crewOf(next.struck), new(crewOf(next.other)), next.leader
		if c.hit.phase = next.watch(ctx, f.Aim); c.hit.phase != "" {
			c.group.note(fmt.Sprintf("the move from %s to %s is %s", next.move.From, next.move.To, c.hit.phase))
			return nil
		}
		if err := c.group.recover(ctx); err != nil {
			return err
		}
	}
	// The shards of the last move may have gone with it.
	t.Crew, t.Other, t.Leader, c.hit = crewOf(c.shards[0]), new(crewOf(c.shards[len(c.shards)-1])), nil, hit{}
	c.group.note("no move was caught")
	return nil
}

// reshaping is a request that moves slots, and the one of its moves that is to be struck.
type reshaping struct {
	hit
	leader        *lab.Process
	request       shard.Request
	move          shard.Move
	struck, other lab.Shard
}

// planReshaping plans to give a spare shard its share or, if it has that, to remove one
// shard. It fails unless the cluster is at rest.
func (c *cluster) planReshaping(ctx context.Context, f fault.Fault) (r *reshaping, err error) {
	if err := errors.Join(c.enlistSpares(ctx), c.converged(ctx)); err != nil {
		return nil, err
	}
	r = &reshaping{request: shard.Request{Action: shard.Rebalance, DryRun: true}}
	if r.leader, err = c.group.lab.Leader(ctx); err != nil {
		return nil, err
	}
	planned, err := ask(ctx, r.leader, r.request)
	if err == nil && len(planned.Moves) == 0 {
		r.request.Action, r.request.Names = shard.Remove, []string{c.shards[f.Aim.Choice%len(c.shards)].Name}
		planned, err = ask(ctx, r.leader, r.request)
	}
	if err != nil {
		return nil, err
	} else if len(planned.Moves) == 0 {
		return nil, errors.New("the sentinels plan no move")
	}
	r.request.DryRun = false
	c.choose(r, planned.Moves, f.Aim)
	return r, nil
}

// choose picks a move that begins at once, and turns the clients to its slots.
func (c *cluster) choose(r *reshaping, moves []shard.Move, aim fault.Aim) {
	source := moves[aim.Choice%len(moves)].From
	r.move = moves[slices.IndexFunc(moves, func(m shard.Move) bool { return m.From == source })]
	if r.struck, r.other = c.shard(r.move.From), c.shard(r.move.To); aim.Side == fault.AtTarget {
		r.struck, r.other = r.other, r.struck
	}
	r.side, r.moving, r.staying = aim.Side, r.move.Slots, r.struck.Slots
	for _, m := range moves {
		r.staying = r.staying.Without(m.Slots)
	}
	c.group.clients.Favour(r.moving)
}

// enlistSpares makes a shard without slots of the servers that are in none.
func (c *cluster) enlistSpares(ctx context.Context) error {
	spares, err := c.group.lab.Spares(ctx)
	if err != nil || len(spares) < hosts {
		return err
	}
	var addrs []nodes.Addr
	for _, p := range spares {
		addrs = append(addrs, p.Addr)
	}
	return c.group.lab.Operate(io.Discard, func(t *operator.Tool) error {
		return t.AddShards(ctx, addrs, hosts-1, true, operator.ClusterOptions{})
	})
}

// ask returns as soon as a request is committed, where the operator's tool would follow it.
func ask(ctx context.Context, sentinel *lab.Process, r shard.Request) (m shard.Map, err error) {
	request, err := json.Marshal(r)
	if err != nil {
		return m, err
	}
	reply, err := sentinel.Do(ctx, "PICKET", "CLUSTER", request).Text()
	if err != nil {
		return m, err
	}
	return m, json.Unmarshal([]byte(reply), &m)
}

// watch asks the source without a pause, for a phase may last only a millisecond. It
// returns the phase aimed at or, if that went by, a later one, or "" if the move did.
func (r *reshaping) watch(ctx context.Context, aim fault.Aim) fault.Phase {
	ctx, cancel := context.WithTimeout(ctx, watchLimit)
	defer cancel()
	source, target := r.struck.Master.Client(), r.other.Master.Client()
	defer source.Close()
	defer target.Close()
	if r.side == fault.AtTarget {
		source, target = target, source
	}
	for id := uint64(0); ; {
		move, foreign, err := moveStatus(ctx, source, id)
		switch {
		case err != nil, move.ID == 0 && id != 0, move.State == nodes.MoveClean, move.State == nodes.MoveFailed:
			return ""
		case foreign > 0:
			return fault.Discarding
		case move.State == nodes.MoveReady && aim.Phase != fault.Discarding:
			return fault.Ready
		case move.ID != 0 && aim.Phase == fault.Copying:
			if copied, _, _ := moveStatus(ctx, target, move.ID); float64(copied.Keys) >= aim.Into*float64(move.Keys) {
				return fault.Copying
			}
		}
		id = move.ID
	}
}

// moveStatus returns a master's part in the move with an id, or for 0 in its first, and
// how many keys it has of slots that it does not own.
func moveStatus(ctx context.Context, master *redis.Client, id uint64) (move nodes.MoveStatus, foreign int64, err error) {
	text, err := master.Info(ctx, nodes.InfoSections...).Result()
	if err != nil {
		return move, 0, err
	}
	info, err := nodes.ParseInfo(text)
	if err != nil || info.Picket == nil || info.Picket.Shard == nil {
		return move, 0, errors.Join(errors.New("no status of a shard"), err)
	}
	moves := info.Picket.Shard.Moves
	if i := slices.IndexFunc(moves, func(m nodes.MoveStatus) bool { return id == 0 || m.ID == id }); i >= 0 {
		move = moves[i]
	}
	return move, foreignKeys(info), nil
}

func foreignKeys(info *nodes.Info) int64 {
	if info.Picket == nil || info.Picket.Shard == nil {
		return info.Keys
	}
	return info.Keys - info.Picket.Shard.Keys
}
