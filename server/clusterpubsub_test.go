package server_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
)

func (n *node) subscriber(channel string) *client {
	n.t.Helper()
	c := n.dial()
	c.want("SUBSCRIBE "+channel, "[subscribe "+channel+" 1]")
	return c
}

func TestPublishReachesEveryNodeOnceAndInOrder(t *testing.T) {
	const each = 300
	s := newShards(t)
	var subscribers []*client
	for _, n := range s.all() {
		subscribers = append(subscribers, n.subscriber("news"))
	}
	for p, n := range s.all() {
		var lines []string
		for i := 0; i < each; i += 3 {
			lines = append(lines, fmt.Sprintf("PUBLISH news %d:%d", p, i), "MULTI", fmt.Sprintf("PUBLISH news %d:%d", p, i+1), "EXEC",
				fmt.Sprintf("EVAL redis.call('publish','news',ARGV[1]) 0 %d:%d", p, i+2))
		}
		n.dial().send(lines...)
	}
	for _, c := range subscribers {
		next := map[string]int{}
		for range each * len(subscribers) {
			publisher, number, _ := strings.Cut(c.value().Elems[2].Text, ":")
			if number != strconv.Itoa(next[publisher]) {
				t.Fatalf("got message %s of publisher %s, want %d", number, publisher, next[publisher])
			}
			next[publisher]++
		}
	}
	s.a.replica.awaitLevel(s.a.master)
	s.b.replica.awaitLevel(s.b.master)
	for i, n := range s.all() {
		n.awaitField("cluster_messages_relayed", strconv.Itoa(3*each))
		n.wantField("cluster_messages_dropped", "0")
		subscribers[i].want("PING", "[pong ]")
	}
}

func TestHellosStayInTheirShard(t *testing.T) {
	s := newShards(t)
	near, far := s.a.replica.subscriber(group.HelloChannel), s.b.master.subscriber(group.HelloChannel)
	far.want("SUBSCRIBE after", "[subscribe after 2]")
	s.a.master.dial().send("PUBLISH "+group.HelloChannel+" hello", "PUBLISH after x")
	near.expect("[message " + group.HelloChannel + " hello]")
	far.expect("[message after x]")
}

func TestRelayedMessageWaitsForTheWriteBeforeIt(t *testing.T) {
	s := newShards(t)
	far, writer := s.b.master.subscriber("news"), s.a.master.dial()
	s.a.link.hold()
	writer.send("SET "+stays+" 1", "PUBLISH news written")
	far.expectSilence()
	s.a.link.resume()
	far.expect("[message news written]")

	s.a.link.hold()
	writer.send("SET "+stays+" 2", "PUBLISH news lost")
	s.a.master.awaitField("clients_with_held_replies", "1")
	s.a.enter(group.Fencing, s.a.replica)
	s.a.choose(s.a.replica)
	s.a.tell(s.a.master)
	s.a.master.wantField("cluster_messages_dropped", "3")
	s.a.master.want("PUBLISH news later", "0")
	far.expect("[message news later]")
}

func TestRelayOutlastsItsPeers(t *testing.T) {
	s := newShards(t)
	from, flaky, steady := s.a.master, s.b.replica, s.b.master.subscriber("news")
	publish := func(text string) {
		t.Helper()
		from.want("PUBLISH news "+text, "0")
		steady.expect("[message news " + text + "]")
	}
	publish("first")
	from.awaitField("cluster_messages_relayed", "3")
	flaky.stop()
	publish("missed")
	from.awaitField("cluster_messages_dropped", "1")
	flaky.restart()
	back := flaky.subscriber("news")
	publish("again")
	back.expect("[message news again]")
}

func TestRelayLogsIn(t *testing.T) {
	s := newShards(t)
	from, to := s.a.master, s.b.master
	to.want("ACL SETUSER node on >secret +picket|relay", "OK")
	far := to.subscriber("news")
	from.want("CONFIG SET masteruser node masterauth mistaken", "OK")
	from.want("PUBLISH news refused", "0")
	from.awaitField("cluster_messages_dropped", "3")
	if log := from.log(); !strings.Contains(log, "refused masteruser") || strings.Contains(log, "mistaken") {
		t.Errorf("the log should name the cause, and not the password:\n%s", log)
	}
	from.want("CONFIG SET masterauth secret", "OK")
	from.want("PUBLISH news taken", "0")
	far.expect("[message news taken]")
	to.want("PICKET RELAY other news x", "-ERR this node belongs to another cluster")
}

func TestShardChannelsFollowTheirSlots(t *testing.T) {
	s := newShards(t)
	a := s.a
	listeners := []*client{a.master.dial(), a.replica.dial()}
	for _, c := range listeners {
		c.send("SSUBSCRIBE "+ofB, "SSUBSCRIBE "+goes+" "+stays, "SSUBSCRIBE "+goes)
		c.expect(redirection("MOVED", ofB, s.b.master), "-CROSSSLOT...", "[ssubscribe {b} 1]")
	}
	both := a.replica.dial()
	both.send("HELLO 3", "SSUBSCRIBE "+goes, "SSUBSCRIBE "+stays)
	both.expect("[server...", ">[ssubscribe {b} 1]", ">[ssubscribe {c} 2]")
	a.replica.want("SPUBLISH "+goes+" x", redirection("MOVED", goes, a.master))
	a.master.want("SPUBLISH "+goes+" x", "1")
	both.expect(">[smessage {b} x]")
	s.move()
	for _, c := range slices.Backward(listeners) {
		c.expect("[smessage {b} x]", "[sunsubscribe {b} 0]")
		c.want("PING", "PONG")
	}
	a.master.want("SPUBLISH "+stays+" y", "0")
	both.expect(">[sunsubscribe {b} 1]", ">[smessage {c} y]")
}
