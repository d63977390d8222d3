package rdb

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
)

// contents maps "database/key" to "expiry/value".
func contents(ks *keyspace.Keyspace) map[string]string {
	ks.Expiry = keyspace.KeepExpired
	all := map[string]string{}
	for db := range keyspace.Databases {
		for name, it := range ks.DB(db).All {
			all[fmt.Sprintf("%d/%s", db, name)] = fmt.Sprintf("%d/%s", it.ExpireAt, it.Value)
			if it.Type != keyspace.String {
				words := strings.Split(elementsOf(&it), " ")
				slices.Sort(words)
				all[fmt.Sprintf("%d/%s", db, name)] = fmt.Sprint(it.ExpireAt, "/", it.Type, words)
			}
		}
	}
	return all
}

func scribble(ks *keyspace.Keyspace, rng *rand.Rand, writes int) {
	for range writes {
		db, k := ks.DB(rng.IntN(3)*7), keyspace.NewKey(fmt.Append(nil, rng.IntN(3000)))
		value := bytes.Repeat([]byte{byte(rng.Uint32())}, rng.IntN(1<<rng.IntN(8)))
		switch n := rng.IntN(400); {
		case n < 40:
			db.Delete(k)
		case n < 80:
			db.WriteAt(k, rng.IntN(10), value)
		case n == 80:
			db.WriteAt(k, rng.IntN(40000), value)
		default:
			db.Set(k, keyspace.Item{Type: keyspace.String, Value: value, ExpireAt: rng.Int64N(2) * (4e12 + rng.Int64N(1000))})
		}
	}
}

// dump runs a Dump to its end, and calls between after each step.
func dump(t testing.TB, ks *keyspace.Keyspace, aux Aux, budget int, between func()) []byte {
	d, err := NewDump(ks, aux)
	if err != nil {
		t.Fatal(err)
	}
	var file []byte
	for done := false; !done; between() {
		before := len(file)
		if file, done = d.Step(file, budget); len(file)-before > budget+8 {
			t.Fatalf("a step of %d gave %d bytes", budget, len(file)-before)
		}
	}
	return file
}

func TestDumpUnderWritesLoadsAsItBegan(t *testing.T) {
	for seed, writes := range []int{0, 10, 300} {
		rng, ks := rand.New(rand.NewPCG(uint64(seed), 0)), keyspace.New()
		scribble(ks, rng, 10000)
		ks.DB(0).Set(keyspace.NewKey([]byte("1")), keyspace.Item{Type: keyspace.String, Value: bytes.Repeat([]byte("big"), handOver/2)})
		aborted, _ := NewDump(ks, Aux{})
		aborted.Step(nil, 5000)
		aborted.Abort()

		want, aux := contents(ks), Aux{ReplID: "history", ReplOffset: 1 << 40, StreamDB: 7, Libraries: []string{"one", "another"}}
		file := dump(t, ks, aux, 10000, func() { scribble(ks, rng, writes) })
		src := bufio.NewReaderSize(bytes.NewReader(append(file, "next"...)), 100)
		loaded, gotAux, err := load(src)
		if err != nil {
			t.Fatal(err)
		}
		if rest, _ := io.ReadAll(src); !reflect.DeepEqual(gotAux, aux) || string(rest) != "next" || !maps.Equal(contents(loaded), want) {
			t.Fatalf("seed %d: loaded %d keys of %d with %+v, and left %.20q", seed, loaded.Len(), len(want), gotAux, rest)
		}
	}
}

const unchecked = "\xff\x00\x00\x00\x00\x00\x00\x00\x00"

const moduleOfAs = "\x03"

// everyRecord has each record and encoding that Dump does not write.
const everyRecord = "REDIS0012\xfa\x01x\xc0\x01\xfe\x02\xf4\x01\x02\x03\xf7" + moduleOfAs + "\x02\x01\x02\x00\x00" +
	"\xfd\x02\x00\x00\x00\xf8\x40\x80\x00\xc0\xfe\xc1\x00\x80" +
	"\xf9\x07\x00\x81\x00\x00\x00\x00\x00\x00\x00\x01i\xc2\xff\xff\xff\x7f" +
	"\xfc\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01z\xc3\x06\x0c\x01ab\xe0\x01\x01" + unchecked

func TestEveryRecord(t *testing.T) {
	ks, _, err := load(iotest.OneByteReader(strings.NewReader(everyRecord)))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"2/-2": "2000/-32768", "2/i": "0/2147483647", "2/z": "1/abababababab"}
	if got := contents(ks); !maps.Equal(got, want) {
		t.Fatal(got)
	}
}

func TestRefusals(t *testing.T) {
	const huge = "\x81\x00\x00\x01\x00\x00\x00\x00\x00"
	for _, c := range []struct {
		file, says  string
		unsupported bool
	}{
		{"*1\r\n$4\r\nPING\r\n", "not the start of an RDB file", false},
		{"REDIS0015", "REDIS0015", true},
		{"VALKEY081", "VALKEY081", true},
		{header + "\x1c\x04jobs", `an array of Redis 8.8, at key "jobs" of database 0`, true},
		{header + "\x06\x04jobs", `module value of a release candidate`, true},
		{header + "\x07\x04jobs" + moduleOfAs, `module value of the type AAAAAAAAA, version 3, at key "jobs"`, true},
		{header + "\xf7" + moduleOfAs + "\x02\x02\x02\x01\x00", "data of the module type AAAAAAAAA", true},
		{header + "\xf7" + moduleOfAs + "\x02\x02\x05\x01a\x00", "data of the module type AAAAAAAAA", true},
		{header + "\xf7" + moduleOfAs + "\x02\x02\x09", "unknown kind 9", false},
		{header + "\xf3\x01name\x03four\x04eight...\x00\x00\x04jobs", `metadata, at key "jobs"`, true},
		{header + "\xf3" + huge, "unexpected EOF", false},
		{"VALKEY080\xf3", "slot that Valkey was still importing", true},
		{"VALKEY080\x17\x01k", "unknown type 23", true},
		{header + "\xf6", "function library", true},
		{header + "\x63", "unknown type 99", true},
		{header + "\xfe\x10", "database 16", true},
		{header + "\x00\x01k\x00\x00\x01k\x00", "appears twice", false},
		{header + "\xfa\x0erepl-stream-db\x0299", "repl-stream-db", false},
		{header + "\x00\x01k" + huge + "v", "unexpected EOF", false},
		{header + "\x00\x01k\xc3\x02" + huge + "\x00v", "compressed string", false},
		{header + "\x00\x01k\xc3\x02\x03\x20\x00", "compressed string", false},
		{header + "\x00\x81\xff\xff\xff\xff\xff\xff\xff\xff", "out of range", false},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := load(strings.NewReader(c.file))
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), c.says) || errors.Is(err, ErrUnsupported) != c.unsupported {
			t.Errorf("%q: %v", c.file, err)
		}
		if n := after.TotalAlloc - before.TotalAlloc; n > 4*readBuffer {
			t.Errorf("%q: allocated %d bytes", c.file, n)
		}
	}
}

func TestDamageIsNoticed(t *testing.T) {
	ks := keyspace.New()
	ks.DB(1).Set(keyspace.NewKey([]byte("key")), keyspace.Item{Type: keyspace.String, Value: []byte("value"), ExpireAt: 99})
	file := dump(t, ks, Aux{}, 100, func() {})
	for i := range file {
		if _, _, err := load(bytes.NewReader(file[:i])); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut at byte %d: %v", i, err)
		}
		damaged := bytes.Clone(file)
		damaged[i] ^= 0x04
		if _, _, err := load(bytes.NewReader(damaged)); err == nil {
			t.Errorf("a flipped bit in byte %d went unnoticed", i)
		}
	}
}

func load(r io.Reader) (*keyspace.Keyspace, Aux, error) { return Load(r, collection.DefaultLimits()) }

// FuzzLoad checks that whatever loads survives being written and loaded again.
func FuzzLoad(f *testing.F) {
	f.Add([]byte(everyRecord))
	f.Add([]byte("REDIS0004\x00\x01k\x01v\xff"))
	for _, c := range soundPayloads {
		start := fmt.Sprintf("REDIS%04d", c.version)
		if c.version == valkeyVersion {
			start = "VALKEY080"
		}
		f.Add([]byte(start + c.body[:1] + "\x01k" + c.body[1:] + unchecked))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		ks, aux, err := load(bufio.NewReaderSize(bytes.NewReader(file), 16))
		if err != nil {
			return
		}
		again, _, err := load(bytes.NewReader(dump(t, ks, aux, 4096, func() {})))
		if err != nil || !maps.Equal(contents(again), contents(ks)) {
			t.Fatalf("the data changed: %v", err)
		}
	})
}

func BenchmarkMillionKeys(b *testing.B) {
	ks := keyspace.New()
	for n := range 1_000_000 {
		ks.DB(0).Set(keyspace.NewKey(fmt.Append(nil, "key:", n)), keyspace.Item{Type: keyspace.String, Value: make([]byte, 32)})
	}
	file := dump(b, ks, Aux{}, 64<<10, func() {})
	b.Run("Dump", func(b *testing.B) {
		var chunk []byte
		for b.Loop() {
			d, _ := NewDump(ks, Aux{})
			for done := false; !done; {
				chunk, done = d.Step(chunk[:0], 64<<10)
			}
		}
	})
	b.Run("Load", func(b *testing.B) {
		for b.Loop() {
			if _, _, err := load(bytes.NewReader(file)); err != nil {
				b.Fatal(err)
			}
		}
	})
}
