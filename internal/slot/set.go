package slot

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

// Set is a set of slots. It is a value, and the zero one is empty. Its text is
// ranges and single slots with commas between, such as "0-5460,6000".
type Set [Count / 64]uint64

// Range is the slots from First to Last, both included.
type Range struct{ First, Last Slot }

// Span returns the set of the slots from first to last, both included.
func Span(first, last Slot) (s Set) {
	for n := first; n <= last; n++ {
		s.Add(n)
	}
	return s
}

// Has reports whether n is in s.
func (s *Set) Has(n Slot) bool { return s[n%Count/64]>>(n%64)&1 != 0 }

// Add puts n in s.
func (s *Set) Add(n Slot) { s[n/64] |= 1 << (n % 64) }

// IsZero reports whether s is empty.
func (s Set) IsZero() bool { return s == Set{} }

// Len returns the number of slots in s.
func (s Set) Len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// Union returns the slots that are in s or t.
func (s Set) Union(t Set) Set {
	for i := range s {
		s[i] |= t[i]
	}
	return s
}

// Without returns the slots of s that are not in t.
func (s Set) Without(t Set) Set {
	for i := range s {
		s[i] &^= t[i]
	}
	return s
}

// Overlaps reports whether any slot is in both s and t.
func (s Set) Overlaps(t Set) bool { return s.Without(t) != s }

// All yields the slots in rising order.
func (s Set) All(yield func(Slot) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(Slot(i*64 + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

// Ranges returns s as the fewest ranges, in rising order.
func (s Set) Ranges() (ranges []Range) {
	for n := range s.All {
		if last := len(ranges) - 1; last >= 0 && ranges[last].Last+1 == n {
			ranges[last].Last = n
		} else {
			ranges = append(ranges, Range{n, n})
		}
	}
	return ranges
}

// String returns "first-last", or the one slot.
func (r Range) String() string {
	if r.First == r.Last {
		return strconv.Itoa(int(r.First))
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

func (s Set) String() string {
	var parts []string
	for _, r := range s.Ranges() {
		parts = append(parts, r.String())
	}
	return strings.Join(parts, ",")
}

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. The ranges must be in rising order.
func (s *Set) UnmarshalText(text []byte) error {
	if *s = (Set{}); len(text) == 0 {
		return nil
	}
	var next uint64
	for part := range strings.SplitSeq(string(text), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || first < next || last < first || last >= Count {
			return fmt.Errorf("invalid slots %.40q: want ranges within 0-%d, in rising order", part, Count-1)
		}
		for next = first; next <= last; next++ {
			s.Add(Slot(next))
		}
	}
	return nil
}
