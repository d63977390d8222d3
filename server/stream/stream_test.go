package stream

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestStreamMatchesAPlainBuffer(t *testing.T) {
	const base = 12345
	source := rand.NewChaCha8([32]byte{1})
	rng := rand.New(source)
	var s Stream
	s.Append(make([]byte, base))
	if s.Start() != base || s.End() != base {
		t.Fatalf("a stream that only counts is at %d to %d", s.Start(), s.End())
	}
	s.Retain()
	var model []byte
	for range 200 {
		p := make([]byte, []int{0, 1, chunkSize, rng.IntN(2 * chunkSize)}[rng.IntN(4)])
		_, _ = source.Read(p)
		s.Append(p)
		model = append(model, p...)

		keep := max(s.End()-rng.Int64N(4*chunkSize), s.Start())
		if s.Trim(keep); s.Start() > keep || keep-s.Start() >= chunkSize {
			t.Fatalf("trimmed to %d, and starts at %d", keep, s.Start())
		}
		var got []byte
		for at := keep; at < s.End(); at = keep + int64(len(got)) {
			got = append(got, s.Bytes(at, s.End())...)
		}
		if !bytes.Equal(got, model[keep-base:]) {
			t.Fatalf("the bytes from %d differ", keep)
		}
	}
}
