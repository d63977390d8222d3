package resp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
)

const (
	// DefaultMaxSize bounds what a [Reader] takes as one request or reply.
	DefaultMaxSize = 1 << 30
	// maxDepth bounds the nesting of a reply.
	maxDepth = 32
	// keptArgs is the most argument slots that a Reader keeps between requests.
	keptArgs = 1024

	errTooBig = ProtocolError("message is too big")
)

// Kind is the type of a reply: its first byte.
type Kind byte

// The kinds. RESP2's two nulls are both read as KindNull.
const (
	KindStatus    Kind = '+'
	KindError     Kind = '-'
	KindInt       Kind = ':'
	KindBulk      Kind = '$'
	KindArray     Kind = '*'
	KindNull      Kind = '_'
	KindBool      Kind = '#'
	KindDouble    Kind = ','
	KindBigNumber Kind = '('
	KindVerbatim  Kind = '='
	KindMap       Kind = '%'
	KindSet       Kind = '~'
	KindPush      Kind = '>'
)

// Value is a reply or a push.
type Value struct {
	Kind Kind
	// Text is that of anything but an aggregate or a null.
	Text string
	// Int is the value of an integer.
	Int int64
	// Elems are those of an aggregate. A map's keys and values alternate.
	Elems []Value
}

// Err returns an error reply as an error, and nil for any other.
func (v Value) Err() error {
	if v.Kind != KindError {
		return nil
	}
	return errors.New(v.Text)
}

// Reader reads requests or replies from a blocking source. Its buffer grows
// only as bytes arrive, and shrinks again once it is drained.
type Reader struct {
	// Parser holds the limits on one argument or string.
	Parser Parser
	// MaxSize bounds one request or reply. Zero means [DefaultMaxSize].
	MaxSize int

	src        io.Reader
	small, buf []byte
	start, end int // of the unread part of buf
	args       [][]byte
	budget     int // what the reply being read may still take
}

// NewReader returns a Reader that holds size bytes while it is idle.
func NewReader(src io.Reader, size int) *Reader {
	buf := make([]byte, max(size, 16))
	return &Reader{src: src, small: buf, buf: buf}
}

// Buffered returns how many bytes have arrived and are unread.
func (r *Reader) Buffered() int { return r.end - r.start }

// Read implements [io.Reader], for a connection that goes on in another
// protocol.
func (r *Reader) Read(p []byte) (int, error) {
	if r.Buffered() == 0 {
		return r.src.Read(p)
	}
	n := copy(p, r.unread())
	r.start += n
	return n, nil
}

func (r *Reader) unread() []byte { return r.buf[r.start:r.end] }

// fill reads from the source once.
func (r *Reader) fill() error {
	unread := r.unread()
	switch {
	case len(unread) >= cmp.Or(r.MaxSize, DefaultMaxSize):
		return errTooBig
	case len(unread) == 0:
		r.buf, r.start, r.end = r.small, 0, 0
	case r.end == len(r.buf):
		if len(unread) > len(r.buf)/2 {
			r.buf = make([]byte, 2*len(r.buf))
		}
		r.start, r.end = 0, copy(r.buf, unread)
	}
	n, err := io.ReadAtLeast(r.src, r.buf[r.end:], 1)
	r.end += n
	return err
}

// ReadCommand returns the next request that is not empty. Its arguments are
// valid until the next call. It may be called again after a timeout.
func (r *Reader) ReadCommand() ([][]byte, error) {
	for {
		clear(r.args)
		args, n, err := r.Parser.Parse(r.args[:0], r.unread())
		if cap(args) <= keptArgs {
			r.args = args
		}
		r.start += n
		if err == nil && n == 0 {
			err = r.fill()
		}
		if err != nil {
			return nil, err
		}
		if len(args) > 0 {
			return args, nil
		}
	}
}

// ReadLine returns the next line, of at most [MaxInline] bytes, without its LF
// or CRLF. It is valid until the next call.
func (r *Reader) ReadLine() ([]byte, error) {
	for searched := 0; ; {
		unread := r.unread()
		if i := bytes.IndexByte(unread[searched:], '\n'); i >= 0 {
			r.start += searched + i + 1
			return bytes.TrimSuffix(unread[:searched+i], []byte("\r")), nil
		}
		if searched = len(unread); searched > MaxInline {
			return nil, ProtocolError("line is too long")
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

// ReadValue returns the next reply or push. An error reply is a Value; after
// an error of its own, the Reader's place in the stream is lost.
func (r *Reader) ReadValue() (Value, error) {
	r.budget = cmp.Or(r.MaxSize, DefaultMaxSize)
	return r.readValue(0)
}

func (r *Reader) readValue(depth int) (Value, error) {
	line, err := r.ReadLine()
	if err != nil {
		return Value{}, err
	}
	if r.budget -= len(line) + 2; r.budget < 0 || depth > maxDepth {
		return Value{}, errTooBig
	}
	if len(line) == 0 {
		return Value{}, ProtocolError("empty line in reply")
	}
	kind, rest := Kind(line[0]), line[1:]
	n, isNumber := ParseInt(rest)
	switch kind {
	case KindStatus, KindError, KindNull, KindBool, KindDouble, KindBigNumber:
		return Value{Kind: kind, Text: string(rest)}, nil
	case KindInt:
		if isNumber {
			return Value{Kind: kind, Text: string(rest), Int: n}, nil
		}
	case KindBulk, KindVerbatim, KindArray, KindMap, KindSet, KindPush:
		if isNumber && n >= -1 {
			return r.readBody(kind, n, depth)
		}
	}
	return Value{}, ProtocolError(fmt.Sprintf("unexpected reply %.40q", line))
}

// readBody reads the n bytes or elements that a header declared.
func (r *Reader) readBody(kind Kind, n int64, depth int) (Value, error) {
	switch {
	case n < 0:
		return Value{Kind: KindNull}, nil
	case n > int64(r.budget):
		return Value{}, errTooBig
	case kind == KindBulk || kind == KindVerbatim:
		return r.readBulk(kind, int(n))
	case kind == KindMap:
		n *= 2
	}
	v := Value{Kind: kind}
	for range n {
		elem, err := r.readValue(depth + 1)
		if err != nil {
			return Value{}, err
		}
		v.Elems = append(v.Elems, elem)
	}
	return v, nil
}

func (r *Reader) readBulk(kind Kind, size int) (Value, error) {
	if int64(size) > r.Parser.maxBulk() {
		return Value{}, errBulkLength
	}
	for r.Buffered() < size+2 {
		if err := r.fill(); err != nil {
			return Value{}, err
		}
	}
	text, ok := bytes.CutSuffix(r.unread()[:size+2], []byte("\r\n"))
	if !ok {
		return Value{}, errBulkLength
	}
	r.start += size + 2
	r.budget -= size + 2
	if kind == KindVerbatim {
		_, text, _ = bytes.Cut(text, []byte(":"))
	}
	return Value{Kind: kind, Text: string(text)}, nil
}
