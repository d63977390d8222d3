package listpack

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func texts(p Pack) (all []string) {
	for e := range p.All {
		all = append(all, string(e.Bytes(new(Digits))))
	}
	return all
}

// randomText covers the edges of every encoding.
func randomText(rng *rand.Rand) string {
	if rng.IntN(2) == 0 {
		return strconv.FormatInt((1-2*rng.Int64N(2))<<rng.IntN(64)+rng.Int64N(3)-1, 10)
	}
	edges := []int{1, 1, 1, 5, 64, 126, 4096, 16378}
	return strings.Repeat("x", edges[rng.IntN(len(edges))]+rng.IntN(3)-1)
}

func TestEditsMatchASlice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var p Pack
	var model []string
	for step := range 3000 {
		text, i := randomText(rng), rng.IntN(len(model)+1)
		e := Parse([]byte(text))
		if n := rng.IntN(min(len(model)-i, len(model)/10)+1) % 4; step%5 != 0 {
			p, model = p.Splice(p.Seek(i), n, e), slices.Replace(model, i, i+n, text)
		} else if at := slices.Index(model, text); at >= 0 {
			if pos, found := p.Find(e, 1); !found || pos != p.Seek(at) {
				t.Fatalf("step %d: found %v at %d", step, found, pos)
			}
			p, _ = p.Remove(e, 1, false)
			model = slices.Delete(model, at, at+1)
		}
		if _, ok := Check(p); len(p) > 0 && !ok || p.Len() != len(model) || !slices.Equal(texts(p), model) {
			t.Fatalf("step %d: sound %v, %d entries of %d", step, ok, p.Len(), len(model))
		}
	}
}

func TestBytesAreThoseOfRedis(t *testing.T) {
	got := Pack(nil).Append(Parse([]byte("a")), Int(1), Int(-2), Int(4000000000001))
	if want := "\x19\x00\x00\x00\x04\x00\x81a\x02\x01\x01\xdf\xfe\x02\xf4\x01@\x94R\xa3\x03\x00\x00\t\xff"; string(got) != want {
		t.Errorf("got %q", got)
	}
}

func TestMoreEntriesThanTheHeaderCounts(t *testing.T) {
	var p Pack
	for range unknownCount + 5 {
		p = p.Append(Int(1))
	}
	if p = p.Delete(First, 10); p.Len() != unknownCount-5 {
		t.Errorf("%d entries", p.Len())
	}
}

// Whatever passes Check can be walked both ways.
func FuzzCheck(f *testing.F) {
	f.Add([]byte(Pack(nil).Append(Int(5), Int(-300), Int(1<<40), Parse(bytes.Repeat([]byte("x"), 200)), Entry{})))
	f.Fuzz(func(t *testing.T, b []byte) {
		p, ok := Check(b)
		if !ok {
			return
		}
		pos, positions := p.End(), p.Positions(nil, 1)
		for _, want := range slices.Backward(positions) {
			if pos = p.Prev(pos); pos != want {
				t.Fatalf("went back to %d, not %d", pos, want)
			}
		}
		if len(texts(p)) != p.Len() {
			t.Fatalf("%d entries of %d", len(texts(p)), p.Len())
		}
	})
}
