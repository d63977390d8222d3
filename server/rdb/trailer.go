package rdb

import (
	"encoding/binary"
	"io"
)

// Seal returns a writer for the bytes of a dump made with [Aux.Unsealed]. Closing
// it adds the checksum, or without sum the zeros that stand for none. That takes
// the work from the goroutine that owns the keys.
func Seal(w io.Writer, sum bool) io.WriteCloser { return &sealer{w: w, sums: sum} }

type sealer struct {
	w    io.Writer
	sums bool
	sum  uint64
}

func (s *sealer) Write(p []byte) (int, error) {
	if s.sums {
		s.sum = checksum(s.sum, p)
	}
	return s.w.Write(p)
}

func (s *sealer) Close() error {
	_, err := s.w.Write(binary.LittleEndian.AppendUint64(nil, s.sum))
	return err
}
