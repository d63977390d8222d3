package history

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/statefile"
	"github.com/picket-ha/picket/internal/status"
)

// FileName is the history's file, in the sentinel's state directory.
const FileName = "history.jsonl"

const (
	format = 1
	// maxLines is when the file is rewritten with only what is kept.
	maxLines = 2 * (maxEvents + maxFailovers)
	// gather is how long entries collect before they are written, which keeps the
	// history's fsync behind those of the failover that it tells of.
	gather = 100 * time.Millisecond
	// retryPause follows a write that failed.
	retryPause = 5 * time.Second
)

type header struct {
	Format int `json:"format"`
}

// file is what is known to be on disk. It belongs to Run.
type file struct {
	path  string
	log   zerolog.Logger
	lines int
	last  uint64
	// sound says that the file exists and ends in a whole line.
	sound, failing bool
}

// Open loads the history in dir, if there is one.
func Open(dir string, log zerolog.Logger) (*History, error) {
	h := &History{file: file{path: filepath.Join(dir, FileName), log: log}, changed: make(chan struct{}, 1)}
	data, err := os.ReadFile(h.file.path)
	if errors.Is(err, fs.ErrNotExist) {
		return h, nil
	} else if err != nil {
		return nil, err
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var head header
	known := json.Unmarshal(first, &head) == nil && head.Format > 0
	if head.Format > format {
		return nil, fmt.Errorf("%s: %w: it has format %d, and this one reads up to %d", h.file.path, statefile.ErrNewer, head.Format, format)
	}
	skipped := 0
	for line := range bytes.Lines(rest) {
		var e status.Entry
		if json.Unmarshal(line, &e) != nil || e.Seq <= h.last || e.Type == "" {
			skipped++
			continue
		}
		h.keep(e)
		h.file.lines++
	}
	if skipped > 0 {
		log.Warn().Str("file", h.file.path).Int("lines", skipped).Msg("skipped damaged lines of the history")
	}
	h.file.last, h.file.sound = h.last, known && skipped == 0 && bytes.HasSuffix(data, []byte("\n"))
	return h, nil
}

// Run writes entries to disk until ctx ends, and then those that are left.
func (h *History) Run(ctx context.Context) {
	for ctx.Err() == nil {
		pause := retryPause
		if !h.file.failing {
			pause = gather
			select {
			case <-h.changed:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		h.save()
	}
	h.save()
}

func (h *History) save() {
	f := &h.file
	entries, newest := h.Select(status.Query{After: f.last})
	if len(entries) == 0 {
		return
	}
	var err error
	if f.sound && f.lines+len(entries) <= maxLines {
		err = appendTo(f.path, encode(entries))
	} else {
		entries, newest = h.Select(status.Query{})
		f.lines = 0
		err = statefile.Replace(f.path, append(encode([]header{{format}}), encode(entries)...), 0o600)
	}
	if err == nil {
		f.lines, f.last = f.lines+len(entries), newest
	} else if !f.failing {
		f.log.Error().Err(err).Msg("cannot write the history; it is kept in memory meanwhile")
	}
	f.sound, f.failing = err == nil, err != nil
}

func encode[T header | status.Entry](values []T) []byte {
	var lines bytes.Buffer
	for _, v := range values {
		_ = json.NewEncoder(&lines).Encode(v) // plain values cannot fail
	}
	return lines.Bytes()
}

func appendTo(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
