// Package logging builds a process's zerolog logger from Redis's loglevel and
// logfile directives, and from picket's log-format.
package logging

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// A duration is logged with its unit. zerolog has only a global for that.
func init() { zerolog.DurationFieldFormat = zerolog.DurationFormatString }

// Level is a value of the loglevel directive.
type Level string

// The levels, from the most talkative. In zerolog's terms Debug admits Trace,
// Verbose admits Debug, Notice admits Info and Warning admits Warn.
const (
	Debug   Level = "debug"
	Verbose Level = "verbose"
	Notice  Level = "notice"
	Warning Level = "warning"
	Nothing Level = "nothing"
)

func (l Level) threshold() zerolog.Level {
	switch l {
	case Debug:
		return zerolog.TraceLevel
	case Verbose:
		return zerolog.DebugLevel
	case Warning:
		return zerolog.WarnLevel
	case Nothing:
		return zerolog.Disabled
	default:
		return zerolog.InfoLevel
	}
}

// Format is a value of the log-format directive.
type Format string

// The formats. Both write one line for each entry.
const (
	Text Format = "text"
	JSON Format = "json"
)

// Options say what to log, and where. The zero value logs text at [Notice].
type Options struct {
	Level  Level
	Format Format
	File   string // empty for standard output
}

// Log is a logger whose level can change while copies of it are in use. It is
// safe for concurrent use.
type Log struct {
	zerolog.Logger
	gate *gate
}

// Open returns a log that writes to opts.File, or else to stdout. It holds no
// open file, so it needs no closing.
func Open(opts Options, stdout io.Writer) (*Log, error) {
	out := stdout
	if opts.File != "" {
		out = appender(opts.File)
		if _, err := out.Write(nil); err != nil {
			return nil, fmt.Errorf("cannot open the log file: %w", err)
		}
	}
	if opts.Format != JSON {
		out = newText(out)
	}
	l := &Log{gate: new(gate)}
	l.SetLevel(opts.Level)
	l.Logger = zerolog.New(zerolog.SyncWriter(out)).Sample(l.gate).Hook(zerolog.HookFunc(stamp))
	return l, nil
}

// SetLevel takes effect on every logger derived from l.
func (l *Log) SetLevel(level Level) { l.gate.threshold.Store(int32(level.threshold())) }

// gate filters by level. zerolog copies a logger's own level into each child,
// but shares its sampler.
type gate struct{ threshold atomic.Int32 }

func (g *gate) Sample(level zerolog.Level) bool { return int32(level) >= g.threshold.Load() }

// stamp adds the time in milliseconds, the scale on which failovers happen.
// zerolog's own timestamp takes its format from a global.
func stamp(e *zerolog.Event, _ zerolog.Level, _ string) {
	e.Str(zerolog.TimestampFieldName, time.Now().Format("2006-01-02T15:04:05.000Z07:00"))
}

// appender opens its file for each entry, as Redis does, so logrotate needs no
// signal and no copytruncate.
type appender string

func (a appender) Write(entry []byte) (int, error) {
	f, err := os.OpenFile(string(a), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return 0, err
	}
	n, err := f.Write(entry)
	return n, errors.Join(err, f.Close())
}
