package resp

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

func TestWriter(t *testing.T) {
	for _, c := range []struct {
		write        func(*Writer)
		resp2, resp3 string
	}{
		{func(w *Writer) { w.Error("ERR a\r\n+OK") }, "-ERR a  +OK\r\n", "-ERR a  +OK\r\n"},
		{func(w *Writer) { w.Status("a\nb") }, "+a b\r\n", "+a b\r\n"},
		{func(w *Writer) { w.Int(-1); w.Int(42); w.Int(100) }, ":-1\r\n:42\r\n:100\r\n", ":-1\r\n:42\r\n:100\r\n"},
		{func(w *Writer) { w.Null(); w.NullArray() }, "$-1\r\n*-1\r\n", "_\r\n_\r\n"},
		{func(w *Writer) { w.Map(1); w.Set(1); w.Push(1) }, "*2\r\n*1\r\n*1\r\n", "%1\r\n~1\r\n>1\r\n"},
		{func(w *Writer) { w.Verbatim([]byte("a")) }, "$1\r\na\r\n", "=5\r\ntxt:a\r\n"},
		{func(w *Writer) { w.Double(1.5); w.Double(math.Inf(-1)) }, "$3\r\n1.5\r\n$4\r\n-inf\r\n", ",1.5\r\n,-inf\r\n"},
	} {
		for resp3, want := range map[bool]string{false: c.resp2, true: c.resp3} {
			w := Writer{RESP3: resp3}
			if c.write(&w); string(w.Buf) != want {
				t.Errorf("got %q, want %q", w.Buf, want)
			}
		}
	}
}

func TestReadValue(t *testing.T) {
	long := strings.Repeat("x", 1000)
	w := Writer{RESP3: true}
	w.Push(4)
	w.BulkString(long)
	w.Map(1)
	w.Status("k")
	w.Int(7)
	w.Null()
	w.Verbatim([]byte("a:b"))
	r := NewReader(iotest.OneByteReader(bytes.NewReader(append(w.Buf, "-ERR no\r\n"...))), 16)

	want := Value{Kind: KindPush, Elems: []Value{
		{Kind: KindBulk, Text: long},
		{Kind: KindMap, Elems: []Value{{Kind: KindStatus, Text: "k"}, {Kind: KindInt, Text: "7", Int: 7}}},
		{Kind: KindNull},
		{Kind: KindVerbatim, Text: "a:b"},
	}}
	if got, err := r.ReadValue(); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
	if got, err := r.ReadValue(); err != nil || got.Err() == nil {
		t.Fatalf("got %+v, %v; want an error reply", got, err)
	}
	if _, err := r.ReadValue(); !errors.Is(err, io.EOF) || len(r.buf) != 16 {
		t.Fatalf("at the end: %v, with a buffer of %d", err, len(r.buf))
	}
}

func TestReaderLimits(t *testing.T) {
	for _, input := range []string{"$2000\r\n", "*2000\r\n", strings.Repeat("*1\r\n", 40), "*500\r\n" + strings.Repeat(":1\r\n", 500), "?\r\n"} {
		r := NewReader(strings.NewReader(input), 0)
		r.MaxSize = 1000
		if _, err := r.ReadValue(); !errors.As(err, new(ProtocolError)) {
			t.Errorf("%.20q: got %v", input, err)
		}
	}
	r := NewReader(strings.NewReader("*9000\r\n"+strings.Repeat("$1\r\na\r\n", 9000)), 0)
	r.MaxSize = 1000
	if _, err := r.ReadCommand(); !errors.Is(err, errTooBig) {
		t.Errorf("a long request: got %v", err)
	}
}

func FuzzReadValue(f *testing.F) {
	f.Add([]byte("*2\r\n$1\r\na\r\n%1\r\n+k\r\n:1\r\n"))
	f.Add([]byte("$500000000\r\nabc"))
	f.Fuzz(func(t *testing.T, input []byte) {
		whole, wholeErr := NewReader(bytes.NewReader(input), 4096).ReadValue()
		r := NewReader(iotest.OneByteReader(bytes.NewReader(input)), 0)
		pieces, piecesErr := r.ReadValue()
		if !reflect.DeepEqual(whole, pieces) || (wholeErr == nil) != (piecesErr == nil) {
			t.Fatalf("whole: %+v, %v; in pieces: %+v, %v", whole, wholeErr, pieces, piecesErr)
		}
		if len(r.buf) > 16+4*len(input) {
			t.Fatalf("%d bytes of input grew the buffer to %d", len(input), len(r.buf))
		}
	})
}
