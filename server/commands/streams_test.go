package commands

import (
	"bytes"
	"strings"
	"testing"
)

// replicates runs lines of the form "request | what is replicated".
func (r *rig) replicates(t *testing.T, script string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		request, want, _ := strings.Cut(line, "|")
		r.run(t, bytes.Fields([]byte(request)))
		if got := strings.TrimSpace(string(r.stream)); got != strings.TrimSpace(want) || r.Out.Buf[0] == '-' {
			t.Errorf("%s: replied %q\n got %s\nwant %s", request, r.Out.Buf, got, want)
		}
	}
}

func TestStreamWritesReplicateByOutcome(t *testing.T) {
	r := newRig()
	r.Limits.StreamNodeEntries = 2
	r.replicates(t, `
		xadd s * f v                        | xadd s 1000-0 f v
		xadd s nomkstream 1000-* f v        | xadd s nomkstream 1000-1 f v
		xadd s maxlen ~ 1 limit 9 2000 f v  | xadd s MAXLEN = 1 2000-0 f v
		xadd s minid ~ 9999 limit 1 * f v   | xadd s MINID = 2000-0 2000-1 f v
		xtrim s maxlen ~ 1                  |
		xgroup create s g 0                 | xgroup create s g 0
		xreadgroup group g a count 1 noack streams s > | XGROUP CREATECONSUMER s g a XGROUP SETID s g 2000-0 XGROUP SETID s g 2000-0 ENTRIESREAD 3
		xreadgroup group g a streams s >    | XCLAIM s g a 0 2000-1 TIME 1000 RETRYCOUNT 1 FORCE JUSTID LASTID 2000-1 XGROUP SETID s g 2000-1 ENTRIESREAD 4
		xreadgroup group g a streams s >    |
		xreadgroup group g a streams s 0    | XCLAIM s g a 0 2000-1 TIME 1000 RETRYCOUNT 2 FORCE JUSTID LASTID 2000-1
		xclaim s g a 0 2000-1 idle 300      | XCLAIM s g a 0 2000-1 TIME 700 RETRYCOUNT 3 FORCE JUSTID LASTID 2000-1
		xautoclaim s g a 301 -              |
		xtrim s minid ~ 9999                | xtrim s MAXLEN = 0
		xautoclaim s g a 301 -              | XACK s g 2000-1
		xack s g 2000-1                     |`)
}

func TestLagIsUnknownAcrossADeletedEntry(t *testing.T) {
	r := newRig()
	for _, step := range []struct{ request, read, lag string }{
		{"xgroup create s g 0 mkstream", "$-1", ":0"},
		{"xadd s 1 f v", "$-1", ":1"}, {"xadd s 2 f v", "$-1", ":2"}, {"xadd s 3 f v", "$-1", ":3"}, {"xadd s 4 f v", "$-1", ":4"},
		{"xreadgroup group g a count 1 streams s >", ":1", ":3"},
		{"xdel s 3", ":1", "$-1"},
		{"xreadgroup group g a count 1 streams s >", "$-1", "$-1"},
		{"xreadgroup group g a streams s >", ":4", ":0"},
		{"xadd s 5 f v", ":4", ":1"},
	} {
		r.run(t, bytes.Fields([]byte(step.request)))
		r.run(t, bytes.Fields([]byte("xinfo groups s")))
		if got := strings.Join(strings.Fields(string(r.Out.Buf)), " "); !strings.HasSuffix(got, "entries-read "+step.read+" $3 lag "+step.lag) {
			t.Errorf("after %s: %s", step.request, got)
		}
	}
}
