package fault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/operator"
)

// Side is one end of a move of slots.
type Side string

// The sides.
const (
	AtSource Side = "source"
	AtTarget Side = "target"
)

// Phase is how far a move has come, as its source sees it.
type Phase string

// The phases.
const (
	Copying Phase = "copying"
	// Ready is a source that has stopped serving the slots, and awaits the switch.
	Ready      Phase = "ready"
	Discarding Phase = "discarding"
)

var (
	sides  = []Side{AtSource, AtTarget}
	phases = []Phase{Copying, Ready, Discarding}
)

// Aim says which shard of a move a fault strikes, and when. It is zero for one group.
type Aim struct {
	Side  Side
	Phase Phase
	// Into is how much of the copying to wait for, as a share of the keys.
	Into float64
	// Choice picks among the moves, and among the shards that could be removed.
	Choice int
}

// String returns the aim as it follows the name of a fault: "@source-ready".
func (a Aim) String() string {
	return strings.TrimRight(fmt.Sprintf("@%s-%s", a.Side, a.Phase), "@-")
}

func (s Setting) drawAim(rng *rand.Rand) Aim {
	if s.Shards == 0 {
		return Aim{}
	}
	return Aim{Side: sides[rng.IntN(len(sides))], Phase: phases[rng.IntN(len(phases))], Into: 0.8 * rng.Float64(), Choice: int(rng.Int32())}
}

// parseAim draws what text leaves open.
func (s Setting) parseAim(text string, rng *rand.Rand) (Aim, error) {
	aim := s.drawAim(rng)
	if text == "" {
		return aim, nil
	} else if s.Shards == 0 {
		return aim, fmt.Errorf("@%s aims at a move of slots, which needs --shards", text)
	}
	for word := range strings.SplitSeq(text, "-") {
		switch {
		case slices.Contains(sides, Side(word)):
			aim.Side = Side(word)
		case slices.Contains(phases, Phase(word)):
			aim.Phase = Phase(word)
		default:
			return aim, fmt.Errorf("unknown aim %q: the sides are %v, and the phases %v", word, sides, phases)
		}
	}
	return aim, nil
}

func (t *trial) crashBoth(context.Context) error { return t.kill(t.Master, t.Other.Master) }

func (t *trial) partitionShards(context.Context) error {
	t.Step("cut " + t.names(t.Master) + " from " + t.names(t.Other.Master))
	return t.separate(t.hosts(t.Master), t.hosts(t.Other.Master))
}

func (t *trial) cancel(ctx context.Context) error {
	t.Step("picket cluster cancel")
	err := t.Lab.Operate(io.Discard, func(tool *operator.Tool) error {
		return tool.CancelMoves(ctx, operator.ClusterOptions{Wait: lab.WaitLimit})
	})
	if err != nil && ctx.Err() == nil {
		t.Violation(err.Error())
	}
	return ctx.Err()
}

// await is [lab.Wait] for what the group owes. A shard that has left owes nothing.
func (t *trial) await(ctx context.Context, what string, check func(context.Context) error) error {
	return lab.Wait(ctx, what, func(ctx context.Context) error {
		err := check(ctx)
		if err == nil || t.Other == nil {
			return err
		}
		m, unknown := t.Lab.SlotMap(ctx)
		if unknown == nil && m.Shard(t.Name) == nil {
			return nil
		}
		return errors.Join(err, unknown)
	})
}
