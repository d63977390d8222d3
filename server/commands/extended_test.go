package commands

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestShortFloatsAreThoseOfBigFloat(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		// Few bits make ties, and many make carries.
		mantissa := []uint64{rng.Uint64(), rng.Uint64() >> rng.IntN(64), ^uint64(rng.IntN(9))}[rng.IntN(3)]
		f := new(big.Float).SetUint64(mantissa)
		if f.SetMantExp(f, -rng.IntN(140)); rng.IntN(2) == 0 {
			f.Neg(f)
		}
		if text, ok := formatModerate(f); ok && string(text) != f.Text('f', extendedDecimals) {
			t.Fatalf("%s is written as %s", f.Text('f', 40), text)
		}
		text := fmt.Sprintf("%d.%0*d", int64(rng.Uint64())>>rng.IntN(64), rng.IntN(20), rng.Uint64()>>rng.IntN(64))
		exact, _ := new(big.Rat).SetString(text)
		want := new(big.Float).SetPrec(extendedPrecision).SetRat(exact)
		if got := parseShortDecimal([]byte(text)); got != nil && got.Cmp(want) != 0 {
			t.Fatalf("%s is read as %s", text, got.Text('f', 40))
		}
	}
	for _, text := range []string{"", "-", ".", "-.", "1.2.3", "--1", "1e3", " 1"} {
		if parseShortDecimal([]byte(text)) != nil {
			t.Errorf("%q is read as a short decimal", text)
		}
	}
}
