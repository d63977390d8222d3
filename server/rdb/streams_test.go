package rdb

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/xstream"
)

// smallStream has several nodes, a deleted entry, and a pending one.
func smallStream() *xstream.Stream {
	s, limits := new(xstream.Stream), collection.Limits{StreamNodeEntries: 3}
	for i, fields := range []string{"a 1", "a x", "b 2 c y", "a 3", "a z"} {
		s.Add(xstream.ID{Millis: uint64(i + 1), Seq: uint64(i % 2)}, bytes.Fields([]byte(fields)), &limits)
	}
	s.Delete(xstream.ID{Millis: 2, Seq: 1})
	g := s.AddGroup("g", xstream.MaxID, xstream.Unknown)
	g.Assign(xstream.ID{Millis: 1}, xstream.Delivery{Owner: g.AddConsumer("ann", 7), At: 8, Count: 2})
	g.AddConsumer("bob", 9)
	return s
}

func streamRecord(s keyspace.Object) string {
	b, op := writeStream(new(encoder), []byte{0}, &keyspace.Item{Object: s})
	b[0] = op
	return string(b)
}

// checkStreamRecord reads a record, and if that works, makes sure that what it
// gives can be used, written and read again.
func checkStreamRecord(t *testing.T, record string) (accepted bool) {
	it, err := parseRecord(record)
	if err != nil || it.Type != keyspace.Stream {
		return false
	}
	written := streamRecord(it.Object.Clone())
	if again, err := parseRecord(written); err != nil || streamRecord(again.Object) != written {
		t.Fatalf("%q does not survive being saved: %v", record, err)
	}
	s := it.Object.(*xstream.Stream)
	for _, e := range slices.Collect(s.Range(xstream.ID{}, xstream.MaxID, true)) {
		if !s.Delete(e.ID) {
			t.Fatalf("%q lists %v, but cannot find it", record, e.ID)
		}
	}
	if s.Len() != 0 {
		t.Fatalf("%q has %d entries that it does not list", record, s.Len())
	}
	return true
}

func TestDamagedStreamsAreRefusedOrSound(t *testing.T) {
	record := streamRecord(smallStream())
	if !checkStreamRecord(t, record) {
		t.Fatal("a sound stream is refused")
	}
	for i := 1; i < len(record); i++ {
		if checkStreamRecord(t, record[:i]) {
			t.Errorf("the first %d bytes are accepted", i)
		}
		for _, b := range []byte{0, 1, 2, 3, 0x7f, 0x81, 0xff, record[i] + 1, record[i] - 1} {
			checkStreamRecord(t, record[:i]+string([]byte{b})+record[i+1:])
		}
	}
}

func FuzzStreamRecords(f *testing.F) {
	for _, op := range []byte{typeStream, typeStreamCounted, typeStreamActive, typeStreamProducers, typeStreamReleased} {
		f.Add(string(rune(op)) + streamRecord(smallStream())[1:])
	}
	f.Fuzz(func(t *testing.T, record string) { checkStreamRecord(t, record) })
}

func TestOlderAndNewerStreamRecords(t *testing.T) {
	raw := strings.Repeat("\x00", 7) + "\x05" + strings.Repeat("\x00", 8)
	const time, counters = "\x09\x00\x00\x00\x00\x00\x00\x00", "\x00\x00\x00\x00\x00"
	const start, group, producers = "\x00\x00\x05\x00", "\x01\x01g\x05\x00", "\x01\x01\x01\x01p\x01\x01i\x05\x00\x01\x00"
	pending, owned := "\x01"+raw+time+"\x02", "\x01"+raw
	want := "\x15" + start + counters + group + "\x00" + pending + "\x01\x01c" + time + time + owned
	for _, record := range []string{
		"\x0f" + start + group + pending + "\x01\x01c" + time + owned,
		"\x13" + start + counters + group + "\x00" + pending + "\x01\x01c" + time + owned,
		"\x1a" + want[1:] + producers,
		"\x1b" + want[1:] + "\x00" + producers,
	} {
		if it, err := parseRecord(record); err != nil || streamRecord(it.Object) != want {
			t.Errorf("type %d: %v", record[0], err)
		}
	}
}

func TestStreamIsDumpedAsItWasBeforeAnEdit(t *testing.T) {
	ks, k, s := keyspace.New(), keyspace.NewKey([]byte("s")), smallStream()
	ks.DB(0).Set(k, keyspace.Item{Type: keyspace.Stream, Object: s})
	want := streamRecord(s)
	d, err := NewDump(ks, Aux{})
	must(t, err)
	var it keyspace.Item
	ks.DB(0).Open(k, keyspace.Stream, 0, &it)
	s.Trim(&xstream.Trim{MaxLen: 1})
	s.RemoveGroup(s.Groups()[0])
	ks.DB(0).Set(k, it)
	var file []byte
	for done := false; !done; {
		file, done = d.Step(file, 64)
	}
	loaded, _, err := load(bytes.NewReader(file))
	must(t, err)
	if it, _ := loaded.DB(0).Get(k); streamRecord(it.Object) != want {
		t.Error("the dump shows the edit")
	}
}

func TestStreamsWithRedis8ExtrasLoad(t *testing.T) {
	server := labtest.Server(t, labtest.Redis(t))
	for _, request := range [][]any{
		{"XADD", "s", "1-1", "f", "v"}, {"XADD", "s", "IDMP", "producer", "message", "*", "f", "v"}, {"XGROUP", "CREATE", "s", "g", "0"},
		{"XREADGROUP", "GROUP", "g", "ann", "STREAMS", "s", ">"}, {"XNACK", "s", "g", "FAIL", "IDS", 1, "1-1"},
	} {
		must(t, server.Do(t.Context(), request...).Err())
	}
	ks, err := saved(t, server)
	must(t, err)
	it, _ := ks.DB(0).Get(keyspace.NewKey([]byte("s")))
	s := it.Object.(*xstream.Stream)
	g := s.Group([]byte("g"))
	if d, ok := g.Delivery(xstream.ID{Millis: 1, Seq: 1}); s.Len() != 2 || g.PendingCount() != 2 || !ok || d.Owner.Name != "" || d.At != 0 {
		t.Errorf("%d entries, %d pending, and the released one is %+v", s.Len(), g.PendingCount(), d)
	}
}
