package engine

import (
	"bytes"
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

// narrowConn takes only so many bytes of a gathered write.
type narrowConn struct {
	memoryConn
	room, calls int
}

func (c *narrowConn) WriteAll(parts [][]byte) (int, error) {
	all := bytes.Join(parts, nil)
	c.calls++
	return c.Write(all[:min(len(all), c.room)])
}

func TestLargeValuesSurviveAnyShortWrite(t *testing.T) {
	e, value := newEngine(t), strings.Repeat("0123456789", 7000)
	writer, _ := connect(e, "127.0.0.1:1")
	writer.Received(fmt.Appendf(nil, "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$70000\r\n%s\r\n", value))
	const pong = "+PONG\r\n"
	reply := "$70000\r\n" + value + "\r\n"
	first := len(pong + reply)
	for _, room := range []int{0, 3, len(pong), 15, 16, 5000, first - 2, first - 1, first, first + 9, 2*first - 20, 3 * first} {
		conn := &narrowConn{remote: netip.MustParseAddrPort("127.0.0.1:2"), room: room}
		c := e.Accept(conn)
		c.Received([]byte("PING\r\nGET k\r\nGET k\r\nCLIENT REPLY SKIP\r\nGET k\r\nMULTI\r\nGET k\r\nEXEC\r\n"))
		for range 3 {
			c.Writable()
			e.EndTurn()
		}
		if want := pong + reply + reply + "+OK\r\n+QUEUED\r\n*1\r\n" + reply; string(conn.written) != want || conn.calls == 0 || len(c.out.Buf) > 0 {
			t.Errorf("with room for %d, %d calls sent %d bytes of %d", room, conn.calls, len(conn.written), len(want))
		}
	}
}
