package engine

import "testing"

func TestPipelineIsAnsweredBeforeTheTurnEnds(t *testing.T) {
	e := newEngine(t)
	c, conn := connect(e, "127.0.0.1:1")
	expect := func(requests, early, all string) {
		t.Helper()
		conn.written = nil
		c.Received([]byte(requests))
		got := string(conn.written)
		if e.EndTurn(); got != early || string(conn.written) != all {
			t.Errorf("%q got %q at once and %q in all, want %q and %q", requests, got, conn.written, early, all)
		}
	}
	const writes, reads = "SET a 1\r\nSET b 2\r\n", "EXISTS a\r\nEXISTS b\r\n"
	expect(writes, "+OK\r\n+OK\r\n", "+OK\r\n+OK\r\n")

	replica, _ := connect(e, "127.0.0.1:2")
	replica.Received([]byte("PSYNC ? -1\r\n"))
	expect(reads, ":1\r\n:1\r\n", ":1\r\n:1\r\n")
	expect(writes, "", "+OK\r\n+OK\r\n")
}
