package history

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/anishathalye/porcupine"
)

// Verdict says whether a history is linearizable.
type Verdict string

// The verdicts.
const (
	Linearizable    Verdict = "ok"
	Undecided       Verdict = "unknown" // the checker ran out of time
	NotLinearizable Verdict = "violated"
)

// And returns the verdict on two independent histories together.
func (v Verdict) And(w Verdict) Verdict {
	if v == NotLinearizable || w == Linearizable {
		return v
	}
	return w
}

var registerModel = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, _ any) (bool, any) {
		op := input.(Op)
		if op.Write {
			return true, op.Value
		}
		return state == op.Value, state
	},
}

// Check decides whether the operations on one register are linearizable.
func Check(ops []Op, limit time.Duration) Verdict {
	switch porcupine.CheckOperationsTimeout(registerModel, effective(ops), limit) {
	case porcupine.Ok:
		return Linearizable
	case porcupine.Illegal:
		return NotLinearizable
	default:
		return Undecided
	}
}

// effective returns the operations that constrain the order.
//
// A write of unknown outcome stays open for ever, and each one doubles the
// search. Unique values allow an exact shortcut. If nobody read it, it can be
// placed after everything else, so it is left out. If somebody did, it took
// effect before the first such read returned, so it ends there.
func effective(ops []Op) []porcupine.Operation {
	firstRead := map[int64]time.Duration{}
	for _, op := range ops {
		if at, seen := firstRead[op.Value]; op.isRead() && (!seen || op.Return < at) {
			firstRead[op.Value] = op.Return
		}
	}
	var out []porcupine.Operation
	for _, op := range ops {
		if at, seen := firstRead[op.Value]; op.Write && op.Outcome == Unknown && seen {
			op.Return = max(at, op.Call)
		} else if op.Outcome != Acknowledged {
			continue
		}
		out = append(out, porcupine.Operation{Input: op, Call: int64(op.Call), Return: int64(op.Return)})
	}
	return out
}

func (op Op) isRead() bool { return !op.Write && op.Outcome == Acknowledged }

// StaleRead is a read that missed a write.
type StaleRead struct {
	Read Op
	// Missed began after the value that was read had been acknowledged, and was
	// itself acknowledged before the read began.
	Missed Op
}

// StaleReads finds the reads of one register that returned a value which had
// certainly been replaced. Each of them makes [Check] fail; Check also finds
// subtler disorder, but cannot count it or point at it.
func StaleReads(ops []Op) []StaleRead {
	var writes []Op
	acknowledged := map[int64]time.Duration{0: -1}
	for _, op := range ops {
		if op.Write && op.Outcome == Acknowledged {
			writes = append(writes, op)
			acknowledged[op.Value] = op.Return
		}
	}
	slices.SortFunc(writes, func(a, b Op) int { return cmp.Compare(a.Return, b.Return) })
	// newest[i] is the write that began last among writes[:i+1].
	newest := slices.Clone(writes)
	for i := 1; i < len(newest); i++ {
		if newest[i].Call < newest[i-1].Call {
			newest[i] = newest[i-1]
		}
	}
	var stale []StaleRead
	for _, op := range ops {
		written, ok := acknowledged[op.Value]
		if !ok || !op.isRead() {
			continue
		}
		done := sort.Search(len(writes), func(i int) bool { return writes[i].Return >= op.Call })
		if done > 0 && newest[done-1].Call > written {
			stale = append(stale, StaleRead{Read: op, Missed: newest[done-1]})
		}
	}
	return stale
}
