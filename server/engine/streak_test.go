package engine

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/resp"
)

func TestLargeValueIsSentAsItWasRead(t *testing.T) {
	e, old, next := newEngine(t), strings.Repeat("a", 5000), strings.Repeat("b", 5000)
	conn := &narrowConn{remote: netip.MustParseAddrPort("127.0.0.1:2"), room: 1 << 20}
	e.Accept(conn).Received(fmt.Appendf(nil, "SET k %s\r\nGET k\r\nGET none\r\nGET k\r\nSET k %s\r\nGET k\r\n", old, next))
	e.EndTurn()
	want := fmt.Sprintf("+OK\r\n$5000\r\n%s\r\n$-1\r\n$5000\r\n%[1]s\r\n+OK\r\n$5000\r\n%s\r\n", old, next)
	if string(conn.written) != want || conn.calls != 2 {
		t.Errorf("%d gathered writes sent %q", conn.calls, conn.written)
	}
}

func TestPipelinedMessagesKeepTheirOrder(t *testing.T) {
	e := newEngine(t)
	subscriber, heard := connect(e, "127.0.0.1:1")
	publisher, _ := connect(e, "127.0.0.1:2")
	subscriber.Received([]byte("SUBSCRIBE c\r\n"))
	e.EndTurn()
	heard.written = nil
	var requests, want []byte
	for i := range 3 * maxPublished / 100 {
		text := fmt.Sprintf("%0100d", i)
		requests, want = resp.AppendCommand(requests, "PUBLISH", "c", text), resp.AppendCommand(want, "message", "c", text)
		if i%200 == 0 {
			requests = append(requests, "PING\r\n"...)
		}
	}
	publisher.Received(requests)
	subscriber.Received([]byte("PING\r\n"))
	e.EndTurn()
	if want = resp.AppendCommand(want, "pong", ""); string(heard.written) != string(want) {
		t.Errorf("heard %d bytes that differ from the %d published", len(heard.written), len(want))
	}
}
