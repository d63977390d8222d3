package api

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestAStrangerMayLookButNotChange(t *testing.T) {
	f := newFake()
	s := start(t, f, "")
	local, stranger := dial(t, s.local), dial(t, s.remote)
	local.expect("ping", "+PONG")
	for _, line := range []string{
		"sentinel monitor n ::1 1 1", "sentinel remove m", "sentinel set m quorum 1", "sentinel reset *", "sentinel failover m",
		"sentinel pause m 1", "sentinel resume m", "sentinel forget m ::1 1", "sentinel flushconfig", "sentinel config get *",
		"sentinel debug", "sentinel info-cache m", "sentinel pending-scripts", "shutdown", "client kill type normal", "client list",
		"publish __sentinel__:hello x",
	} {
		stranger.expect(line, "-DENIED")
	}
	for _, line := range []string{
		"hello 3", "client setname x", "client tracking on optin", "ping", "info", "role", "sentinel masters", "sentinel replicas m",
		"sentinel sentinels m", "sentinel get-master-addr-by-name m", "sentinel ckquorum m", "subscribe +switch-master",
	} {
		if err := stranger.do(line).Err(); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	if calls := f.called(); calls != "" {
		t.Errorf("the backend got %s", calls)
	}
	local.expect("sentinel failover m", "+OK")
	dial(t, start(t, f, "protected-mode no").remote).expect("sentinel failover m", "+OK")
}

func TestPassword(t *testing.T) {
	s := start(t, newFake(), "requirepass pw")
	c := dial(t, s.remote)
	for _, line := range []string{"ping", "sentinel masters", "subscribe x", "picket peer 1", "hello 3"} {
		c.expect(line, "-NOAUTH")
	}
	c.expect("auth no", "-WRONGPASS")
	c.expect("hello 3 auth default pw", "%[")
	c.expect("sentinel failover m", "+OK")
	c.expect("sentinel get-master-addr-by-name nope", "_")
	dial(t, s.remote).expect("*2\r\n$4\r\nauth\r\n$100000", "-ERR Protocol error")
}

func TestPeerGetsTheConnection(t *testing.T) {
	s := start(t, newFake(), "")
	for address, want := range map[string]string{s.local: "+[1 x] true", s.remote: "+[1 x] false"} {
		peer := dial(t, address)
		peer.expect("ping\r\npicket peer 1 x\r\n+early", "+PONG")
		if got := show(peer.read()) + show(peer.read()); got != want+"+early" {
			t.Errorf("got %s", got)
		}
		admin := dial(t, s.local)
		admin.expect("client kill type normal", ":")
		peer.expect("+alive", "+alive")
	}
}

func TestAPeerGetsInPastMaxclients(t *testing.T) {
	s := start(t, newFake(), "maxclients 1\nrequirepass pw")
	first := dial(t, s.local)
	first.expect("auth pw", "+OK")
	for _, line := range []string{"sentinel masters", ""} {
		c := dial(t, s.local)
		c.expect(line, "-ERR max number of clients reached")
		c.expectEnd()
	}
	// A spare slot is held only briefly, so a stalled test may need another try.
	eventually(t, "a peer is admitted", func() bool {
		peer := dial(t, s.local)
		return show(peer.do("auth pw\r\npicket peer")) == "+OK" && show(peer.read()) == "+[] true"
	})
	first.expect("ping", "+PONG")
}

func TestSubscriptions(t *testing.T) {
	s := start(t, newFake(), "")
	two, three := dial(t, s.local), dial(t, s.local)
	two.expect("unsubscribe", "*[$unsubscribe _ :0]")
	two.expect("subscribe +sdown", "*[$subscribe $+sdown :1]")
	two.expect("ping", "*[$pong $]")
	two.expect("sentinel masters", "-ERR Can't execute 'sentinel|masters'")
	three.expect("hello 3", "%")
	three.expect("psubscribe [-+]sdown", ">[$psubscribe")
	three.expect("sentinel myid", "$me")
	s.Publish("+sdown", "x")
	if got := show(two.read()) + show(three.read()); got != "*[$message $+sdown $x]>[$pmessage $[-+]sdown $+sdown $x]" {
		t.Errorf("got %s", got)
	}
	three.expect("psubscribe "+strings.Repeat("*", maxChannelLen+1), "-ERR a channel or pattern")
	three.expect("subscribe"+strings.Repeat(" x", maxSubscriptions), "-ERR a connection to a sentinel")
	three.expect("client kill type pubsub", ":1")
	two.expectEnd()
	three.expect("quit", "+OK")
	three.expectEnd()
}

func TestASlowSubscriberIsDropped(t *testing.T) {
	s := start(t, newFake(), "")
	slow, quick := dial(t, s.local), dial(t, s.local)
	slow.expect("subscribe c", "*[$subscribe")
	quick.expect("subscribe c", "*[$subscribe")
	// This is more than the sockets' buffers hold.
	payload := strings.Repeat("x", 64<<10)
	for i := range 500 {
		s.Publish("c", fmt.Sprint(i, payload))
		if got := quick.read().Elems[2].Text; got != fmt.Sprint(i, payload) {
			t.Fatalf("message %d is %.10s", i, got)
		}
	}
	if stats := dial(t, s.local).do("info stats").Text; !strings.Contains(stats, "client_output_buffer_limit_disconnections:1\r") {
		t.Errorf("got %s", stats)
	}
	if _, err := io.Copy(io.Discard, slow); err != nil {
		t.Errorf("the slow one is not closed: %v", err)
	}
}

func TestASlowChangeDelaysNobodyElse(t *testing.T) {
	f := newFake()
	f.gate = make(chan struct{})
	s := start(t, f, "")
	waiting, other := dial(t, s.local), dial(t, s.local)
	waiting.send("sentinel failover m\r\nping")
	eventually(t, "the change starts", func() bool { return f.called() != "" })
	other.expect("sentinel get-master-addr-by-name m", "*[$10.0.0.1")
	other.expect("subscribe c", "*[$subscribe")
	s.Publish("c", "x")
	other.read()
	close(f.gate)
	if got := show(waiting.read()) + show(waiting.read()); got != "+OK+PONG" {
		t.Errorf("got %s", got)
	}
}

func TestPipelineKeepsItsOrder(t *testing.T) {
	c := dial(t, start(t, newFake(), "").local)
	const rounds = 2000
	go func() {
		for i := range rounds {
			fmt.Fprintf(c, "ping %d\r\nclient id\r\nsentinel master m\r\n", i)
		}
	}()
	for i := range rounds {
		if got := show(c.read()) + show(c.read()) + pick(c.read(), "name"); got != fmt.Sprintf("$%d:1m", i) {
			t.Fatalf("round %d: %s", i, got)
		}
	}
}

func TestBadRequestsEndTheConnection(t *testing.T) {
	f := newFake()
	s := start(t, f, "")
	for _, request := range []string{"*x", "*1\r\n$999999999", `ping "`} {
		c := dial(t, s.local)
		c.expect(request, "-ERR Protocol error")
		c.expectEnd()
	}
	browser := dial(t, s.local)
	browser.send("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nsentinel failover m")
	browser.expectEnd()
	if calls := f.called(); calls != "" {
		t.Errorf("the backend got %s", calls)
	}
}

func TestIdleTimeoutSparesSubscribers(t *testing.T) {
	s := start(t, newFake(), "timeout 2")
	subscriber := dial(t, s.local)
	subscriber.expect("subscribe c", "*[$subscribe")
	dial(t, s.local).expectEnd()
	subscriber.expect("ping", "*[$pong")
}
