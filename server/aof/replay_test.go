package aof_test

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/disk/disktest"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/rdb"
)

var newFixture = flag.String("new-fixture", "", "write the sample files to this directory")

// recorder keeps the commands that a server would have run.
type recorder struct{ ran, queued []string }

func (r *recorder) BeginFile(string) { r.queued = nil }

func (r *recorder) Snapshot(source *bufio.Reader) (rdb.Aux, error) {
	_, aux, err := rdb.Load(source, collection.DefaultLimits())
	return aux, err
}

func (r *recorder) Run(commands []aof.Command) (int, error) {
	for _, c := range commands {
		switch text := string(bytes.Join(c.Args, []byte(" "))); {
		case strings.EqualFold(string(c.Args[0]), "multi"):
			r.queued = append(r.queued, "MULTI")
		case strings.EqualFold(string(c.Args[0]), "exec"), strings.EqualFold(string(c.Args[0]), "discard"):
			r.ran, r.queued = append(r.ran, r.queued...), nil
		case strings.HasPrefix(text, "SELECT"):
		case r.queued != nil:
			r.queued = append(r.queued, text)
		default:
			r.ran = append(r.ran, text)
		}
	}
	return len(commands), nil
}

func encode(lines ...string) (b []byte) {
	for _, line := range lines {
		b = resp.AppendCommand(b, strings.Fields(line)...)
	}
	return b
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	firstMark   = insync.Mark{ID: strings.Repeat("a", 40), Offset: 1000, Owner: "owner", Epoch: 3, Holds: []group.RunID{group.RunID(strings.Repeat("c", 40))}}
	sampleRuns  = []string{"SET a 1", "MULTI", "INCR a", "INCR b", "SET c 3", "SET d 4"}
	sampleGroup = [][]byte{encode("SET a 1", "SELECT 2", "MULTI", "INCR a", "INCR b", "EXEC"), encode("SET c 3", "SET d 4")}
	message     = encode("PUBLISH channel message")
)

func lastMark() insync.Mark {
	m := firstMark
	m.Offset, m.DB = m.Offset+int64(len(sampleGroup[0])+len(message)+len(sampleGroup[1])), 2
	return m
}

// writeSample has a Log write files that have every annotation but #cut.
func writeSample(t testing.TB, layout aof.Layout) {
	log := aof.NewLog(layout, func() {})
	rewrite := log.Prepare()
	must(t, <-rewrite.Outcome)
	log.Cut(rewrite, firstMark)
	dump, err := rdb.NewDump(keyspace.New(), rdb.Aux{ReplID: firstMark.ID, ReplOffset: firstMark.Offset})
	must(t, err)
	var base []byte
	for done := false; !done; {
		base, done = dump.Step(base, 1<<10)
	}
	must(t, disk.WriteFile(layout.FS, rewrite.BasePath, base))
	log.Commit(rewrite, int64(len(base)))
	must(t, <-rewrite.Outcome)

	log.SetTime(time.Unix(1_800_000_000, 0))
	log.Add(sampleGroup[0])
	log.Add(message)
	log.Omit(len(message))
	log.Add(sampleGroup[1])
	log.Flush(aof.Never, 0)
	must(t, log.Close(time.Minute))
}

// sample returns the content of the base and of the incremental file.
func sample(t testing.TB) (base, increment []byte) {
	layout := aof.Layout{FS: disktest.New("/data"), Dir: "/data/aof", Name: "a"}
	writeSample(t, layout)
	base, err := disk.ReadFile(layout.FS, "/data/aof/a.1.base.rdb")
	must(t, err)
	increment, err = disk.ReadFile(layout.FS, "/data/aof/a.1.incr.aof")
	must(t, err)
	return base, increment
}

type files struct {
	fsys  disk.FS
	paths []string
}

func store(t testing.TB, contents ...[]byte) files {
	f := files{fsys: disktest.New()}
	for i, content := range contents {
		f.paths = append(f.paths, string(rune('a'+i)))
		must(t, disk.WriteFile(f.fsys, f.paths[i], content))
	}
	return f
}

func (f files) replay() ([]string, *aof.Contents, error) {
	var r recorder
	c, err := aof.Replay(f.fsys, f.paths, &r, 1<<20)
	return r.ran, c, err
}

// Every release must load these files. Never write them again: for a new format,
// add a directory with -new-fixture.
func TestFixture(t *testing.T) {
	if *newFixture != "" {
		writeSample(t, aof.Layout{FS: disk.OS{}, Dir: *newFixture, Name: "appendonly.aof"})
	}
	layout := aof.Layout{FS: disk.OS{}, Dir: filepath.Join("testdata", "format-1"), Name: "appendonly.aof"}
	manifest, err := layout.ReadManifest()
	must(t, err)
	ran, c, err := files{layout.FS, layout.Paths(manifest)}.replay()
	must(t, err)
	if !slices.Equal(ran, sampleRuns) || !reflect.DeepEqual(c.Mark, lastMark()) || c.Torn != nil {
		t.Fatalf("ran %q, and found %+v", ran, c)
	}
	if tail := c.Tail.Bytes(c.Tail.Start(), c.Tail.End()); !bytes.Equal(tail, sampleGroup[1]) || c.Tail.End() != c.Mark.Offset {
		t.Fatalf("the stream ends at %d with %q", c.Tail.End(), tail)
	}
}

func TestEveryTornEndLoadsAPrefix(t *testing.T) {
	base, increment := sample(t)
	offsets := map[int]int64{} // by how many commands have run
	for size := range len(increment) {
		for _, zeros := range []int{0, 5000} {
			f := store(t, base, append(increment[:size:size], make([]byte, zeros)...), nil)
			ran, c, err := f.replay()
			if err != nil || !slices.Equal(ran, sampleRuns[:len(ran)]) || len(ran) == 2 || len(ran) == 3 {
				t.Fatalf("%d bytes and %d zeros: ran %q, %v", size, zeros, ran, err)
			}
			if offsets[len(ran)] = c.Mark.Offset; c.Torn == nil {
				continue
			}
			must(t, c.Torn.Cut(f.fsys))
			if again, mended, err := f.replay(); err != nil || mended.Torn != nil || !slices.Equal(again, ran) || !reflect.DeepEqual(mended.Mark, c.Mark) {
				t.Fatalf("%d bytes and %d zeros, once cut: ran %q, and found %+v, %v", size, zeros, again, mended, err)
			}
		}
	}
	if want := lastMark().Offset - int64(len(encode("SET d 4"))); offsets[5] != want {
		t.Fatalf("without its last command the stream ends at %d, want %d", offsets[5], want)
	}
}

func TestNoChangedByteChangesTheDataUnnoticed(t *testing.T) {
	base, increment := sample(t)
	increment = append(increment, "#end\r\n"...) // a change in the last byte is a torn end
	for at := range len(increment) - 2 {
		for _, flip := range []byte{0x01, 0x08, 0x20} {
			changed := slices.Clone(increment)
			changed[at] ^= flip
			f := store(t, base, changed)
			ran, _, err := f.replay()
			flaw, _ := errors.AsType[*aof.Flaw](err)
			switch {
			case err == nil && at < bytes.Index(increment, []byte("#picket")): // in the SELECT that only other servers need
			case err == nil && !slices.Equal(ran, sampleRuns):
				t.Fatalf("with byte %d changed to %q it ran %q", at, changed[at], ran)
			case err != nil && (flaw == nil || flaw.Path != "b" || flaw.Keep > int64(at)+1) && !strings.Contains(err.Error(), "cannot begin"):
				t.Fatalf("with byte %d changed: %#v", at, err)
			case errors.Is(err, aof.ErrDamaged):
				must(t, flaw.Cut(f.fsys))
				if ran, c, err := f.replay(); err != nil || c.Torn != nil || len(c.Mark.Holds) > 0 || (!c.Foreign && !slices.Equal(ran, sampleRuns[:len(ran)])) {
					t.Fatalf("with byte %d changed, once cut: ran %q, and found %+v, %v", at, ran, c, err)
				}
			}
		}
	}
}

func TestOthersChangesLeaveNoPosition(t *testing.T) {
	base, increment := sample(t)
	firstGroup := increment[bytes.Index(increment, []byte("#at")):bytes.Index(increment, []byte("#skip"))]
	for name, f := range map[string]files{
		"a command added":   store(t, base, slices.Concat(increment, encode("SELECT 0", "SET x 1"))),
		"a command removed": store(t, base, bytes.Replace(increment, encode("SET a 1"), nil, 1)),
		"a group removed":   store(t, base, bytes.Replace(increment, firstGroup, nil, 1)),
		"another base":      store(t, encode("SET x 1"), increment),
		"no base":           store(t, increment),
	} {
		if _, c, err := f.replay(); err != nil || !c.Foreign || c.Mark.ID != "" {
			t.Errorf("%s: found %+v, %v", name, c, err)
		}
	}
}

func TestFlaws(t *testing.T) {
	base, increment := sample(t)
	for want, f := range map[string]files{
		"it is not the last":       store(t, base, increment[:len(increment)-1], encode("SET x 1")),
		"written by a newer":       store(t, base, bytes.Replace(increment, []byte(`"format":1`), []byte(`"format":9`), 1)),
		"a: RDB data at byte":      store(t, base[:len(base)-3], increment),
		"longer than 1024":         store(t, []byte("#"+strings.Repeat("x", 2000)+"\r\n")),
		"at byte 14: the file is ": store(t, append(encode("PING"), "SET x 1\r\n"...)),
	} {
		if _, _, err := f.replay(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCommandsLargerThanTheBuffer(t *testing.T) {
	want := []string{"SET a " + strings.Repeat("x", 1<<20), "SET b 1"}
	if ran, c, err := store(t, encode(want...)).replay(); err != nil || c.Torn != nil || !slices.Equal(ran, want) {
		t.Fatalf("ran %.20q, %v", ran, err)
	}
}

func TestManifests(t *testing.T) {
	want := aof.Manifest{Base: aof.Entry{Name: "a b.2.base.rdb", Seq: 2}, Increments: []aof.Entry{{Name: "a.7.incr.aof", Seq: 7}}}
	for _, text := range []string{
		string(want.Encode()),
		"\ufeff# edited\r\n\r\nfile \"a b.2.base.rdb\" seq 2 type b\r\nfile old seq 1 type h\r\ntype i seq 7 file a.7.incr.aof startoffset 5",
	} {
		if got, err := aof.ParseManifest([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"":                       "lists no files",
		"file a seq 1":           "line 1: the type",
		"file a seq 0 type i":    "line 1: expected",
		"file ../a seq 1 type i": "not the plain name",
		"file a seq 1 type b\nfile b seq 2 type b": "line 2: a second base",
		"file a seq 2 type i\nfile b seq 2 type i": "out of order",
		"file a seq 1 type b\nfile a seq 2 type i": "listed twice",
	} {
		if _, err := aof.ParseManifest([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

// Whatever is torn or damaged is gone after one cut, and a torn end's cut changes
// nothing else.
func FuzzReplay(f *testing.F) {
	base, increment := sample(f)
	f.Add(increment, true)
	f.Add(slices.Concat(base, encode("MULTI", "SET a 1")), false)
	f.Add([]byte("#at 0 99999999999 0\r\n*1\r\n$99999999999\r\n"), false)
	f.Fuzz(func(t *testing.T, content []byte, onBase bool) {
		files := store(t, content)
		if onBase {
			files = store(t, base, content)
		}
		ran, c, err := files.replay()
		flaw, _ := errors.AsType[*aof.Flaw](err)
		if err == nil {
			flaw = c.Torn
		}
		if flaw == nil || (err != nil && !errors.Is(err, aof.ErrDamaged)) {
			return
		}
		must(t, flaw.Cut(files.fsys))
		again, mended, errAfter := files.replay()
		if errAfter != nil || mended.Torn != nil || (err == nil && (!slices.Equal(again, ran) || !reflect.DeepEqual(mended.Mark, c.Mark))) {
			t.Fatalf("after %v was cut: %+v, %v", flaw, mended, errAfter)
		}
	})
}

// The fuzzer counts no runs while it shrinks a new input, which may take it a minute
// each time. -fuzzminimizetime 20x keeps it going.
func FuzzManifest(f *testing.F) {
	text, err := os.ReadFile(filepath.Join("testdata", "format-1", "appendonly.aof.manifest"))
	must(f, err)
	f.Add(text)
	f.Add([]byte("file \"a\\x20b\" seq 1 type i x y\nfile c seq 1 type h\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := aof.ParseManifest(text)
		if err != nil {
			return
		}
		for _, path := range (aof.Layout{Dir: "dir"}).Paths(m) {
			if filepath.Dir(path) != "dir" {
				t.Fatalf("%q is outside the directory", path)
			}
		}
		if again, err := aof.ParseManifest(m.Encode()); !reflect.DeepEqual(again, m) && len(m.Encode()) < 1024 {
			t.Fatalf("%+v comes back as %+v, %v", m, again, err)
		}
	})
}
