// Package stream holds the write stream: every change to the data, as the
// commands that repeat it. The bytes are stored once. They are the backlog, and
// each replica is only an offset into them.
//
// An offset counts the bytes that come before it, as master_repl_offset does.
package stream

// chunkSize is the unit in which bytes are stored and dropped.
const chunkSize = 128 << 10

// maxSpare bounds the dropped chunks that are kept for reuse.
const maxSpare = 8

type chunk = [chunkSize]byte

// Stream is a window on the write stream. The zero value is at offset 0, and
// only counts bytes until [Stream.Retain] is called.
type Stream struct {
	// Tap, unless nil, is shown all that is appended, whether or not that is kept.
	Tap func(p []byte)

	start, end int64 // of the bytes held; chunks[0] begins at start
	retains    bool
	chunks     []*chunk
	spare      []*chunk
}

// Retain makes the stream keep what is appended from now on.
func (s *Stream) Retain() { s.retains = true }

// Retains reports whether [Stream.Retain] has been called.
func (s *Stream) Retains() bool { return s.retains }

// Start returns the lowest offset from which the stream can be read.
func (s *Stream) Start() int64 { return s.start }

// End returns the offset after the last byte.
func (s *Stream) End() int64 { return s.end }

// Reset drops all bytes, and goes on from offset.
func (s *Stream) Reset(offset int64) { s.start, s.end, s.chunks = offset, offset, nil }

// OnlyCounts reports whether nothing would ever see the bytes that are appended.
func (s *Stream) OnlyCounts() bool { return !s.retains && s.Tap == nil }

// Count is [Stream.Append] of n bytes, for a stream that only counts.
func (s *Stream) Count(n int) {
	s.end += int64(n)
	s.start = s.end
}

// Append adds bytes to the end.
func (s *Stream) Append(p []byte) {
	if s.Tap != nil {
		s.Tap(p)
	}
	if !s.retains {
		s.Count(len(p))
		return
	}
	for len(p) > 0 {
		i, within := s.locate(s.end)
		if i == len(s.chunks) {
			s.chunks = append(s.chunks, s.newChunk())
		}
		n := copy(s.chunks[i][within:], p)
		s.end += int64(n)
		p = p[n:]
	}
}

func (s *Stream) locate(offset int64) (index, within int) {
	held := uint64(offset - s.start)
	return int(held / chunkSize), int(held % chunkSize)
}

func (s *Stream) newChunk() *chunk {
	last := len(s.spare) - 1
	if last < 0 {
		return new(chunk)
	}
	c := s.spare[last]
	s.spare = s.spare[:last]
	return c
}

// Bytes returns the first run of the bytes between two offsets within the
// stream. It is empty only if they are equal, and valid until [Stream.Trim].
func (s *Stream) Bytes(from, to int64) []byte {
	if from == to {
		return nil
	}
	i, within := s.locate(from)
	run := s.chunks[i][within:]
	return run[:min(int64(len(run)), to-from)]
}

// Trim lets go of the bytes before offset, a chunk at a time.
func (s *Stream) Trim(offset int64) {
	for min(offset, s.end)-s.start >= chunkSize {
		if len(s.spare) < maxSpare {
			s.spare = append(s.spare, s.chunks[0])
		}
		s.chunks[0] = nil
		s.chunks = s.chunks[1:]
		s.start += chunkSize
	}
}
