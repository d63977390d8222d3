package aof

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/rdb"
	"github.com/picket-ha/picket/server/stream"
)

// Command is one command of a file.
type Command struct {
	Args [][]byte
	Raw  []byte
	// Offset is where it begins in its file.
	Offset int64
}

// Sink takes what the files hold. After a failed replay it has taken a part of
// that, and perhaps some that was damaged.
type Sink interface {
	// BeginFile comes before each file. It selects database 0, and forgets a
	// transaction that has had no EXEC.
	BeginFile(path string)
	// Snapshot loads an RDB file, and takes no more from r. It comes before any command.
	Snapshot(r *bufio.Reader) (rdb.Aux, error)
	// Run runs commands, which are valid only during the call. If one fails, it
	// returns how many came before that.
	Run(commands []Command) (int, error)
}

// Contents is what a replay has found out.
type Contents struct {
	// Mark is where the data stands. It is zero if Foreign.
	Mark insync.Mark
	// Foreign says that not all of the files are as picket wrote them.
	Foreign bool
	// Tail is the stream up to at least Mark.Offset, as far back as was asked for
	// and the files have it without a gap.
	Tail stream.Stream
	// Sizes are the lengths of the files, less what is torn.
	Sizes []int64
	// Torn, unless nil, is the unfinished end of the last file that has anything.
	// The sink has not run it.
	Torn *Flaw
}

// Flaw is a place from which the files cannot be loaded.
type Flaw struct {
	Path   string
	Offset int64
	Cause  error
	// Keep is the length of the file's sound beginning, and Size that of all of it.
	Keep, Size int64

	// inGroup says that Keep lies within a group, and mark is the one for Keep.
	inGroup bool
	mark    insync.Mark
}

func (f *Flaw) Error() string { return fmt.Sprintf("%s, at byte %d: %v", f.Path, f.Offset, f.Cause) }

func (f *Flaw) Unwrap() error { return f.Cause }

// ErrDamaged is wrapped by a flaw that cutting its file would remove. Other
// flaws are in a snapshot, or are sound but cannot be loaded.
var ErrDamaged = errors.New("the file is damaged")

// Cut removes a torn or damaged end from its file, durably. After damage the
// file no longer claims to have all that was acknowledged.
func (f *Flaw) Cut(fsys disk.FS) error {
	var ending []byte
	if f.inGroup {
		ending = []byte(cutLine + lineEnd)
	}
	if m := f.mark; errors.Is(f, ErrDamaged) && m.ID != "" {
		m.Holds = nil
		ending = appendMark(ending, m)
	}
	file, err := fsys.Append(f.Path)
	if err != nil {
		return err
	}
	// The shorter length is synced first, or a crash could leave the ending in the
	// middle of what it replaces.
	if err = file.Truncate(f.Keep); err == nil {
		err = file.Sync()
	}
	if err == nil {
		_, err = file.Write(ending)
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Replay passes the files at paths to sink, and changes none of them. tail is
// how much of the stream to return. The error for a file's content is a [*Flaw].
// Memory grows only with the largest command that is really there.
func Replay(fsys disk.FS, paths []string, sink Sink, tail int64) (*Contents, error) {
	files, c := make([]disk.Reader, len(paths)), &Contents{Sizes: make([]int64, len(paths))}
	for i, path := range paths {
		f, err := fsys.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		if c.Sizes[i], err = f.Size(); err != nil {
			return nil, err
		}
		files[i] = f
	}
	s := &scanner{sink: sink, tail: &c.Tail, tailSize: tail}
	for i, path := range paths {
		sink.BeginFile(path)
		torn, err := s.scanFile(path, files[i], c.Sizes[i], i == 0)
		if err != nil {
			return nil, err
		}
		if torn == nil {
			continue
		}
		if slices.ContainsFunc(c.Sizes[i+1:], func(size int64) bool { return size > 0 }) {
			torn.Cause = fmt.Errorf("%w: %w, and it is not the last", ErrDamaged, torn.Cause)
			return nil, torn
		}
		c.Torn, c.Sizes[i] = torn, torn.Keep
		break
	}
	c.Mark, c.Foreign = s.safe.position(), s.safe.foreign || s.safe.mark == nil
	return c, nil
}

// IsSnapshot reports whether a file begins as an RDB file does.
func IsSnapshot(f io.ReaderAt) bool {
	var magic [5]byte
	n, _ := f.ReadAt(magic[:], 0) // an error comes again when the file is read
	return string(magic[:n]) == "REDIS" || string(magic[:n]) == "VALKE"
}

// loadSnapshot returns where the snapshot at the start of f ends.
func (s *scanner) loadSnapshot(f disk.Reader, size int64) (int64, error) {
	section := io.NewSectionReader(f, 0, size)
	r := bufio.NewReaderSize(section, readSize)
	aux, err := s.sink.Snapshot(r)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", s.path, err)
	}
	s.base = &aux
	read, err := section.Seek(0, io.SeekCurrent)
	return read - int64(r.Buffered()), err
}

// dataEnd returns where the zeros begin that end a file. A power cut leaves them
// where the file's length had reached the disk, and its data had not.
func dataEnd(f io.ReaderAt, from, size int64) (int64, error) {
	block := make([]byte, 4096)
	for size > from {
		part := block[:min(int64(len(block)), size-from)]
		if n, err := f.ReadAt(part, size-int64(len(part))); n < len(part) {
			return 0, err
		}
		for _, b := range slices.Backward(part) {
			if b != 0 {
				return size, nil
			}
			size--
		}
	}
	return size, nil
}
