package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

func sealed(body string, version uint16) []byte {
	b := binary.LittleEndian.AppendUint16([]byte(body), version)
	return binary.LittleEndian.AppendUint64(b, checksum(0, b))
}

func prefixed(s string) string { return string(appendString(nil, []byte(s))) }

func packOf(words string) string {
	var p listpack.Pack
	for word := range strings.FieldsSeq(words) {
		p = p.Append(listpack.Parse([]byte(word)))
	}
	return prefixed(string(p))
}

// elementsOf returns the contents of a list, set or hash.
func elementsOf(it *keyspace.Item) string {
	var words []string
	var room listpack.Digits
	switch it.Type {
	case keyspace.List:
		l := collection.ListOf(it)
		for _, e := range l.Walk(0, l.Len(), false) {
			words = append(words, string(e.Bytes(&room)))
		}
	case keyspace.Set:
		s := collection.SetOf(it)
		for e := range s.All {
			words = append(words, fmt.Sprint(string(e.Bytes(&room)), "=", s.Has(e.Bytes(&room))))
		}
	case keyspace.Hash:
		h := collection.HashOf(it, 0)
		for e := range h.All {
			field := string(e.Bytes(&room))
			place, _ := h.Find([]byte(field))
			words = append(words, fmt.Sprintf("%s=%s@%d", field, h.Value(place).Bytes(&room), h.ExpireAt(place)))
		}
	}
	return strings.Join(words, " ")
}

const (
	ziplistOfFour = "\x1a\x00\x00\x00\x15\x00\x00\x00\x04\x00" + "\x00\x01a" + "\x03\xf6" + "\x02\x04long" + "\x06\xc0\xd4\xfe" + "\xff"
	hundred       = "\x64\x00\x00\x00\x00\x00\x00\x00"
	// The number 5, kept as a string, as no server would.
	uncanonicalPack = "\x0a\x00\x00\x00\x01\x00\x815\x02\xff"
)

var soundPayloads = []struct {
	body    string
	version uint16
	want    string
}{
	{"\x01\x02\x01a\xc0\x05", 6, "a 5"},
	{"\x0a" + prefixed(ziplistOfFour), 6, "a 5 long -300"},
	{"\x0e\x02" + prefixed(ziplistOfFour) + prefixed(ziplistOfFour), 9, "a 5 long -300 a 5 long -300"},
	{"\x12\x03\x02" + packOf("a 1") + "\x01\x05plain\x02" + prefixed(uncanonicalPack), 11, "a 1 plain 5"},
	{"\x02\x02\x01a\x01b", 9, "a=true b=true"},
	{"\x0b" + prefixed("\x04\x00\x00\x00\x02\x00\x00\x00\xff\xff\xff\xff\x07\x00\x00\x00"), 9, "-1=true 7=true"},
	{"\x14" + packOf("a 1"), 11, "a=true 1=true"},
	{"\x14" + prefixed(uncanonicalPack), 11, "5=true"},
	{"\x04\x01\x01f\x01v", 9, "f=v@0"},
	{"\x09" + prefixed("\x02\x01f\x01\x02vxx\x011\x00\x00\xff"), 2, "f=v@0 1=@0"},
	{"\x09" + prefixed("\xfe\x01f\xfe\x2c\x01\x00\x00\x00"+strings.Repeat("v", 300)+"\xff"), 2, "f=" + strings.Repeat("v", 300) + "@0"},
	{"\x0d" + prefixed(ziplistOfFour), 9, "a=5@0 long=-300@0"},
	{"\x10" + packOf("f v 1 2"), 11, "f=v@0 1=2@0"},
	{"\x16\x02\x09\x01f\x01v\x00\x01g\x01w", 12, "f=v@9 g=w@0"},
	{"\x16\x02\x01f\x01v" + hundred + "\x01g\x01w\xff\xff\xff\xff\xff\xff\xff\xff", valkeyVersion, "f=v@100 g=w@0"},
	{"\x17" + packOf("f v 9 g w 0"), 12, "f=v@9 g=w@0"},
	{"\x18" + hundred + "\x02\x03\x01f\x01v\x00\x01g\x01w", 12, "f=v@102 g=w@0"},
	{"\x19" + hundred + packOf("f v 100 g w 0"), 14, "f=v@100 g=w@0"},
}

func TestEveryEncodingIsRead(t *testing.T) {
	for _, limits := range []collection.Limits{collection.DefaultLimits(), {}} {
		for _, c := range soundPayloads {
			it, err := ParsePayload(sealed(c.body, c.version), &limits)
			if got := elementsOf(&it); err != nil || got != c.want {
				t.Errorf("%q: got %q, %v", c.body, got, err)
			}
			for i := range len(c.body) {
				if _, err := ParsePayload(sealed(c.body[:i], c.version), &limits); err == nil {
					t.Errorf("%q was accepted", c.body[:i])
				}
			}
		}
	}
}

func TestUnsoundPayloadsAreRefused(t *testing.T) {
	const huge = "\x81\x00\x00\x01\x00\x00\x00\x00\x00"
	limits := collection.DefaultLimits()
	for body, says := range map[string]string{
		"\x01\x00":                                  "empty",
		"\x01" + huge + "\x01a":                     "EOF",
		"\x04" + huge:                               "EOF",
		"\x12\x01\x03\x01a":                         "unknown kind",
		"\x02\x02\x01a\x01a":                        "twice",
		"\x14" + packOf("a 1 a"):                    "twice",
		"\x10" + packOf("f v f w"):                  "twice",
		"\x10" + packOf("f v g"):                    "incomplete",
		"\x17" + packOf("f v -1"):                   "out of range",
		"\x17" + packOf("f v soon"):                 "out of range",
		"\x0a" + prefixed("\x00\xff"):               "ziplist",
		"\x10" + prefixed("\x00\xff"):               "listpack",
		"\x1c\x01":                                  "an array",
		"\x09" + prefixed("\x02\x01f\x01\x00v\xff"): "zipmap",
		"\x09" + prefixed("\x01\x01f\x01\x09v\xff"): "zipmap",
		"\x09" + prefixed("\xfe\x01f\xff"):          "incomplete",
		"\x0b" + prefixed("\x02\x00\x00\x00\x02\x00\x00\x00\x02\x00\x01\x00"): "intset",
	} {
		if _, err := ParsePayload(sealed(body, 12), &limits); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: %v", body, err)
		}
	}
	for _, payload := range [][]byte{nil, sealed("\x00\x01v", 15), append([]byte{0}, sealed("\x00\x01v", 11)[:12]...)} {
		if _, err := ParsePayload(payload, &limits); !errors.Is(err, ErrPayloadFooter) {
			t.Errorf("%q: %v", payload, err)
		}
	}
}

func TestFieldTimesRaiseTheVersion(t *testing.T) {
	limits, ks := collection.DefaultLimits(), keyspace.New()
	for at, want := range []string{"REDIS0011", "REDIS0012"} {
		var h collection.Hash
		var it keyspace.Item
		h.Set([]byte("f"), []byte("v"), int64(at), &limits)
		h.Store(&it)
		ks.DB(5).Set(keyspace.NewKey([]byte("h")), it)
		if file := dump(t, ks, Aux{}, 4096, func() {}); !bytes.HasPrefix(file, []byte(want)) {
			t.Errorf("the file starts with %.9q", file)
		}
	}
}

// Whatever is accepted can be read, and survives being written again.
func FuzzParsePayload(f *testing.F) {
	for i, c := range soundPayloads {
		f.Add(c.body, c.version == valkeyVersion, uint8(i))
	}
	f.Fuzz(func(t *testing.T, body string, valkey bool, most uint8) {
		n, version := int(most), uint16(newestRedis)
		if valkey {
			version = valkeyVersion
		}
		limits := collection.DefaultLimits()
		limits.HashEntries, limits.SetEntries, limits.IntsetEntries, limits.ListSize = n, n, n, n
		it, err := ParsePayload(sealed(body, version), &limits)
		if err != nil {
			return
		}
		again, err := ParsePayload(Payload(it), &limits)
		if err != nil || len(elementsOf(&again)) != len(elementsOf(&it)) || it.Type != keyspace.Set && elementsOf(&again) != elementsOf(&it) {
			t.Fatalf("%q came back as %q: %v", elementsOf(&it), elementsOf(&again), err)
		}
	})
}
