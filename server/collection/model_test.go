package collection

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

func text(e listpack.Entry) string { return string(e.Bytes(new(listpack.Digits))) }

func randomElement(rng *rand.Rand, kinds int) string {
	switch n := rng.IntN(kinds); {
	case rng.IntN(200) == 0:
		return strings.Repeat("L", 3000*(1+n%3))
	case n%3 == 0:
		return strconv.Itoa((n - kinds/2) << (n % 40))
	default:
		return fmt.Sprintf("e%0*d", n%7*40, n)
	}
}

func checkList(t *testing.T, l *List, model []string) {
	t.Helper()
	var got []string
	for _, e := range l.Walk(l.Len()-1, l.Len(), true) {
		got = append(got, text(e))
	}
	if slices.Reverse(got); !slices.Equal(got, model) {
		t.Fatalf("the list differs: %d elements of %d", len(got), len(model))
	}
	if c := l.chain; c != nil {
		used, held, next := 0, 0, c.links()[0].first
		for _, link := range c.links() {
			if _, ok := listpack.Check(link.pack); !ok || link.first != next || link.pack.Len() == 0 {
				t.Fatalf("a link of %d elements starts at %d, not %d", link.pack.Len(), link.first, next)
			}
			used, held, next = used+len(link.pack), held+cap(link.pack), next+link.pack.Len()
		}
		if used != c.used || held != c.held {
			t.Fatalf("%d and %d bytes are counted as %d and %d", used, held, c.used, c.held)
		}
	}
}

func removeFrom(model []string, s string, most int, fromTail bool) (_ []string, removed int) {
	if fromTail {
		slices.Reverse(model)
	}
	model = slices.DeleteFunc(model, func(x string) bool {
		if x != s || removed == most {
			return false
		}
		removed++
		return true
	})
	if fromTail {
		slices.Reverse(model)
	}
	return model, removed
}

// editList makes one random change to a list and its model.
func editList(t *testing.T, rng *rand.Rand, l *List, model []string, limits *Limits, growing bool) []string {
	s := randomElement(rng, 12)
	e, i := listpack.Parse([]byte(s)), []int{0, len(model), rng.IntN(len(model) + 1)}[rng.IntN(3)]
	op := rng.IntN(20)
	if len(model) == 0 || op < 6 || growing && op < 17 {
		l.Insert(i, e, limits)
		return slices.Insert(model, i, s)
	}
	if i = min(i, len(model)-1); text(l.At(i)) != model[i] {
		t.Fatalf("element %d differs", i)
	}
	switch op {
	case 17:
		l.Replace(i, e, limits)
		model[i] = s
	case 18:
		most, fromTail := 1<<rng.IntN(4), rng.IntN(2) == 0
		rest, want := removeFrom(model, s, most, fromTail)
		if got := l.Remove(e, most, fromTail, limits); got != want {
			t.Fatalf("removed %d of %d", got, want)
		}
		return rest
	default:
		n := min(1+rng.IntN(1<<rng.IntN(7))/(1+rng.IntN(4)), len(model)-i)
		l.Delete(i, n, limits)
		return slices.Delete(model, i, i+n)
	}
	return model
}

func TestListMatchesASlice(t *testing.T) {
	for _, size := range []int{0, 1, 4, 128, -1, -5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			rng, limits := rand.New(rand.NewPCG(1, uint64(size))), &Limits{ListSize: size}
			var l List
			var model []string
			for step := range 9000 {
				if model = editList(t, rng, &l, model, limits, step%3000 < 2200); step%20 == 0 {
					checkList(t, &l, model)
				}
				if step%1000 == 999 && l.chain != nil {
					l = ListOf(&keyspace.Item{Object: l.chain.Clone()})
				}
			}
		})
	}
}

func TestLongListsWasteLittle(t *testing.T) {
	for _, size := range []int{16, 700, 2100, 5000} {
		limits, e := DefaultLimits(), listpack.Entry{Text: make([]byte, size)}
		var l List
		for i := range 2 << 20 / size {
			l.Insert(l.Len()*(i%2), e, &limits)
		}
		if least := l.Len() * e.Size(); l.chain.Size() > least*5/4 {
			t.Errorf("elements of %d bytes: %d bytes hold %d", size, l.chain.Size(), least)
		}
	}
}

func TestSetMatchesAMap(t *testing.T) {
	limits := &Limits{SetEntries: 30, SetValue: 100, IntsetEntries: 20}
	forms := map[string]bool{}
	for seed := range uint64(200) {
		rng, model := rand.New(rand.NewPCG(seed, 0)), map[string]bool{}
		var s Set
		for step := range int(seed) {
			member := strconv.Itoa((rng.IntN(60) - 30) << (step % 3 * 20))
			if rng.IntN(40) == 0 {
				member = randomElement(rng, 10)
			}
			if had := model[member]; rng.IntN(3) > 0 {
				if model[member] = true; s.Add([]byte(member), limits) == had {
					t.Fatalf("seed %d: adding %q", seed, member)
				}
			} else if delete(model, member); s.Remove([]byte(member)) != had {
				t.Fatalf("seed %d: removing %q", seed, member)
			}
		}
		got := map[string]bool{}
		for e := range s.All {
			got[text(e)] = s.Has([]byte(text(e)))
		}
		if s.Len() != len(model) || !maps.Equal(got, model) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, model)
		}
		forms[fmt.Sprint(s.IsIntset(), s.table != nil)] = true
	}
	if len(forms) != 3 {
		t.Errorf("only these forms were tried: %v", forms)
	}
}

type timedValue struct {
	value string
	at    int64
}

func checkHash(t *testing.T, h *Hash, model map[string]timedValue) {
	t.Helper()
	live, got, due := map[string]timedValue{}, map[string]timedValue{}, int64(0)
	for field, v := range model {
		if v.at == 0 || v.at >= h.now {
			live[field] = v
		}
		if v.at != 0 && (due == 0 || v.at < due) {
			due = v.at
		}
	}
	for field, value := range h.All {
		place, _ := h.Find([]byte(text(field)))
		got[text(field)] = timedValue{text(value), h.ExpireAt(place)}
	}
	if h.Stored() != len(model) || h.Len() != len(live) || h.Due() != due || !maps.Equal(got, live) {
		t.Fatalf("%d fields of %d, %d live of %d, due at %d and not %d", h.Stored(), len(model), h.Len(), len(live), h.Due(), due)
	}
}

func TestHashMatchesAMap(t *testing.T) {
	limits := &Limits{HashEntries: 40, HashValue: 300}
	for seed := range uint64(20) {
		rng, model := rand.New(rand.NewPCG(seed, 0)), map[string]timedValue{}
		h := Hash{now: 20}
		for step := range 1500 {
			field, v := randomElement(rng, 10*int(seed+1)), timedValue{value: randomElement(rng, 100)}
			old, had := model[field]
			live, at := had && (old.at == 0 || old.at >= h.now), int64(KeepTTL*rng.IntN(2))
			if step > 500 && rng.IntN(2) == 0 {
				at = 1 + rng.Int64N(100)
			}
			if place, found := h.FindStored([]byte(field)); found && (step > 1000 || rng.IntN(3) == 0) {
				h.RemoveAt(place)
				delete(model, field)
			} else if step < 1000 {
				if v.at = max(at, 0); at == KeepTTL && live {
					v.at = old.at
				}
				if model[field] = v; h.Set([]byte(field), []byte(v.value), at, limits) == live {
					t.Fatalf("seed %d, step %d: the field was live: %v", seed, step, live)
				}
			}
			if step%25 == 0 {
				checkHash(t, &h, model)
			}
		}
	}
}
