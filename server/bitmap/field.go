package bitmap

import "math"

// Field is an integer that is stored, highest bit first, anywhere in a bitmap.
type Field struct {
	Offset int64
	// Width is from 1 to 64 bits, or to 63 if the field is not Signed.
	Width  int
	Signed bool
}

// Overflow says what becomes of a number that does not fit a Field.
type Overflow uint8

// The choices.
const (
	Wrap Overflow = iota
	Saturate
	Fail
)

// End returns the length of the shortest bitmap that holds f.
func (f Field) End() int64 { return (f.Offset + int64(f.Width) + 7) >> 3 }

// Get returns the value of f in b.
func (f Field) Get(b []byte) int64 {
	var v uint64
	for at, left := f.Offset, f.Width; left > 0; {
		var c byte
		if at>>3 < int64(len(b)) {
			c = b[at>>3]
		}
		skip := int(at & 7)
		n := min(left, 8-skip)
		v = v<<n | uint64(c<<skip>>(8-n))
		at, left = at+int64(n), left-n
	}
	return f.truncate(int64(v))
}

// Set stores the low bits of v in b, which must reach to f.End.
func (f Field) Set(b []byte, v int64) {
	for at, left := f.Offset, f.Width; left > 0; {
		skip := int(at & 7)
		n := min(left, 8-skip)
		at, left = at+int64(n), left-n
		below := 8 - skip - n
		c, mask := &b[(at-1)>>3], byte(1<<n-1)<<below
		*c = *c&^mask | byte(v>>left)<<below&mask
	}
}

func (f Field) truncate(v int64) int64 {
	spare := 64 - f.Width
	if f.Signed {
		return v << spare >> spare
	}
	return int64(uint64(v) << spare >> spare)
}

// Fit returns what f would hold for v, or false if that is to fail. To an
// unsigned field a negative v is a very large number.
func (f Field) Fit(v int64, mode Overflow) (int64, bool) {
	return f.settle(v, f.truncate(v) != v, v < 0 && f.Signed, mode)
}

// Add is Fit for the sum of old, which fits f, and delta.
func (f Field) Add(old, delta int64, mode Overflow) (int64, bool) {
	sum := old + delta
	return f.settle(sum, (sum < old) != (delta < 0) || f.truncate(sum) != sum, delta < 0, mode)
}

func (f Field) settle(v int64, outside, below bool, mode Overflow) (int64, bool) {
	if !outside || mode == Wrap {
		return f.truncate(v), true
	}
	lowest, highest := int64(0), int64(math.MaxInt64)>>(64-f.Width)
	if f.Signed {
		lowest = ^highest
	} else {
		highest = highest<<1 | 1
	}
	if below {
		return lowest, mode == Saturate
	}
	return highest, mode == Saturate
}
