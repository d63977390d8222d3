package resp

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

// Writer appends replies to Buf, which its owner drains, and may overwrite a few
// bytes of its spare capacity. A type that RESP2 lacks is written as Redis writes
// it to a RESP2 client.
type Writer struct {
	Buf   []byte
	RESP3 bool
}

// Protocol returns the protocol's version, 2 or 3.
func (w *Writer) Protocol() int {
	if w.RESP3 {
		return 3
	}
	return 2
}

// OK writes the status "OK".
func (w *Writer) OK() { w.Buf = append(w.Buf, "+OK\r\n"...) }

// Status writes a simple string. CR and LF in it become spaces.
func (w *Writer) Status(s string) { w.line('+', s) }

// Error writes an error, whose text begins with its code: "ERR no such key".
// CR and LF in it become spaces.
func (w *Writer) Error(text string) { w.line('-', text) }

// Errorf is [Writer.Error] with a format.
func (w *Writer) Errorf(format string, args ...any) { w.Error(fmt.Sprintf(format, args...)) }

func (w *Writer) line(kind byte, s string) {
	start := len(w.Buf)
	w.Buf = append(append(w.Buf, kind), s...)
	for i, c := range w.Buf[start:] {
		if c == '\r' || c == '\n' {
			w.Buf[start+i] = ' '
		}
	}
	w.Buf = append(w.Buf, '\r', '\n')
}

// Int writes an integer.
func (w *Writer) Int(n int64) { w.Buf = appendNumber(w.Buf, ':', n) }

// Bulk writes a binary-safe string.
func (w *Writer) Bulk(b []byte) { w.Buf = appendBulk(w.Buf, b) }

// BulkHeader begins a string of n bytes, which the caller adds, with a line end.
func (w *Writer) BulkHeader(n int) { w.Buf = appendNumber(w.Buf, '$', int64(n)) }

// BulkString is [Writer.Bulk] for a string.
func (w *Writer) BulkString(s string) { w.Buf = appendBulk(w.Buf, s) }

// BulkInt writes the digits of n as a bulk string.
func (w *Writer) BulkInt(n int64) {
	var digits [20]byte
	w.Bulk(strconv.AppendInt(digits[:0], n, 10))
}

// Strings writes an array of bulk strings.
func (w *Writer) Strings(items ...string) { w.Buf = AppendCommand(w.Buf, items...) }

// Verbatim writes text that is meant to be shown as it is, such as INFO's.
func (w *Writer) Verbatim(text []byte) {
	if !w.RESP3 {
		w.Bulk(text)
		return
	}
	const format = "txt:"
	b := append(appendNumber(w.Buf, '=', int64(len(format)+len(text))), format...)
	w.Buf = append(append(b, text...), '\r', '\n')
}

// VerbatimAs is [Writer.Verbatim] with another format than "txt". That is cut or
// padded to three bytes.
func (w *Writer) VerbatimAs(format, text string) {
	if !w.RESP3 {
		w.BulkString(text)
		return
	}
	prefix := (format + "   ")[:3] + ":"
	b := append(appendNumber(w.Buf, '=', int64(len(prefix)+len(text))), prefix...)
	w.Buf = append(append(b, text...), '\r', '\n')
}

// BigNumber writes an integer of any size. CR and LF in it become spaces.
func (w *Writer) BigNumber(digits string) {
	if w.RESP3 {
		w.line('(', digits)
	} else {
		w.BulkString(strings.NewReplacer("\r", " ", "\n", " ").Replace(digits))
	}
}

// Double writes a number as [AppendDouble] formats it.
func (w *Writer) Double(f float64) {
	var room [32]byte
	w.DoubleText(AppendDouble(room[:0], f))
}

// DoubleText writes a number that is already formatted.
func (w *Writer) DoubleText(text []byte) {
	if !w.RESP3 {
		w.Bulk(text)
		return
	}
	w.Buf = append(append(append(w.Buf, ','), text...), '\r', '\n')
}

// Bool writes a truth value.
func (w *Writer) Bool(yes bool) {
	no, text := ":0\r\n", ":1\r\n"
	if w.RESP3 {
		no, text = "#f\r\n", "#t\r\n"
	}
	if !yes {
		text = no
	}
	w.Buf = append(w.Buf, text...)
}

// Null writes the absence of a string.
func (w *Writer) Null() { w.null("$-1\r\n") }

// NullArray writes the absence of an array.
func (w *Writer) NullArray() { w.null("*-1\r\n") }

func (w *Writer) null(text string) {
	if w.RESP3 {
		text = "_\r\n"
	}
	w.Buf = append(w.Buf, text...)
}

// Array begins an array. The next n replies are its elements.
func (w *Writer) Array(n int) { w.Buf = appendNumber(w.Buf, '*', int64(n)) }

// Map begins a map of n pairs, each a key and then a value.
func (w *Writer) Map(n int) { w.aggregate('%', n, 2*n) }

// Set begins a set of n elements.
func (w *Writer) Set(n int) { w.aggregate('~', n, n) }

// Push begins a message of n elements that answers no request.
func (w *Writer) Push(n int) { w.aggregate('>', n, n) }

func (w *Writer) aggregate(kind byte, n, asArray int) {
	if !w.RESP3 {
		kind, n = '*', asArray
	}
	w.Buf = appendNumber(w.Buf, kind, int64(n))
}

// AppendCommand appends a request to b.
func AppendCommand[S ~string | ~[]byte](b []byte, args ...S) []byte {
	b = appendNumber(b, '*', int64(len(args)))
	for _, arg := range args {
		b = appendBulk(b, arg)
	}
	return b
}

// CommandSize returns how many bytes [AppendCommand] appends.
func CommandSize(args [][]byte) int {
	size := lineSize(len(args))
	for _, arg := range args {
		size += lineSize(len(arg)) + len(arg) + len("\r\n")
	}
	return size
}

func lineSize(n int) (size int) {
	for ; n >= len(numberLines); n /= 10 {
		size++
	}
	return size + int(numberLines[n]>>56)
}

func appendBulk[S ~string | ~[]byte](b []byte, s S) []byte {
	room := b[len(b):cap(b)]
	if len(s) >= len(numberLines) || len(room) < len(s)+lineRoom {
		return append(append(appendNumber(b, '$', int64(len(s))), s...), '\r', '\n')
	}
	start := putNumber(room, '$', len(s))
	end := start + len(s)
	copy(room[start:], s)
	binary.LittleEndian.PutUint16(room[end:], '\r'|'\n'<<8)
	return b[:len(b)+end+2]
}

func appendNumber(b []byte, kind byte, n int64) []byte {
	if room := b[len(b):cap(b)]; uint64(n) < uint64(len(numberLines)) && len(room) >= lineRoom {
		return b[:len(b)+putNumber(room, kind, int(n))]
	}
	return append(strconv.AppendInt(append(b, kind), n, 10), '\r', '\n')
}

// lineRoom is how many bytes putNumber overwrites.
const lineRoom = 8

// numberLines has the line of each small number, from the lowest byte: a place for
// its kind, the digits and CRLF. The highest byte is the line's length.
var numberLines = func() (lines [1000]uint64) {
	for n := range lines {
		var line [lineRoom]byte
		line[lineRoom-1] = byte(len(append(strconv.AppendInt(line[:1], int64(n), 10), '\r', '\n')))
		lines[n] = binary.LittleEndian.Uint64(line[:])
	}
	return lines
}()

func putNumber(room []byte, kind byte, n int) (length int) {
	binary.LittleEndian.PutUint64(room, numberLines[n]|uint64(kind))
	return int(numberLines[n] >> 56)
}
