package resp

import "slices"

// OpenArray is an array whose length is known only once it has been written.
// Its owner counts the elements in Len, and must not drain the Writer meanwhile.
type OpenArray struct {
	Len        int
	start, end int // of the header
}

// BeginArray begins an array that [Writer.EndArray] will end. The elements have
// to be moved unless likely has as many digits as their number.
func (w *Writer) BeginArray(likely int) OpenArray {
	start := len(w.Buf)
	w.Array(likely)
	return OpenArray{start: start, end: len(w.Buf)}
}

// EndArray fills in the length of a.
func (w *Writer) EndArray(a OpenArray) { w.end(a, '*') }

// EndPairs is EndArray for what RESP3 has as a map, and RESP2 as an array of pairs.
func (w *Writer) EndPairs(a OpenArray) {
	if w.RESP3 {
		w.end(a, '%')
	} else {
		w.end(a, '*')
	}
}

// Abandon takes back a, with all that was written since.
func (w *Writer) Abandon(a OpenArray) { w.Buf = w.Buf[:a.start] }

func (w *Writer) end(a OpenArray, kind byte) {
	var room [24]byte
	if header := appendNumber(room[:0], kind, int64(a.Len)); len(header) == a.end-a.start {
		copy(w.Buf[a.start:], header)
	} else {
		w.Buf = slices.Replace(w.Buf, a.start, a.end, header...)
	}
}
