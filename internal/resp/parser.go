// Package resp reads and writes the Redis serialization protocol, versions 2
// and 3.
//
// [Parser] and [Writer] work on byte slices and do no I/O, so an event loop
// can use them without allocating. [Reader] puts a blocking interface on top,
// for code that has a goroutine per connection.
package resp

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
)

// The limits on a request. They are Redis's.
const (
	// MaxInline bounds an inline request.
	MaxInline = 64 << 10
	// DefaultMaxBulk bounds one argument unless [Parser.MaxBulk] says otherwise.
	DefaultMaxBulk = 512 << 20
	// MaxArgs bounds the arguments of one request.
	MaxArgs = math.MaxInt32

	maxGuestArgs = 10
	maxGuestBulk = 16 << 10
	// maxLengthDigits keeps a length within an int64.
	maxLengthDigits = 18
)

// ProtocolError reports bytes that are not RESP or are past a limit. The
// connection cannot be used after one.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

const (
	errArgCount   = ProtocolError("invalid multibulk length")
	errBulkLength = ProtocolError("invalid bulk length")
	errBulkEnd    = ProtocolError("invalid CRLF in request")
)

// Parser splits a byte stream into requests. The zero value is ready to use.
//
// It keeps only its place in an unfinished request, so a declared length costs
// no memory, and a request that arrives in many pieces is read at most twice.
type Parser struct {
	// MaxBulk bounds one argument. Zero means [DefaultMaxBulk].
	MaxBulk int64
	// Guest applies the much lower limits for a client that has yet to
	// authenticate.
	Guest bool

	checked int   // bytes of the unfinished request that need no second look
	missing int64 // arguments of it that follow those bytes
}

// Parse appends the arguments of the request at the start of buf to args, and
// returns how many bytes the request takes. The arguments may point into buf.
// An empty request takes bytes and has no arguments.
//
// If the request is unfinished, n is 0. The next call must then be given the
// same bytes, at any address, and whatever has arrived since.
func (p *Parser) Parse(args [][]byte, buf []byte) (_ [][]byte, n int, err error) {
	if len(buf) == 0 {
		return args, 0, nil
	}
	if buf[0] != '*' {
		return p.parseInline(args, buf)
	}
	if p.missing > 0 {
		if _, n, err = p.parseBulks(nil, false, buf, p.checked, p.missing); n == 0 {
			return args, 0, err
		}
	}
	count, pos := shortLength(buf, '*')
	if pos == 0 {
		count, pos = parseLength(buf, 1)
	}
	switch {
	case pos == 0:
		return args, 0, nil
	case pos < 0 || count > MaxArgs:
		return args, 0, errArgCount
	case p.Guest && count > maxGuestArgs:
		return args, 0, ProtocolError("unauthenticated multibulk length")
	}
	all := args
	if p.maxBulk() >= maxShort {
		if all, pos, count = shortBulks(args, buf, pos, count); count == 0 {
			p.Reset()
			return all, pos, nil
		}
	}
	all, n, err = p.parseBulks(all, true, buf, pos, count)
	if n == 0 {
		return all[:len(args)], 0, err
	}
	return all, n, nil
}

func (p *Parser) maxBulk() int64 {
	if p.MaxBulk == 0 {
		return DefaultMaxBulk
	}
	return p.MaxBulk
}

// Reset forgets an unfinished request.
func (p *Parser) Reset() { p.checked, p.missing = 0, 0 }

// parseBulks walks count arguments from pos, and returns where they end, or 0.
func (p *Parser) parseBulks(args [][]byte, keep bool, buf []byte, pos int, count int64) ([][]byte, int, error) {
	maxBulk := p.maxBulk()
	for ; count > 0 && pos < len(buf); count-- {
		if buf[pos] != '$' {
			return args, 0, ProtocolError(fmt.Sprintf("expected '$', got '%s'", buf[pos:pos+1]))
		}
		size, start := parseLength(buf, pos+1)
		if start < 0 || size < 0 || size > maxBulk {
			return args, 0, errBulkLength
		}
		if p.Guest && size > maxGuestBulk {
			return args, 0, ProtocolError("unauthenticated bulk length")
		}
		if start == 0 || size+2 > int64(len(buf)-start) {
			break
		}
		end := start + int(size)
		if buf[end] != '\r' || buf[end+1] != '\n' {
			return args, 0, errBulkEnd
		}
		if keep {
			args = append(args, buf[start:end:end])
		}
		pos = end + 2
	}
	if count > 0 {
		p.checked, p.missing = pos, count
		return args, 0, nil
	}
	p.Reset()
	return args, pos, nil
}

// maxShort is the greatest length that shortLength reads.
const maxShort = 99

// shortBulks takes arguments for as long as they are short, whole and well formed,
// and args has room. It returns the position and the count of those that are left.
// It makes no call, so that its state stays in registers.
func shortBulks(args [][]byte, buf []byte, pos int, count int64) ([][]byte, int, int64) {
	rest := buf[pos:]
	for ; count > 0 && len(args) < cap(args); count-- {
		size, start := shortLength(rest, '$')
		end := start + int(size)
		if start == 0 || end+2 > len(rest) || rest[end] != '\r' || rest[end+1] != '\n' {
			break
		}
		args = args[:len(args)+1]
		args[len(args)-1], rest = rest[start:end:end], rest[end+2:]
	}
	return args, len(buf) - len(rest), count
}

// shortLength reads kind, one or two digits and CRLF at the start of buf, and is
// small enough to be inlined. next is 0 for all else, and may be near buf's end.
func shortLength(buf []byte, kind uint64) (n int64, next int) {
	if len(buf) < 8 {
		return
	}
	const crlf = '\r' | '\n'<<8
	w := bits.RotateLeft64(binary.LittleEndian.Uint64(buf)<<24^kind<<24, 32) ^ '0'
	if w&^0xff000000^crlf<<8 <= 9 {
		return int64(byte(w)), 4
	}
	if w ^= crlf<<16 | '0'<<8; byte(w)-1 < 9 && w < 10<<8 {
		return int64(byte(w)*10 + byte(w>>8)), 5
	}
	return
}

// parseLength reads a number and CRLF at pos. next is the position after them,
// 0 if they are unfinished, or -1 if they are malformed.
func parseLength(buf []byte, pos int) (n int64, next int) {
	negative := pos < len(buf) && buf[pos] == '-'
	if negative {
		pos++
	}
	i := pos
	for ; i < len(buf) && buf[i]-'0' <= 9; i++ {
		if i-pos == maxLengthDigits || (i > pos && n == 0) {
			return 0, -1
		}
		n = n*10 + int64(buf[i]-'0')
	}
	switch {
	case i == len(buf):
		return 0, 0
	case i == pos || buf[i] != '\r':
		return 0, -1
	case i+1 == len(buf):
		return 0, 0
	case buf[i+1] != '\n':
		return 0, -1
	case negative:
		return -n, i + 2
	}
	return n, i + 2
}

func (p *Parser) parseInline(args [][]byte, buf []byte) ([][]byte, int, error) {
	buf = buf[:min(len(buf), MaxInline+1)]
	i := bytes.IndexByte(buf[p.checked:], '\n')
	if i < 0 {
		if len(buf) > MaxInline {
			return args, 0, ProtocolError("too big inline request")
		}
		p.checked = len(buf)
		return args, 0, nil
	}
	end := p.checked + i
	p.Reset()
	all, err := SplitArgs(args, buf[:end])
	if err != nil {
		return args, 0, ProtocolError("unbalanced quotes in request")
	}
	return all, end + 1, nil
}

// ParseInt reads an integer as Redis does: decimal, within 64 bits, and in its
// shortest form, so without a plus sign, leading zeros or spaces.
func ParseInt(b []byte) (int64, bool) {
	const maxDigits = 19
	digits := b
	negative := len(b) > 0 && b[0] == '-'
	if negative {
		digits = b[1:]
	}
	if len(digits) == 0 || len(digits) > maxDigits || (digits[0] == '0' && len(b) > 1) {
		return 0, false
	}
	var n uint64
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	switch {
	case negative && n <= -math.MinInt64:
		return int64(-n), true
	case !negative && n <= math.MaxInt64:
		return int64(n), true
	}
	return 0, false
}
