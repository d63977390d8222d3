package xstream

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/listpack"
)

func TestIndexAgainstAMap(t *testing.T) {
	rng, want := rand.New(rand.NewPCG(1, 0)), map[uint64]bool{}
	var x index[uint64]
	for round := range 60_000 {
		n, growing := rng.Uint64N(4000), round/15_000%2 == 0
		switch it, at := x.find(ID{Millis: n}); {
		case (it != nil) != want[n] || it != nil && it.value != n:
			t.Fatalf("round %d: %d gives %v", round, n, it)
		case it == nil && growing:
			x.insert(ID{Millis: n}, n)
			want[n] = true
		case it != nil && (!growing || round%4 == 0):
			x.remove(at)
			delete(want, n)
		}
		if round%1000 == 0 {
			var got []uint64
			for it := range x.all {
				got = append(got, it.value)
			}
			if !slices.Equal(got, slices.Sorted(maps.Keys(want))) || len(x.chunks) > 1+x.len/(chunkItems/8) {
				t.Fatalf("round %d: %d items in %d chunks, want %d items", round, len(got), len(x.chunks), len(want))
			}
		}
	}
}

type modelEntry struct {
	id     ID
	fields string
}

func listed(s *Stream, from, to ID, reverse bool) (all []modelEntry) {
	for e := range s.Range(from, to, reverse) {
		var texts []string
		for range e.Fields {
			name, value := e.Next()
			texts = append(texts, string(name.Bytes(new(listpack.Digits))), string(value.Bytes(new(listpack.Digits))))
		}
		all = append(all, modelEntry{e.ID, strings.Join(texts, ",")})
	}
	return all
}

func add(s *Stream, id ID, fields string, limits *collection.Limits) {
	var args [][]byte
	for text := range strings.SplitSeq(fields, ",") {
		args = append(args, []byte(text))
	}
	s.Add(id, args, limits)
}

func repacked(t *testing.T, s *Stream) *Stream {
	twin := new(Stream)
	for base, p := range s.Packs {
		if err := twin.AddPack(base, p); err != nil {
			t.Fatal(err)
		}
	}
	if twin.Nodes() != s.PackCount() {
		t.Fatalf("%d packs, but %d were announced", twin.Nodes(), s.PackCount())
	}
	twin.LastID = s.LastID
	return twin
}

func TestEntriesAgainstAList(t *testing.T) {
	rng, s := rand.New(rand.NewPCG(2, 0)), new(Stream)
	limits := collection.Limits{StreamNodeEntries: 7, StreamNodeBytes: 400}
	shapes := []string{"a,1", "a,-9223372036854775808", "a,,b,007", "5,x", "a," + strings.Repeat("v", 200)}
	var want []modelEntry
	near := func() ID { return ID{s.LastID.Millis - min(s.LastID.Millis, rng.Uint64N(30)), rng.Uint64N(3)} }
	for round := range 20_000 {
		switch id := near(); rng.IntN(40) {
		case 0:
			s.Trim(&Trim{ByID: true, MinID: id})
			want = slices.DeleteFunc(want, func(e modelEntry) bool { return e.id.Less(id) })
		case 1:
			s.Trim(&Trim{MaxLen: 30})
			want = want[max(len(want)-30, 0):]
		case 2:
			want = want[s.Trim(&Trim{MaxLen: 10, Approximate: true}):]
		case 3:
			s = repacked(t, s.Clone().(*Stream))
		case 4: // as XSETID can
			newest, _ := s.Newest()
			s.LastID = newest.ID
		case 5, 6, 7, 8, 9, 10, 11, 12, 13, 14:
			if rng.IntN(3) == 0 {
				id = s.LastID
			}
			s.Delete(id)
			want = slices.DeleteFunc(want, func(e modelEntry) bool { return e.id == id })
		default:
			if id, _ = s.LastID.Next(); rng.IntN(2) == 0 {
				id = ID{Millis: id.Millis + 1}
			}
			want = append(want, modelEntry{id, shapes[rng.IntN(len(shapes))]})
			add(s, id, want[len(want)-1].fields, &limits)
		}
		from, to := near(), near()
		part := slices.DeleteFunc(slices.Clone(want), func(e modelEntry) bool { return e.id.Less(from) || to.Less(e.id) })
		backward := listed(s, from, to, true)
		slices.Reverse(backward)
		if s.Len() != len(want) || !slices.Equal(listed(s, from, to, false), part) || !slices.Equal(backward, part) {
			t.Fatalf("round %d: from %v to %v is %v, want %v", round, from, to, backward, part)
		}
	}
	if s.Trim(&Trim{}); s.bytes > limits.StreamNodeBytes*4 {
		t.Errorf("an emptied stream counts %d bytes", s.bytes)
	}
}

func TestSizeFollowsTheHeap(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	limits, before, s := collection.DefaultLimits(), heap(), new(Stream)
	g := s.AddGroup("g", ID{}, 0)
	check := func(what string) {
		if grown := heap() - before; s.Size() < grown*8/10 || s.Size() > grown*12/10 {
			t.Errorf("with %s, Size is %d, and the heap has grown by %d", what, s.Size(), grown)
		}
	}
	for i := range uint64(100_000) {
		add(s, ID{Millis: i + 1}, fmt.Sprint("user,name", i, ",score,", i), &limits)
	}
	check("entries")
	c := g.AddConsumer("c", 0)
	for e := range s.Range(ID{}, MaxID, false) {
		g.Assign(e.ID, Delivery{Owner: c})
	}
	check("pending entries")
	g.RemoveConsumer(c)
	check("none pending")
}

func TestTrimmedNodesServeOtherStreams(t *testing.T) {
	const kept, added = 300, 3000
	limits := collection.DefaultLimits()
	var streams [3]Stream
	value := func(stream int, n uint64) []byte { return fmt.Appendf(nil, "%d:%040d", stream, n) }
	for n := uint64(1); n <= added; n++ {
		for i := range streams {
			streams[i].Add(ID{Millis: n}, [][]byte{[]byte("field"), value(i, n)}, &limits)
			streams[i].Trim(&Trim{MaxLen: kept})
		}
	}
	for i := range streams {
		n := uint64(added - kept)
		for e := range streams[i].Range(ID{}, MaxID, false) {
			n++
			if _, got := e.Next(); e.ID.Millis != n || string(got.Text) != string(value(i, n)) {
				t.Fatalf("stream %d has %q at %v, where entry %d belongs", i, got.Text, e.ID, n)
			}
		}
		if n != added {
			t.Errorf("stream %d ends at %d", i, n)
		}
	}
}
