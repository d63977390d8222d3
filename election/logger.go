package election

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/rs/zerolog"
)

const (
	// repeatAfter is how long a complaint is not repeated.
	repeatAfter   = time.Minute
	maxComplaints = 1024
)

// throttle keeps a lasting fault from flooding the log.
type throttle struct {
	mu   sync.Mutex
	last map[string]time.Time
}

func newThrottle() *throttle { return &throttle{last: map[string]time.Time{}} }

func (t *throttle) allow(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.last[key]) < repeatAfter {
		return false
	}
	if len(t.last) >= maxComplaints {
		clear(t.last)
	}
	t.last[key] = time.Now()
	return true
}

// routineErrors are what Raft calls errors whenever a peer is away or behind.
// The links report a lost peer once, and better.
var routineErrors = []string{
	"failed to heartbeat to",
	"failed to appendEntries to",
	"failed to make requestVote RPC",
	"failed to decode incoming command",
	"failed to flush response",
	"failed to get log",
	"failed to install snapshot",
	"peer has newer term, stopping replication",
}

// raftLogger passes Raft's own faults on as errors, and the rest at debug level.
func raftLogger(log zerolog.Logger) hclog.Logger {
	l := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	l.RegisterSink(&raftSink{log: log, throttle: newThrottle()})
	return l
}

type raftSink struct {
	log      zerolog.Logger
	throttle *throttle
}

// Accept implements hclog.SinkAdapter.
func (s *raftSink) Accept(_ string, level hclog.Level, msg string, args ...any) {
	if level < hclog.Info || (level > hclog.Info && !s.throttle.allow(msg)) {
		return
	}
	as := zerolog.DebugLevel
	if level == hclog.Error && !slices.Contains(routineErrors, msg) {
		as = zerolog.ErrorLevel
	}
	event := s.log.WithLevel(as)
	if !event.Enabled() {
		return
	}
	for ; len(args) >= 2; args = args[2:] {
		value := args[1]
		if f, ok := value.(hclog.Format); ok && len(f) > 0 {
			value = fmt.Sprintf(fmt.Sprint(f[0]), f[1:]...)
		}
		event.Str(fmt.Sprint(args[0]), fmt.Sprint(value))
	}
	event.Msg("raft: " + msg)
}
