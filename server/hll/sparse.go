package hll

import (
	"fmt"
	"slices"
	"strings"
)

const (
	longZeros = 0x40
	valueRun  = 0x80

	maxShortZeros = 64
	maxValueRun   = 4
	maxSparseRank = 32
)

// run decodes the run at s[at], and returns where the next one starts. A long
// run that the end cuts short has a low byte of zero.
func (s Sketch) run(at int) (rank uint8, length, next int) {
	switch b := s[at]; {
	case b >= valueRun:
		return b>>2&0x1f + 1, int(b&3) + 1, at + 1
	case b < longZeros:
		return 0, int(b) + 1, at + 1
	case at+1 == len(s):
		return 0, int(b&^longZeros)<<8 + 1, at + 1
	default:
		return 0, int(b&^longZeros)<<8 + int(s[at+1]) + 1, at + 2
	}
}

func appendRun(b []byte, rank uint8, length int) []byte {
	switch n := length - 1; {
	case length == 0:
		return b
	case rank > 0:
		return append(b, valueRun|(rank-1)<<2|byte(n))
	case length <= maxShortZeros:
		return append(b, byte(n))
	default:
		return append(b, longZeros|byte(n>>8), byte(n))
	}
}

// eachSparse visits the registers that are not zero, and reports whether the
// runs cover exactly all registers.
func (s Sketch) eachSparse(visit func(index int, rank uint8)) bool {
	first := 0
	for at := headerSize; at < len(s); {
		rank, length, next := s.run(at)
		if first+length > Registers {
			return false
		}
		for i := 0; rank > 0 && i < length; i++ {
			visit(first+i, rank)
		}
		first, at = first+length, next
	}
	return first == Registers
}

// raiseSparse is Raise, unless it reports that the result would not fit the
// sparse form. It splits and joins runs exactly as Redis does, so that equal
// commands leave equal bytes on both.
func (s Sketch) raiseSparse(index int, rank uint8, limit int) (_ Sketch, _ Outcome, fits bool) {
	if rank > maxSparseRank {
		return s, Unchanged, false
	}
	previous, at, first := s.seek(index)
	if at == len(s) {
		return s, Corrupt, true
	}
	old, length, next := s.run(at)
	if old >= rank {
		return s, Unchanged, true
	}
	var room [5]byte
	runs := appendRun(appendRun(appendRun(room[:0], old, index-first), rank, 1), old, first+length-index-1)
	if growth := len(runs) - (next - at); growth > 0 && len(s)+growth > limit {
		return s, Unchanged, false
	}
	s = slices.Replace(s, at, next, runs...).join(previous)
	s.Invalidate()
	return s, Raised, true
}

// shortRuns has the length of each run of one byte, and 0 for the start of a long one.
var shortRuns = func() (lengths [256]uint8) {
	for b := range lengths {
		if _, length, next := (Sketch{byte(b), 0}).run(0); next == 1 {
			lengths[b] = uint8(length)
		}
	}
	return lengths
}()

// seek returns where the run with a register starts, or the end if there is
// none, with the start of the run before and the run's first register. It is most
// of the work of adding to a sparse sketch, and the table spares it a branch
// between zeros and values that no processor could predict.
func (s Sketch) seek(index int) (previous, at, first int) {
	for previous, at = headerSize, headerSize; at < len(s); {
		length, next := int(shortRuns[s[at]]), at+1
		if length == 0 {
			_, length, next = s.run(at)
		}
		if index < first+length {
			break
		}
		previous, at, first = at, next, first+length
	}
	return previous, at, first
}

// join merges neighbouring runs of one value, in a few steps from s[at].
func (s Sketch) join(at int) Sketch {
	const steps = 5
	for step := 0; step < steps && at < len(s); step++ {
		rank, length, next := s.run(at)
		if rank > 0 && next < len(s) {
			if other, more, _ := s.run(next); other == rank && length+more <= maxValueRun {
				s[at] += byte(more)
				s = slices.Delete(s, next, next+1)
				continue
			}
		}
		at = next
	}
	return s
}

// Describe lists the runs of a sparse sketch, as PFDEBUG DECODE does. It stops
// after the run that passes the last register.
func (s Sketch) Describe() string {
	var runs []string
	for at, first := headerSize, 0; at < len(s) && first <= Registers; {
		rank, length, next := s.run(at)
		switch {
		case rank > 0:
			runs = append(runs, fmt.Sprintf("v:%d,%d", rank, length))
		case s[at] < longZeros:
			runs = append(runs, fmt.Sprint("z:", length))
		default:
			runs = append(runs, fmt.Sprint("Z:", length))
		}
		at, first = next, first+length
	}
	return strings.Join(runs, " ")
}
