package bitmap

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"testing"
)

// runs returns bytes with long stretches of equal bits.
func runs(random *rand.Rand) []byte {
	b := bytes.Repeat([]byte{byte(-random.IntN(2))}, 1+random.IntN(90))
	for range random.IntN(4) {
		b[random.IntN(len(b))] = byte(random.Uint32())
	}
	return b
}

func TestRangesAgreeWithSingleBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		b := runs(random)
		last := random.Int64N(int64(len(b)) * 8)
		first, count, found := random.Int64N(last+1), int64(0), map[bool]int64{true: -1, false: -1}
		for i := last; i >= first; i-- {
			if found[Bit(b, i)] = i; Bit(b, i) {
				count++
			}
		}
		if Count(b, first, last) != count || Find(b, first, last, true) != found[true] || Find(b, first, last, false) != found[false] {
			t.Fatalf("%x from %d to %d", b, first, last)
		}
	}
}

func TestOperationsAgreeWithSingleBits(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		a, b := runs(random), runs(random)
		if len(a) < len(b) {
			a, b = b, a
		}
		and, or, xor, not := bytes.Clone(a), Or(bytes.Clone(a), b), Xor(bytes.Clone(a), b), bytes.Clone(a)
		And(and, b)
		Not(not)
		for i := range int64(len(a)) * 8 {
			if x, y := Bit(a, i), Bit(b, i); Bit(and, i) != (x && y) || Bit(or, i) != (x || y) || Bit(xor, i) != (x != y) || Bit(not, i) == x {
				t.Fatalf("bit %d of %x and %x", i, a, b)
			}
		}
	}
}

func TestFieldsAgreeWithExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 20_000 {
		f := Field{Offset: random.Int64N(20), Width: 1 + random.IntN(64), Signed: random.IntN(2) == 0}
		f.Signed = f.Signed || f.Width == 64
		old, delta := f.truncate(int64(random.Uint64())), int64(random.Uint64())>>random.IntN(64)
		got := bytes.Repeat([]byte{0x5a}, 12)
		want := bytes.Clone(got)
		for i := range f.Width {
			SetBit(want, f.Offset+int64(i), old>>(f.Width-1-i)&1 != 0)
		}
		if f.Set(got, old); !bytes.Equal(got, want) || f.Get(got[:f.End()]) != old {
			t.Fatalf("%+v set to %d: %x, want %x", f, old, got, want)
		}
		span, lowest := new(big.Int).Lsh(big.NewInt(1), uint(f.Width)), new(big.Int)
		if f.Signed {
			lowest.Neg(span).Rsh(lowest, 1)
		}
		highest := new(big.Int).Add(lowest, span)
		highest.Sub(highest, big.NewInt(1))
		sum := new(big.Int).Add(big.NewInt(old), big.NewInt(delta))
		clamped := sum
		if sum.Cmp(lowest) < 0 {
			clamped = lowest
		} else if sum.Cmp(highest) > 0 {
			clamped = highest
		}
		wrapped := new(big.Int).Sub(sum, lowest)
		wrapped.Mod(wrapped, span).Add(wrapped, lowest)
		w, _ := f.Add(old, delta, Wrap)
		s, _ := f.Add(old, delta, Saturate)
		if _, fits := f.Add(old, delta, Fail); w != wrapped.Int64() || s != clamped.Int64() || fits != (clamped == sum) {
			t.Fatalf("%+v: %d + %d wraps to %d, saturates to %d, fits %v", f, old, delta, w, s, fits)
		}
	}
}
