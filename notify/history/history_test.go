package history

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/statefile"
	"github.com/picket-ha/picket/internal/status"
)

func open(t *testing.T, dir string) *History {
	t.Helper()
	h, err := Open(dir, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func seqs(h *History, q status.Query) (seqs []uint64) {
	entries, _ := h.Select(q)
	for _, e := range entries {
		seqs = append(seqs, e.Seq)
	}
	return seqs
}

func TestQueriesAfterARestart(t *testing.T) {
	dir := t.TempDir()
	h := open(t, dir)
	for i, name := range []string{"a", "b", "a", "a", "b"} {
		e := status.Entry{Time: time.Unix(int64(i), 0).UTC(), Type: "+sdown", Group: name, Text: "two\nlines"}
		if i%2 == 0 {
			e.Type, e.Failover = status.TypeFailover, &status.Failover{Steps: []status.Step{{Name: "fencing", Took: 1.5}}}
		}
		h.Add(e)
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	h.Run(stopped)
	want, _ := h.Select(status.Query{})
	h = open(t, dir)
	if got, newest := h.Select(status.Query{}); !reflect.DeepEqual(got, want) || newest != 5 {
		t.Errorf("read %+v, up to %d\nwant %+v", got, newest, want)
	}
	for q, want := range map[status.Query][]uint64{
		{After: 3}: {4, 5}, {Group: "a"}: {1, 3, 4}, {Failovers: true}: {1, 3, 5}, {Last: 3}: {3, 4, 5},
		{Group: "a", Failovers: true, Last: 1}: {3}, {After: 5}: nil,
	} {
		if got := seqs(h, q); !slices.Equal(got, want) {
			t.Errorf("%+v selects %v, want %v", q, got, want)
		}
	}
}

func TestNoiseDisplacesNoFailover(t *testing.T) {
	dir := t.TempDir()
	h := open(t, dir)
	h.Add(status.Entry{Type: status.TypeFailover})
	for i := range maxLines + 1 {
		if h.Add(status.Entry{Type: "+sdown"}); i%5000 == 0 {
			h.save()
		}
	}
	data, _ := os.ReadFile(filepath.Join(dir, FileName))
	got := seqs(open(t, dir), status.Query{})
	if lines := bytes.Count(data, []byte("\n")); lines > maxLines || len(got) != maxEvents+1 || got[0] != 1 || got[maxEvents] != maxLines+2 {
		t.Errorf("%d lines hold %d entries, from %d to %d", lines, len(got), got[0], got[len(got)-1])
	}
}

func TestACutFileKeepsItsWholeEntries(t *testing.T) {
	const file = `{"format":1}` + "\n" + `{"seq":1,"type":"a"}` + "\n" + `{"seq":2,"type":"b"}` + "\n"
	for _, c := range []struct {
		content string
		want    []uint64
	}{
		{"", []uint64{1}}, {file[:5], []uint64{1}}, {file[:len(file)-5], []uint64{1, 2}},
		{file[:len(file)-1], []uint64{1, 2, 3}}, {file + "\x00\x00\x00", []uint64{1, 2, 3}},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, FileName), []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		h := open(t, dir)
		h.Add(status.Entry{Type: "c"})
		h.save()
		if got := seqs(open(t, dir), status.Query{}); !slices.Equal(got, c.want) {
			t.Errorf("%q and one more give %v, want %v", c.content, got, c.want)
		}
	}
}

func TestAFailedWriteIsMadeUpFor(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	var log bytes.Buffer
	h, _ := Open(dir, zerolog.New(&log))
	for range 2 {
		h.Add(status.Entry{Type: "a"})
		h.save()
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	h.save()
	if got := seqs(open(t, dir), status.Query{}); len(got) != 2 || bytes.Count(log.Bytes(), []byte("\n")) != 1 {
		t.Errorf("the file has %v, and the log says %s", got, &log)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, FileName), []byte(`{"format":2}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir, zerolog.Nop()); !errors.Is(err, statefile.ErrNewer) {
		t.Errorf("got %v", err)
	}
}
