package resp

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestDoublesKeepTheirForm(t *testing.T) {
	for text := range strings.FieldsSeq(`0 -0 1 -1.5 inf -inf 0.1 0.0001 0.000001 1e-7 1.234e-5 0.0012345678 1.2345678e-4
		9999.1234567 1.00001234567e+4 10000.123456 100000000000000000 4611686018427387904 1e+19 12345678901230000000
		1.2345678901234568e+24 1e+100 5e-324 1.7976931348623157e+308`) {
		f, ok := ParseDouble([]byte(text))
		if got := string(AppendDouble(nil, f)); !ok || got != text {
			t.Errorf("%s came back as %s (%v)", text, got, ok)
		}
	}
}

func TestDoublesReadBackExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		for _, f := range []float64{math.Float64frombits(random.Uint64()), random.NormFloat64() * 1e5} {
			text := AppendDouble(nil, f)
			if got, ok := ParseDouble(text); ok == math.IsNaN(f) || ok && got != f {
				t.Fatalf("%v was written as %s and read as %v", f, text, got)
			}
		}
	}
}

func TestParseDouble(t *testing.T) {
	for text, want := range map[string]float64{"+1": 1, ".5": 0.5, "5.": 5, "0x10": 16, "0x1p-1": 0.5, "0e99": 0, "Infinity": math.Inf(1)} {
		if got, ok := ParseDouble([]byte(text)); !ok || got != want {
			t.Errorf("%q: %v, %v", text, got, ok)
		}
	}
	for text, loose := range map[string]bool{"": true, " 1": true, "1e999": true, "1e-999": true, "1 ": false, "nan": false, "0x_1": false, "x": false, "1e": false} {
		_, strict := ParseDouble([]byte(text))
		if _, ok := ParseLooseDouble([]byte(text)); strict || ok != loose {
			t.Errorf("%q: strict %v, loose %v", text, strict, ok)
		}
	}
}
