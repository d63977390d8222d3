package rdb

import (
	"github.com/picket-ha/picket/server/listpack"
	"github.com/picket-ha/picket/server/peer"
)

// Strings of these sizes are compressed. Shorter ones seldom shrink, and a longer
// one would hold up the server.
const (
	minCompressed = 64
	maxCompressed = 256 << 10
)

// encoder writes values. The zero value writes them for picket, plain and in one go.
type encoder struct {
	reader peer.Kind
	lzf    *compressor // nil for no compression
	// rest, unless nil, is called each time that about chunkSize bytes of a value's
	// strings have been written. It returns the buffer to go on in.
	rest      func(b []byte) []byte
	sinceRest int
}

// text appends one of a value's strings.
func (w *encoder) text(b, s []byte) []byte {
	if w.rest != nil {
		const overhead = 32 // of an element, in bytes' worth of work
		if w.sinceRest += len(s) + overhead; w.sinceRest >= chunkSize {
			b, w.sinceRest = w.rest(b), 0
		}
	}
	if w.compresses(s) {
		if packed := w.lzf.compress(s, len(s)-len(s)/8); packed != nil {
			return append(appendLength(appendLength(append(b, stringLZF), len(packed)), len(s)), packed...)
		}
	}
	return appendString(b, s)
}

func (w *encoder) compresses(s []byte) bool {
	return len(s) >= minCompressed && len(s) <= maxCompressed && w.lzf != nil
}

// entry appends an element of a collection as a string.
func (w *encoder) entry(b []byte, e listpack.Entry) []byte {
	var room listpack.Digits
	return w.text(b, e.Bytes(&room))
}
