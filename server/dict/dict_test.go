package dict

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
)

func verify(t *testing.T, d *Dict, model map[string]string) {
	t.Helper()
	size := 0
	for i := range d.chunks {
		size += d.chunks[i].size()
	}
	if d.Len() != len(model) || size != d.bytes {
		t.Fatalf("%d entries of %d; %d bytes, counted as %d", d.Len(), len(model), size, d.bytes)
	}
	for key, value := range model {
		if i, found := d.Find([]byte(key)); !found || string(d.Value(i)) != value {
			t.Fatalf("%.20q: found %v", key, found)
		}
	}
}

func TestMatchesAMap(t *testing.T) {
	for _, longest := range []int{8, maxInline, 3 * maxInline} {
		rng := rand.New(rand.NewPCG(1, uint64(longest)))
		var d, clone Dict
		var model, cloned = map[string]string{}, map[string]string{}
		for step := range 40000 {
			n := rng.IntN(2000)
			key := fmt.Appendf(nil, "%0*d", n%longest/2, n)
			value := bytes.Repeat([]byte{byte(step)}, rng.IntN(longest))
			if growing := step/10000%2 == 0; (rng.IntN(10) > 0) == growing {
				if i, added := d.Add(key, value); !added {
					d.SetValue(i, value)
				}
				model[string(key)] = string(value)
			} else if i, found := d.Find(key); found {
				d.Remove(i)
				delete(model, string(key))
			}
			if step%1000 == 0 {
				verify(t, &d, model)
				verify(t, &clone, cloned)
				clone, cloned = d.Clone(), maps.Clone(model)
			}
		}
	}
}

func TestWalkDownMeetsEveryEntryThatStays(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var d Dict
	unseen := map[string]bool{}
	for i := range 3000 {
		d.Add(fmt.Append(nil, i), nil)
		unseen[fmt.Sprint(i)] = true
	}
	for cursor := d.Len(); cursor > 0; cursor = min(cursor-1, d.Len()) {
		delete(unseen, string(d.Key(cursor-1)))
		for n := rng.IntN(4); n > 0 && d.Len() > 0; n-- {
			i := rng.IntN(d.Len())
			delete(unseen, string(d.Key(i)))
			d.Remove(i)
		}
		d.Add(fmt.Append(nil, "new", cursor), nil)
	}
	if len(unseen) > 0 {
		t.Errorf("missed %d entries", len(unseen))
	}
}

func TestSizeFollowsTheEntries(t *testing.T) {
	const entries, keySize = 50000, 16
	var d Dict
	for i := range entries {
		d.Add(fmt.Appendf(nil, "%0*d", keySize, i), nil)
	}
	if per := d.Size() / entries; per > 14+keySize*9/8 {
		t.Errorf("%d bytes an entry", per)
	}
	for d.Len() > 10 {
		d.Remove(d.Len() / 2)
	}
	if d.Size() > 16<<10 {
		t.Errorf("%d bytes are left", d.Size())
	}
}
