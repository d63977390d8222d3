package zset

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/listpack"
)

type pair struct {
	member string
	score  float64
}

func comparePairs(a, b pair) int {
	return cmp.Or(cmp.Compare(a.score, b.score), strings.Compare(a.member, b.member))
}

// twin is a Set beside a sorted slice.
type twin struct {
	t      *testing.T
	set    Set
	limits collection.Limits
	order  []pair
	scores map[string]float64
}

func newTwin(t *testing.T) *twin {
	return &twin{t: t, limits: collection.DefaultLimits(), scores: map[string]float64{}}
}

func (w *twin) rank(p pair) int {
	i, _ := slices.BinarySearchFunc(w.order, p, comparePairs)
	return i
}

func (w *twin) forget(from, to int) {
	for _, p := range w.order[from:to] {
		delete(w.scores, p.member)
	}
	w.order = slices.Delete(w.order, from, to)
}

func (w *twin) put(p pair) {
	place, found := w.set.Find([]byte(p.member))
	old, known := w.scores[p.member]
	rank := w.rank(pair{p.member, old})
	if found != known || found && (w.set.ScoreAt(place) != old || w.set.RankAt(place) != rank) {
		w.t.Fatalf("%q: found %v, want %v with score %v and rank %d", p.member, found, known, old, rank)
	}
	if found {
		w.set.Rescore(place, []byte(p.member), p.score)
		w.forget(rank, rank+1)
	} else {
		w.set.Insert([]byte(p.member), p.score, &w.limits)
	}
	w.order, w.scores[p.member] = slices.Insert(w.order, w.rank(p), p), p.score
}

func (w *twin) remove(member string) {
	score, known := w.scores[member]
	if w.set.Remove([]byte(member)) != known {
		w.t.Fatalf("removing %q: want %v", member, known)
	}
	if rank := w.rank(pair{member, score}); known {
		w.forget(rank, rank+1)
	}
}

func (w *twin) checkRange(s *Set, from, to int, reverse bool) {
	var got []pair
	var digits listpack.Digits
	for member, score := range s.Range(from, to, reverse) {
		got = append(got, pair{string(member.Bytes(&digits)), score})
	}
	if reverse {
		slices.Reverse(got)
	}
	if s.Len() != len(w.order) || !slices.Equal(got, w.order[from:to]) {
		w.t.Fatalf("ranks %d to %d of %d:\n got %.60v\nwant %.60v", from, to, s.Len(), got, w.order[from:to])
	}
}

func (w *twin) checkBounds(p pair) {
	below, upTo := w.rank(pair{"", p.score}), w.rank(pair{"\xff", p.score})
	if a, b := w.set.CountScores(p.score, false), w.set.CountScores(p.score, true); a != below || b != upTo {
		w.t.Fatalf("%d and %d members score below and up to %v, want %d and %d", a, b, p.score, below, upTo)
	}
	if len(w.order) == 0 || !w.set.Level() {
		return
	}
	below, upTo = w.rank(pair{p.member, w.order[0].score}), w.rank(pair{p.member + "\x00", w.order[0].score})
	if a, b := w.set.CountMembers([]byte(p.member), false), w.set.CountMembers([]byte(p.member), true); a != below || b != upTo {
		w.t.Fatalf("%d and %d members are below and up to %q, want %d and %d", a, b, p.member, below, upTo)
	}
}

// checkTree checks the invariants under n, and returns its blocks.
func (w *twin) checkTree(n *node) int {
	if n.branch == nil {
		return 1
	}
	blocks := 2
	for i, child := range n.branch.children {
		if (child != nil) != (i < n.len) {
			w.t.Fatalf("child %d of %d is %p", i, n.len, child)
		}
		if child == nil {
			continue
		}
		if child.len == 0 || n.ids[i] != child.ids[0] || n.scores[i] != child.scores[0] || int(n.branch.counts[i]) != child.before(child.len) {
			w.t.Fatalf("entry %d does not describe its child", i)
		}
		blocks += w.checkTree(child)
	}
	return blocks
}

func (w *twin) checkAll() {
	w.checkRange(&w.set, 0, len(w.order), false)
	var b Builder
	for member, score := range w.scores {
		b.Add([]byte(member), score, nil)
	}
	built := b.Set(&w.limits)
	w.checkRange(&built, 0, len(w.order), true)
	if l := w.set.large; l != nil {
		if blocks := w.checkTree(l.root); blocks != l.blocks || blocks > 8+len(w.order)/(fanout/5) {
			w.t.Fatalf("%d members take %d blocks, counted as %d", len(w.order), blocks, l.blocks)
		}
		w.set.large = l.Clone().(*large)
		*l.root = node{}
	}
}

func TestSetFollowsASortedSlice(t *testing.T) {
	scores := map[string]func(random *rand.Rand, step int) float64{
		"level":   func(*rand.Rand, int) float64 { return 0.5 },
		"rising":  func(_ *rand.Rand, step int) float64 { return float64(step) },
		"falling": func(_ *rand.Rand, step int) float64 { return float64(-step) / 4 },
		"mixed": func(random *rand.Rand, _ int) float64 {
			return []float64{math.Inf(1), math.Inf(-1), 1 << 62, float64(random.IntN(9)), random.NormFloat64()}[random.IntN(5)]
		},
	}
	for name, score := range scores {
		for _, members := range []int{3, 100, 300, 12_000} {
			t.Run(fmt.Sprint(name, members), func(t *testing.T) {
				w, random, steps := newTwin(t), rand.New(rand.NewPCG(1, uint64(members))), 2000+2*members
				for step := range steps {
					p := pair{[]string{"", "m"}[random.IntN(2)] + strconv.Itoa(random.IntN(members/2+1)), score(random, step)}
					w.step(random, p, step < steps*2/3)
					if step%(steps/6) == 0 {
						w.checkAll()
					}
				}
				w.checkAll()
			})
		}
	}
}

func (w *twin) step(random *rand.Rand, p pair, growing bool) {
	from := random.IntN(len(w.order) + 1)
	switch choice := random.IntN(20); {
	case choice == 0:
		w.checkRange(&w.set, from, min(from+random.IntN(3*fanout), len(w.order)), random.IntN(2) == 0)
	case choice == 1:
		w.checkBounds(p)
	case choice < 4 || growing && choice < 19:
		w.put(p)
	case growing || choice < 16:
		w.remove(p.member)
	default:
		to := min(from+random.IntN(9), len(w.order))
		w.set.RemoveRange(from, to)
		w.forget(from, to)
	}
}

func TestMembersInOrderFillTheirNodes(t *testing.T) {
	const members = 100 * fanout
	for _, direction := range []float64{1, -1} {
		var s Set
		for i := range members {
			s.Insert([]byte(strconv.Itoa(i)), direction*float64(i), &collection.Limits{})
		}
		if s.large.blocks > 110 {
			t.Errorf("direction %v: %d blocks", direction, s.large.blocks)
		}
	}
}
