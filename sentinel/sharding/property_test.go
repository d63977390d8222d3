package sharding

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

var seedCount = flag.Int("seeds", 12, "how many random runs each property test makes")

func eachSeed(t *testing.T, run func(*testing.T, *rand.Rand)) {
	for seed := range uint64(*seedCount) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { run(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func TestSharesAreEvenAndNoSlotMovesNeedlessly(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		shards := make([]shard.Shard, 2+r.IntN(20))
		for n, owner := slot.Slot(0), 0; n < slot.Count; n++ {
			if r.IntN(300) == 0 {
				owner = r.IntN(len(shards))
			}
			shards[owner].Slots.Add(n)
		}
		for i := range shards {
			shards[i].Name, shards[i].Leaving = fmt.Sprint(i), i > 0 && r.IntN(5) == 0
		}
		m := shard.Map{ID: "map", Serial: 1, Shards: shards, Moves: movesTo(shards, evenShares(shards))}
		if err := m.Check(); err != nil {
			t.Fatal(err)
		}
		after, moved := sizes(shards), 0
		for _, move := range m.Moves {
			after[m.Index(move.From)] -= move.Slots.Len()
			after[m.Index(move.To)] += move.Slots.Len()
			moved += move.Slots.Len()
		}
		// Those who stay can keep a share each, and some of them one slot more.
		heirs := len(staying(shards))
		share, kept, larger := slot.Count/heirs, 0, 0
		for i, before := range sizes(shards) {
			if shards[i].Leaving && after[i] == 0 {
				continue
			} else if shards[i].Leaving || after[i] != share && after[i] != share+1 {
				t.Errorf("shard %d ends with %d slots", i, after[i])
			}
			if kept += min(before, share); before > share {
				larger++
			}
		}
		if least := slot.Count - kept - min(larger, slot.Count%heirs); moved != least {
			t.Errorf("%d slots move, and %d would do", moved, least)
		}
	})
}

// model is a stage whose masters do their part in moves, at their own pace, and
// whose leader commits late.
type model struct {
	*stage
	rand    *rand.Rand
	masters map[string]*modelMaster
	pending *shard.Change
	ids     map[uint64]bool
	named   int
}

type modelMaster struct {
	told   *shard.Map // nil until it has a layout from its own term
	holds  slot.Set   // the slots whose keys it has
	states map[uint64]group.MoveState
}

func (w *model) masterOf(name string) *modelMaster {
	if w.masters[name] == nil {
		w.masters[name] = &modelMaster{states: map[uint64]group.MoveState{}}
	}
	return w.masters[name]
}

// serves returns the slots on which a master takes writes.
func (w *model) serves(name string) (slots slot.Set) {
	n := w.masterOf(name)
	if n.told == nil {
		return slots
	}
	slots = n.told.Shards[n.told.Index(name)].Slots
	for _, move := range n.told.Moves {
		if move.Phase == shard.Copying && n.states[move.ID] == group.MoveReady {
			slots = slots.Without(move.Slots)
		}
	}
	return slots
}

// work has a master take its next steps, and then tell the leader.
func (w *model) work(name string, flaky bool) {
	n, status := w.masterOf(name), w.master(name).Picket.Shard
	if status.Serving, status.Moves = n.told != nil, nil; n.told == nil {
		return
	}
	for _, move := range n.told.Moves {
		target := w.masterOf(move.To)
		switch {
		case move.Discarder() == name:
			n.holds, n.states[move.ID] = n.holds.Without(move.Slots), group.MoveClean
		case move.Phase != shard.Copying || move.From != name || n.states[move.ID] != "":
		case flaky && w.rand.IntN(3) == 0:
			n.states[move.ID] = group.MoveFailed
		case target.told != nil && slices.Contains(target.told.Moves, move):
			target.holds, n.states[move.ID] = target.holds.Union(move.Slots), group.MoveReady
		}
		status.Moves = append(status.Moves, group.MoveStatus{ID: move.ID, State: n.states[move.ID]})
	}
}

// failOver gives a shard a master that knows nothing of moves. Of what it was sent
// for slots that it does not own yet, nothing is promised to last.
func (w *model) failOver(name string) {
	w.promote(name)
	w.master(name).Picket.Shard.Serving = false
	keeps := w.m.Shards[w.m.Index(name)].Slots
	holds := w.masterOf(name).holds
	w.masters[name] = &modelMaster{holds: holds.Without(holds.Without(keeps)), states: map[uint64]group.MoveState{}}
}

func (w *model) request(name string) {
	w.named++
	reqs := []shard.Request{add(fmt.Sprint("n", w.named)), add(fmt.Sprint("n", w.named), fmt.Sprint("m", w.named)), drop(name), drop(name), {Action: shard.Rebalance}}
	req := reqs[w.rand.IntN(len(reqs))]
	if len(w.m.Shards) > 4 {
		req = drop(name)
	}
	if w.rand.IntN(10) == 0 {
		req = shard.Request{Action: shard.Cancel}
	}
	if _, err := Apply(w.world(), req); err == nil {
		w.ask(req)
	}
}

// lead commits the last decision, or takes the next.
func (w *model) lead() {
	if w.pending == nil {
		w.pending = w.plan().Commit
		return
	}
	old, c := w.m, w.pending
	if w.pending = nil; !w.commit(c) {
		return
	}
	sources := map[string]bool{}
	for _, move := range w.m.Moves {
		if move.Phase != shard.Copying {
			continue
		}
		if sources[move.From] || w.ids[move.ID] && !slices.Contains(old.Moves, move) {
			w.t.Fatalf("move %d is a second from %s, or its id is not new", move.ID, move.From)
		}
		sources[move.From], w.ids[move.ID] = true, true
	}
}

func (w *model) step(faults bool) {
	w.now = w.now.Add(time.Second)
	name := w.m.Shards[w.rand.IntN(len(w.m.Shards))].Name
	switch n := w.rand.IntN(100); {
	case n < 30:
		w.lead()
	case n < 60:
		w.masterOf(name).told = w.m
	case n < 90 || !faults:
		w.work(name, faults)
	case n < 94:
		w.failOver(name)
	default:
		w.request(name)
	}
	var served slot.Set
	for _, sh := range w.m.Shards {
		serves := w.serves(sh.Name)
		if served.Overlaps(serves) || !sh.Slots.Without(w.masterOf(sh.Name).holds).IsZero() {
			w.t.Fatalf("%s serves slots of another, or lacks the keys of its own", sh.Name)
		}
		served = served.Union(serves)
	}
}

func TestNoSlotHasTwoWritersOrLosesItsKeys(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		w := &model{stage: newStage(t, "a", "b"), rand: r, masters: map[string]*modelMaster{}, ids: map[uint64]bool{}}
		for _, sh := range w.m.Shards {
			w.masterOf(sh.Name).holds = sh.Slots
		}
		for range 2000 {
			w.step(true)
		}
		for left := 5000; len(w.m.Moves) > 0 || len(staying(w.m.Shards)) < len(w.m.Shards); left-- {
			if w.step(false); left == 0 {
				t.Fatalf("the moves never end: %+v", w.plan().Waits)
			}
		}
		for _, sh := range w.m.Shards {
			if w.masterOf(sh.Name).holds != sh.Slots {
				t.Errorf("%s keeps keys that are not its own", sh.Name)
			}
		}
		if len(w.ids) < 5 {
			t.Errorf("only %d moves began", len(w.ids))
		}
	})
}
