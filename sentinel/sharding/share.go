package sharding

import (
	"cmp"
	"slices"

	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

// deal gives new shards one range each.
func deal(shards []shard.Shard) {
	var next slot.Slot
	for i, share := range evenShares(shards) {
		shards[i].Slots = slot.Span(next, next+slot.Slot(share)-1)
		next += slot.Slot(share)
	}
}

func sizes(shards []shard.Shard) []int {
	counts := make([]int, len(shards))
	for i := range shards {
		counts[i] = shards[i].Slots.Len()
	}
	return counts
}

func staying(shards []shard.Shard) (indexes []int) {
	for i := range shards {
		if !shards[i].Leaving {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// evenShares returns how many slots each shard should have. Those that have the
// most keep the remainder, which then need not move.
func evenShares(shards []shard.Shard) []int {
	have, heirs, shares := sizes(shards), staying(shards), make([]int, len(shards))
	slices.SortStableFunc(heirs, func(a, b int) int { return cmp.Compare(have[b], have[a]) })
	for rank, i := range heirs {
		if shares[i] = slot.Count / len(heirs); rank < slot.Count%len(heirs) {
			shares[i]++
		}
	}
	return shares
}

// drainedShares is as even as can be if only the leaving shards give slots up.
func drainedShares(shards []shard.Shard) []int {
	shares, heirs := sizes(shards), staying(shards)
	for i := range shards {
		for ; shards[i].Leaving && shares[i] > 0; shares[i]-- {
			shares[slices.MinFunc(heirs, func(a, b int) int { return cmp.Compare(shares[a], shares[b]) })]++
		}
	}
	return shares
}

// exchange passes slots from the shards that have too many to those that lack some.
type exchange struct {
	owner   [slot.Count]int
	surplus []int // by shard; negative for one that lacks slots
	moves   []shard.Move
	index   map[[2]int]int // of the move between two shards
	shards  []shard.Shard
}

// movesTo returns the moves that give the shards their shares. No slot moves that need not.
func movesTo(shards []shard.Shard, shares []int) []shard.Move {
	x := &exchange{surplus: sizes(shards), index: map[[2]int]int{}, shards: shards}
	for i := range shards {
		x.surplus[i] -= shares[i]
		for n := range shards[i].Slots.All {
			x.owner[n] = i
		}
	}
	// Ranges grow at their ends where they can, so that few new ones come about.
	for n := slot.Slot(1); n < slot.Count; n++ {
		x.offer(n, x.owner[n-1])
	}
	for n := slot.Slot(slot.Count - 1); n > 0; n-- {
		x.offer(n-1, x.owner[n])
	}
	for i := range shards {
		x.shed(i)
	}
	return x.moves
}

// offer passes slot n to a shard that lacks slots, if its owner has too many.
func (x *exchange) offer(n slot.Slot, to int) {
	from := x.owner[n]
	if x.surplus[from] <= 0 || x.surplus[to] >= 0 {
		return
	}
	i, known := x.index[[2]int{from, to}]
	if !known {
		i = len(x.moves)
		x.index[[2]int{from, to}] = i
		x.moves = append(x.moves, shard.Move{From: x.shards[from].Name, To: x.shards[to].Name, Phase: shard.Queued})
	}
	x.moves[i].Slots.Add(n)
	x.owner[n] = to
	x.surplus[from]--
	x.surplus[to]++
}

// shed gives the rest of a shard's surplus away, from its shortest ranges first.
func (x *exchange) shed(from int) {
	ranges := x.shards[from].Slots.Ranges()
	slices.SortStableFunc(ranges, func(a, b slot.Range) int { return cmp.Compare(a.Last-a.First, b.Last-b.First) })
	to := 0
	for _, r := range ranges {
		for n := int(r.Last); n >= int(r.First) && x.surplus[from] > 0; n-- {
			for x.surplus[to] >= 0 {
				to++
			}
			if x.owner[n] == from {
				x.offer(slot.Slot(n), to)
			}
		}
	}
}
