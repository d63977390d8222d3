package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/server/bloom"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
	"github.com/picket-ha/picket/server/zset"
)

// parseRecord reads a record type and a value, as RESTORE would.
func parseRecord(record string) (keyspace.Item, error) {
	b, limits := binary.LittleEndian.AppendUint16([]byte(record), 11), collection.DefaultLimits()
	return ParsePayload(binary.LittleEndian.AppendUint64(b, checksum(0, b)), &limits)
}

func showSorted(it *keyspace.Item) string {
	var text strings.Builder
	var digits listpack.Digits
	s := zset.Of(it)
	for member, score := range s.All {
		fmt.Fprintf(&text, "%s=%v ", member.Bytes(&digits), score)
	}
	return strings.TrimSpace(text.String())
}

func sortedListpack(texts ...string) string {
	var p listpack.Pack
	for _, text := range texts {
		p = p.Append(listpack.Entry{Text: []byte(text)})
	}
	return string(appendString([]byte{typeSortedListpack}, p))
}

// sortedRecords has each encoding, and what it holds or why it is refused.
var sortedRecords = map[string]string{
	"\x03\x03\x01a\x031.5\x01b\xfe\xc0\x07\xff":                                "7=-Inf a=1.5 b=+Inf",
	"\x05\x01\x01a\x00\x00\x00\x00\x00\x00\xf8\x3f":                            "a=1.5",
	"\x0c\x13\x13\x00\x00\x00\x0d\x00\x00\x00\x02\x00\x00\x01a\x03\x032.5\xff": "a=2.5",
	sortedListpack("b", "2", "10", "-inf", "a", "2"):                           "10=-Inf a=2 b=2",
	"\x03\x01\x01a\xfd":                             "not a number",
	"\x05\x01\x01a\x01\x00\x00\x00\x00\x00\xf8\x7f": "not a number",
	"\x05\x81\x7f\xff\xff\xff\xff\xff\xff\xff\x01a\x00\x00\x00\x00\x00\x00\xf8": "unexpected EOF",
	"\x05\x00":                         "empty",
	sortedListpack("a", "nan"):         "not a number",
	sortedListpack("a", "1", "b"):      "without a score",
	sortedListpack("1", "1", "1", "2"): "twice",
}

func TestSortedSetRecords(t *testing.T) {
	for record, want := range sortedRecords {
		it, err := parseRecord(record)
		if got := showSorted(&it); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: %s, %v; want %s", record, got, err, want)
		}
	}
}

func bloomRecord(t testing.TB) string {
	f, err := bloom.New(bloom.Shape{Capacity: 5, ErrorRate: 0.1, Expansion: 2}, func(size int) []byte { return make([]byte, size) })
	if err != nil {
		t.Fatal(err)
	}
	payload := Payload(keyspace.Item{Type: keyspace.Bloom, Value: f})
	return string(payload[:len(payload)-footerSize])
}

// The form is documented, so it may change only with its version.
func TestBloomRecords(t *testing.T) {
	const id = "\x07\x81\xa6\x27\x24\x7a\xdf\x9b\x7c"
	record := bloomRecord(t)
	if want := id + "\x01\x05\x2c\x02\x00\x00\x00\x05\x00\x00\x00\x00\x00\x00\x00\x9a\x99\x99\x99\x99\x99\xa9\x3f\x08\x00\x00\x00\x05" +
		strings.Repeat("\x00", 20); record != want {
		t.Errorf("\n got %q\nwant %q", record, want)
	}
	if it, err := parseRecord(record); err != nil || it.Type != keyspace.Bloom {
		t.Errorf("a %v: %v", it.Type, err)
	}
	for other, name := range map[string]string{id + "\x02": "picket-bf, version 2", "\x07\x81\x30\x16\xe5\xa2\x89\xbe\xf8\x04": "MBbloom--, version 4"} {
		if _, err := parseRecord(other); !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := parseRecord(strings.Replace(record, "\x3f\x08", "\x3f\x10", 1)); !errors.Is(err, bloom.ErrCorrupt) {
		t.Errorf("with a wrong length: %v", err)
	}
}

func FuzzSortedRecords(f *testing.F) {
	f.Add(bloomRecord(f))
	for record := range sortedRecords {
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, record string) {
		it, err := parseRecord(record)
		if err != nil || it.Type != keyspace.SortedSet {
			return
		}
		payload := Payload(it)
		if again, err := parseRecord(string(payload[:len(payload)-footerSize])); err != nil || showSorted(&again) != showSorted(&it) {
			t.Fatalf("%s came back as %s: %v", showSorted(&it), showSorted(&again), err)
		}
	})
}

func TestSortedSetsGoThroughPeers(t *testing.T) {
	forEachPeer(t, func(t *testing.T, peer lab.System) {
		server, limits := labtest.Server(t, peer), collection.DefaultLimits()
		for _, size := range []int{1, 100, 5000} {
			var s zset.Set
			for i := range size {
				score := []float64{float64(i), -float64(i) / 7, math.Inf(1), 1e300}[i%4]
				s.Insert(fmt.Append(nil, "m"[:i%2], i), score, &limits)
			}
			it := itemOf(&s)
			must(t, server.Do(t.Context(), "RESTORE", "k", 0, Payload(it), "REPLACE").Err())
			payload, err := server.Do(t.Context(), "DUMP", "k").Text()
			must(t, err)
			back, err := ParsePayload([]byte(payload), &limits)
			if err != nil || showSorted(&back) != showSorted(&it) || (back.Object == nil) != (it.Object == nil) {
				t.Errorf("%d members came back as %.80s: %v", size, showSorted(&back), err)
			}
		}
	})
}
