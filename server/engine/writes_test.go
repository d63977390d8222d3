package engine

import (
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/resp"
)

func sendLines(c *Client, lines ...string) {
	var input []byte
	for _, line := range lines {
		input = resp.AppendCommand(input, strings.Fields(line)...)
	}
	c.Received(input)
	c.e.EndTurn()
}

func TestStreamThatOnlyCountsEndsWhereAKeptOneDoes(t *testing.T) {
	counted, kept := newEngine(t), newEngine(t)
	kept.stream.Retain()
	a, _ := connect(counted, "127.0.0.1:1")
	b, _ := connect(kept, "127.0.0.1:1")
	for _, lines := range [][]string{
		{"SET a 1"},
		{"SET a 1 EX 100"},
		{"SELECT 3", "INCRBYFLOAT f 0.5"},
		{"MULTI", "INCR n", "EXEC"},
		{"MULTI", "SELECT 4", "SETEX a 100 v", "EXEC"},
		{"MULTI", "INCR n", "SELECT 0", "EXPIRE a 100", "DEL a", "EXEC"},
	} {
		before := kept.stream.End()
		sendLines(a, lines...)
		sendLines(b, lines...)
		if got, want := counted.stream.End(), kept.stream.End(); got != want || want == before || !counted.stream.OnlyCounts() {
			t.Fatalf("%q: the offset went from %d to %d, want %d", lines, before, got, want)
		}
	}
}

func TestTransactionThatMayBeSlowIsAlwaysTimed(t *testing.T) {
	e := newEngine(t)
	c, _ := connect(e, "127.0.0.1:1")
	stats := e.commandStats(e.exec)
	stats.untimed = untimedCalls
	if sendLines(c, "MULTI", "INCR n", "EXEC"); stats.untimed != untimedCalls-1 || stats.total != 0 {
		t.Fatalf("a quick one was timed: %+v", stats)
	}
	if sendLines(c, "MULTI", "KEYS *", "EXEC"); stats.calls != 2 || stats.total == 0 {
		t.Fatalf("one with KEYS was not timed: %+v", stats)
	}
}
