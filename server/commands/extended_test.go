package commands

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
)

func randomExtended(rng *rand.Rand) *big.Float {
	// Few bits make ties, and many make carries.
	mantissa := []uint64{rng.Uint64(), rng.Uint64() >> rng.IntN(65), ^uint64(rng.IntN(9)), 1<<63 + uint64(rng.IntN(3))}[rng.IntN(4)]
	f := new(big.Float).SetUint64(mantissa)
	if f.SetMantExp(f, -rng.IntN([]int{3, 140}[rng.IntN(2)])); rng.IntN(2) == 0 {
		f.Neg(f)
	}
	return f
}

func TestExtendedSumsAreThoseOfBigFloat(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 0))
	for range 100_000 {
		x, y := randomExtended(rng), randomExtended(rng)
		if got, want := extendedOf(x).plus(extendedOf(y)).big(), new(big.Float).Add(x, y); got.Cmp(want) != 0 {
			t.Fatalf("%x + %x is %x, not %x", x, y, want, got)
		}
	}
}

func TestShortFloatsAreThoseOfBigFloat(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		f := randomExtended(rng)
		if text := extendedOf(f).appendFixed(nil); string(text) != f.Text('f', extendedDecimals) {
			t.Fatalf("%s is written as %s", f.Text('f', 40), text)
		}
		text := fmt.Sprintf("%d.%0*d", int64(rng.Uint64())>>rng.IntN(64), rng.IntN(20), rng.Uint64()>>rng.IntN(64))
		exact, _ := new(big.Rat).SetString(text)
		want := new(big.Float).SetPrec(extendedPrecision).SetRat(exact)
		if got, ok := parseShortDecimal([]byte(text)); ok && got.big().Cmp(want) != 0 {
			t.Fatalf("%s is read as %s", text, got.big().Text('f', 40))
		}
	}
	for _, text := range []string{"", "-", ".", "-.", "1.2.3", "--1", "1e3", " 1"} {
		if _, ok := parseShortDecimal([]byte(text)); ok {
			t.Errorf("%q is read as a short decimal", text)
		}
	}
}
