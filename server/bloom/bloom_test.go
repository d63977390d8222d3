package bloom

import (
	"errors"
	"math"
	"strconv"
	"testing"
)

func item(i int) Item { return Hash([]byte(strconv.Itoa(i))) }

func zeros(size int) []byte { return make([]byte, size) }

// fill adds the items below n, until the first error.
func fill(t testing.TB, s Shape, n int) (f Filter, err error) {
	if f, err = New(s, zeros); err != nil {
		t.Fatal(err)
	}
	for i := 0; i < n && err == nil; i++ {
		if !f.Has(item(i)) {
			err = f.Add(item(i), func(size int) []byte {
				f = append(f, make([]byte, size-len(f))...)
				return f
			})
		}
	}
	return f, err
}

func TestGrowthKeepsItemsAndTheErrorRate(t *testing.T) {
	const n = 20_000
	f, err := fill(t, Shape{Capacity: 1000, ErrorRate: 0.01, Expansion: 2}, n)
	if info := f.Info(); err != nil || f.Check() != nil || info.Layers != 5 || info.Capacity != 31_000 || info.Items < n*98/100 {
		t.Fatalf("%+v: %v, %v", info, err, f.Check())
	}
	wrong := 0
	for i := range n {
		if !f.Has(item(i)) {
			t.Fatalf("item %d is lost", i)
		}
		if f.Has(item(n + i)) {
			wrong++
		}
	}
	if wrong == 0 || wrong > n*13/1000 {
		t.Errorf("%d of %d absent items seem present", wrong, n)
	}
}

func TestLimits(t *testing.T) {
	if f, err := fill(t, Shape{Capacity: 10, ErrorRate: 0.001}, 20); !errors.Is(err, ErrFull) || f.Info().Items != 10 {
		t.Errorf("without expansion: %v, %+v", err, f.Info())
	}
	if _, err := fill(t, Shape{Capacity: 20_000, ErrorRate: 0.001, Expansion: MaxExpansion}, 30_000); !errors.Is(err, ErrTooLarge) {
		t.Errorf("with a huge second layer: %v", err)
	}
	if f, err := fill(t, Shape{Capacity: 1, ErrorRate: 1e-300, Expansion: 1}, 1000); !errors.Is(err, ErrTooDeep) || f.Check() != nil {
		t.Errorf("with ever smaller rates: %v, %v", err, f.Check())
	}
	if _, err := New(Shape{Capacity: 1 << 30, ErrorRate: 1e-9}, zeros); !errors.Is(err, ErrTooLarge) {
		t.Errorf("with a huge first layer: %v", err)
	}
}

func TestLog(t *testing.T) {
	for x := 0.5; x > 1e-300; x *= 0.37 {
		if got, want := log(x), math.Log(x); math.Abs(got/want-1) > 1e-15 {
			t.Errorf("log(%v) = %v, want %v", x, got, want)
		}
	}
}

func FuzzCheck(f *testing.F) {
	filter, _ := fill(f, Shape{Capacity: 2, ErrorRate: 0.1, Expansion: 2}, 5)
	for n := range len(filter) + 1 {
		f.Add([]byte(filter[:n]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if f := Filter(data); f.Check() == nil {
			f.Has(item(1))
			if info := f.Info(); info.Items > info.Capacity || len(f.lastLayer()) != f.lastLayer().size() {
				t.Fatalf("accepted %+v", info)
			}
		}
	})
}
