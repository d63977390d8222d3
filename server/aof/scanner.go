package aof

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strconv"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/insync"
)

const (
	readSize = 256 << 10
	// maxRun is how many commands the sink gets at a time.
	maxRun = 64
)

// scanner splits files into commands and annotations.
type scanner struct {
	tracker
	sink Sink

	path string
	file disk.Reader
	// end is where the data ends, and size where the file does.
	end, size int64
	// buf holds the file from start on, and has been scanned up to pos.
	buf   []byte
	start int64
	pos   int

	parser   resp.Parser
	args     [][]byte
	commands []Command

	inMulti bool
	group   group
	// safe is the last place between transactions. sound is the last one that no
	// later checksum could cast doubt on.
	safe, sound checkpoint
}

// group is the one being read. Its zero value is none.
type group struct {
	header, end int64 // offsets in the file
	want, sum   uint32
	summed      int // how much of buf is in sum
}

type checkpoint struct {
	place
	offset  int64
	inGroup bool
}

func (s *scanner) offset() int64 { return s.start + int64(s.pos) }

func (s *scanner) inGroup() bool { return s.group.end != 0 }

// scanFile returns the file's torn end, if it has one.
func (s *scanner) scanFile(path string, f disk.Reader, size int64, first bool) (torn *Flaw, err error) {
	s.path, s.file, s.size, s.buf, s.start, s.pos = path, f, size, s.buf[:0], 0, 0
	s.parser = resp.Parser{MaxBulk: math.MaxInt64 / 2}
	if first && IsSnapshot(f) {
		if s.start, err = s.loadSnapshot(f, size); err != nil {
			return nil, err
		}
	}
	if s.end, err = dataEnd(f, s.start, size); err != nil {
		return nil, err
	}
	s.checkpoint()
	for {
		// A damaged command may well fail, so damage is what gets reported.
		if err, failed := s.scanBuffer(), s.run(); err != nil || failed != nil {
			return nil, firstOf(err, failed)
		}
		if s.start+int64(len(s.buf)) == s.end {
			return s.tornEnd(), nil
		}
		if err := s.fill(); err != nil {
			return nil, err
		}
	}
}

func firstOf(a, b error) error {
	if a != nil {
		return a
	}
	return b
}

// fill reads on, keeping what has not been scanned.
func (s *scanner) fill() error {
	s.sumGroup()
	if s.pos > 0 {
		s.start, s.buf = s.offset(), append(s.buf[:0], s.buf[s.pos:]...)
	}
	s.pos, s.group.summed = 0, 0
	have := len(s.buf)
	more := int(min(int64(max(readSize, have)), s.end-s.start-int64(have)))
	s.buf = slices.Grow(s.buf, more)[:have+more]
	if n, err := s.file.ReadAt(s.buf[have:], s.start+int64(have)); n < more {
		return fmt.Errorf("read %s: %w", s.path, err)
	}
	return nil
}

// scanBuffer stops at the first item that is not all in the buffer.
func (s *scanner) scanBuffer() (err error) {
	for whole := true; whole && err == nil && s.pos < len(s.buf); {
		switch first := s.buf[s.pos]; first {
		case '*':
			whole, err = s.scanCommand()
		case '#':
			whole, err = s.scanAnnotation()
		default:
			err = s.damaged(s.offset(), "a command cannot begin with %q", s.buf[s.pos:s.pos+1])
		}
		if err == nil && s.inGroup() && s.offset() == s.group.end {
			err = s.endGroup()
		}
		if err == nil && whole && !s.inMulti {
			s.checkpoint()
		}
		if err == nil && len(s.commands) == maxRun {
			err = s.run()
		}
	}
	return err
}

func (s *scanner) checkpoint() {
	if s.safe = (checkpoint{s.place, s.offset(), s.inGroup()}); !s.inGroup() {
		s.sound = s.safe
	}
}

func (s *scanner) scanCommand() (whole bool, err error) {
	rest, at, first := s.buf[s.pos:], s.offset(), len(s.args)
	bounded := s.inGroup() && s.group.end-at <= int64(len(rest))
	if bounded {
		rest = rest[:s.group.end-at]
	}
	var n int
	switch s.args, n, err = s.parser.Parse(s.args, rest); {
	case err != nil:
		return false, s.damaged(at, "%w", err)
	case n == 0 && bounded:
		return false, s.damaged(at, "a command runs past the end of its group")
	case n == 0:
		return false, nil
	case len(s.args) == first:
		return false, s.damaged(at, "a command is empty")
	}
	args := s.args[first:len(s.args):len(s.args)]
	switch {
	case command.Is(args[0], "multi"):
		s.inMulti = true
	case command.Is(args[0], "exec"), command.Is(args[0], "discard"):
		s.inMulti = false
	}
	s.passCommand(args, rest[:n], s.inGroup())
	s.commands, s.pos = append(s.commands, Command{Args: args, Raw: rest[:n], Offset: at}), s.pos+n
	return true, nil
}

func (s *scanner) run() error {
	commands := s.commands
	s.commands, s.args = s.commands[:0], s.args[:0]
	n, err := s.sink.Run(commands)
	if err == nil {
		return nil
	}
	if damage := s.checkRestOfGroup(); damage != nil {
		return damage
	}
	return &Flaw{Path: s.path, Offset: commands[n].Offset, Cause: err, Size: s.size}
}

// checkRestOfGroup finds out whether a command has failed because it was damaged.
func (s *scanner) checkRestOfGroup() error {
	if !s.inGroup() || s.group.end > s.end {
		return nil
	}
	for {
		if s.pos = int(min(int64(len(s.buf)), s.group.end-s.start)); s.offset() == s.group.end {
			return s.endGroup()
		}
		if err := s.fill(); err != nil {
			return err
		}
	}
}

func (s *scanner) scanAnnotation() (whole bool, err error) {
	rest, at := s.buf[s.pos:min(len(s.buf), s.pos+maxLine)], s.offset()
	line, _, whole := bytes.Cut(rest, []byte("\n"))
	if !whole {
		if len(rest) == maxLine {
			err = s.damaged(at, "an annotation is longer than %d bytes", maxLine)
		}
		return false, err
	}
	s.pos += len(line) + 1
	line = bytes.TrimSuffix(line, []byte("\r"))
	if s.inGroup() {
		s.group, s.foreign = group{}, s.foreign || string(line) != cutLine
	}
	if text, ok := bytes.CutPrefix(line, []byte(groupPrefix)); ok {
		return true, s.beginGroup(at, text)
	}
	if text, ok := bytes.CutPrefix(line, []byte(skipPrefix)); ok {
		s.passSkip(text)
	} else if text, ok := bytes.CutPrefix(line, []byte(markPrefix)); ok {
		if err = s.passMark(text); errors.Is(err, insync.ErrNewerMark) {
			err = &Flaw{Path: s.path, Offset: at, Cause: err, Size: s.size}
		} else if err != nil {
			err = s.damaged(at, "%w", err)
		}
	}
	return true, err
}

func (s *scanner) beginGroup(at int64, text []byte) error {
	offsetText, text, _ := bytes.Cut(text, []byte(" "))
	lengthText, sumText, _ := bytes.Cut(text, []byte(" "))
	offset, offsetOK := resp.ParseInt(offsetText)
	length, _ := resp.ParseInt(lengthText)
	sum, err := strconv.ParseUint(string(sumText), 16, 32)
	if !offsetOK || length < 1 || length > maxSeq || err != nil {
		return s.damaged(at, "the line that begins a group is malformed")
	}
	s.passGroup(offset)
	s.group = group{header: at, end: s.offset() + length, want: uint32(sum), summed: s.pos}
	return nil
}

func (s *scanner) sumGroup() {
	if g := &s.group; s.inGroup() {
		g.sum, g.summed = crc32.Update(g.sum, castagnoli, s.buf[g.summed:s.pos]), s.pos
	}
}

func (s *scanner) endGroup() error {
	s.sumGroup()
	g := s.group
	if s.group = (group{}); g.sum != g.want {
		return s.damaged(g.header, "the commands up to byte %d do not match their checksum", g.end)
	}
	return nil
}

func (s *scanner) damaged(at int64, format string, args ...any) error {
	return s.flaw(at, s.sound, fmt.Errorf("%w: %w", ErrDamaged, fmt.Errorf(format, args...)))
}

func (s *scanner) flaw(at int64, keep checkpoint, cause error) *Flaw {
	return &Flaw{Path: s.path, Offset: at, Cause: cause, Keep: keep.offset, Size: s.size, inGroup: keep.inGroup, mark: keep.position()}
}

func (s *scanner) tornEnd() *Flaw {
	var cause string
	switch {
	case s.inMulti:
		cause = "the file ends in a transaction that has no EXEC"
	case s.offset() < s.end || s.inGroup():
		cause = "the file ends in the middle of a write"
	case s.end < s.size:
		cause = "the file ends in zeros"
	default:
		return nil
	}
	return s.flaw(s.safe.offset, s.safe, errors.New(cause))
}
