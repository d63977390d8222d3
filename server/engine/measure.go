package engine

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/session"
	"github.com/picket-ha/picket/server/timing"
)

// Reading the clock twice costs a good part of a pipelined GET. So once a
// command of constant cost has been timed and found quick, its next few calls
// are taken to be the same, unless they move a lot of bytes.
const (
	quickCall    = 5 * time.Microsecond
	untimedCalls = 63
	bulkyCall    = 32 << 10
	// EXEC counts as such a command if it runs up to quickQueue of them.
	quickQueue = 8
	// strictSlowLog is the slowlog-log-slower-than below which all are timed.
	strictSlowLog = time.Millisecond
)

// maxErrorCodes bounds errorstats, since scripts can make up codes.
const maxErrorCodes = 128

// commandStats are the counters of one command.
type commandStats struct {
	calls, rejected, failed int64
	total                   time.Duration
	histogram               *timing.Histogram // nil while latency-tracking is off

	// untimed is how many more calls are taken to last as long as last.
	untimed int
	last    time.Duration
	bucket  timing.Bucket
}

func (e *Engine) commandStats(s *spec) *commandStats { return &e.byCommand[s.ID] }

// repeat counts a call like the last.
func (s *commandStats) repeat() {
	s.calls++
	s.total += s.last
	if s.histogram != nil {
		s.histogram.Add(s.bucket)
	}
}

// count counts a call that was timed.
func (e *Engine) count(s *spec, took time.Duration) {
	stats := e.commandStats(s)
	if stats.histogram == nil && e.cfg.Histograms {
		stats.histogram = new(timing.Histogram)
	}
	stats.last, stats.bucket, stats.untimed = took, timing.BucketOf(took), 0
	stats.repeat()
	e.stats.commands++
}

// readClock returns the time since the engine started.
func (e *Engine) readClock() time.Duration {
	e.clock = time.Since(e.started)
	return e.clock
}

func hasConstantCost(s *spec) bool { return s.Flags&command.Fast != 0 || s.Name == "set" }

// measure follows a call that began no earlier than start.
func (e *Engine) measure(c *Client, r *request, start time.Duration) {
	took, s, slowerThan := e.readClock()-start, r.spec, e.cfg.SlowerThan
	e.count(s, took)
	if took < quickCall && (hasConstantCost(s) || s == e.exec) && (slowerThan < 0 || slowerThan >= strictSlowLog) {
		e.commandStats(s).untimed = untimedCalls
		return
	}
	e.late = e.late || took >= time.Millisecond
	e.spike(choose(s.Flags&command.Fast != 0, "fast-command", "command"), took)
	if slowerThan >= 0 && took >= slowerThan && s != e.exec {
		if e.running != nil {
			c = e.running // a script's caller
		}
		entry := timing.SlowEntry{At: e.now, Took: took, Addr: c.session.Addr, Name: c.session.Name}
		e.slowLog.Add(entry, session.Redact(s.FullName, r.args))
		e.slowLog.Keep(e.cfg.SlowLogLen)
	}
}

// spike tells LATENCY of an event, if it took long enough.
func (e *Engine) spike(event string, took time.Duration) {
	if over := e.cfg.SpikeOver; over > 0 && took >= over {
		e.spikes.Add(event, time.Now(), took)
	}
}

// chooseTiming applies the settings of this file.
func (e *Engine) chooseTiming() {
	e.slowLog.Keep(e.cfg.SlowLogLen)
	for i := range e.byCommand {
		stats := &e.byCommand[i]
		if stats.untimed = 0; !e.cfg.Histograms {
			stats.histogram = nil
		}
	}
}

// countError counts an error reply, which is given without its dash.
func (s *stats) countError(reply []byte) {
	const longestCode = 32
	s.errors++
	code := []byte("ERR")
	if end := bytes.IndexAny(reply[:min(len(reply), longestCode)], " \r"); end > 0 && reply[end] == ' ' {
		code = reply[:end]
	}
	if s.byError == nil {
		s.byError = map[string]int64{}
	}
	if len(s.byError) < maxErrorCodes || s.byError[string(code)] > 0 {
		s.byError[string(code)]++
	}
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func (e *Engine) infoCommandStats(t *infoText) {
	for _, s := range e.table.All() {
		if n := e.commandStats(s); n.calls+n.rejected+n.failed > 0 {
			t.text("cmdstat_"+s.FullName, fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
				n.calls, n.total.Microseconds(), micros(n.total)/float64(max(n.calls, 1)), n.rejected, n.failed))
		}
	}
}

var infoSeparators = strings.NewReplacer("#", "_", ":", "_")

func (e *Engine) infoErrorStats(t *infoText) {
	for _, code := range slices.Sorted(maps.Keys(e.stats.byError)) {
		t.text("errorstat_"+infoSeparators.Replace(code), "count="+strconv.FormatInt(e.stats.byError[code], 10))
	}
}

func (e *Engine) infoLatencyStats(t *infoText) {
	for _, s := range e.table.All() {
		h := e.commandStats(s).histogram
		if h == nil || len(e.cfg.Percentiles) == 0 {
			continue
		}
		var fields []string
		for _, p := range e.cfg.Percentiles {
			fields = append(fields, fmt.Sprintf("p%s=%.3f", strconv.FormatFloat(p, 'f', -1, 64), micros(h.Percentile(p))))
		}
		t.text("latency_percentiles_usec_"+s.FullName, strings.Join(fields, ","))
	}
}
