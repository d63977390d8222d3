package server_test

import "testing"

func TestBlockedStreamReaders(t *testing.T) {
	n := start(t)
	c, tail, first, second := n.dial(), n.dial(), n.dial(), n.dial()
	c.send("XADD s 1 f old", "XGROUP CREATE s g $")
	c.expect("1-0", "OK")
	tail.send("XREAD BLOCK 0 STREAMS none s $ $")
	first.send("XREADGROUP GROUP g ann BLOCK 0 STREAMS s >")
	n.awaitField("blocked_clients", "2")
	second.send("XREADGROUP GROUP g bob BLOCK 0 STREAMS s >")
	n.awaitField("blocked_clients", "3")
	c.want("XADD s 2 f new", "2-0")
	tail.expect("[[s [[2-0 [f new]]]]]")
	first.expect("[[s [[2-0 [f new]]]]]")
	c.want("XGROUP SETID s g 1", "OK")
	second.expect("[[s [[2-0 [f new]]]]]")
	second.send("XREADGROUP GROUP g bob BLOCK 0 STREAMS s >")
	n.awaitField("blocked_clients", "1")
	c.want("XGROUP DESTROY s g", "1")
	second.expect("-NOGROUP ...")
	c.want("XREAD BLOCK 1 STREAMS s $", "nil")
}

func TestDeliveryWaitsUntilReplicasHaveIt(t *testing.T) {
	g := newSyncGroup(t)
	consumer, producer := g.master.dial(), g.master.dial()
	consumer.want("XGROUP CREATE s g $ MKSTREAM", "OK")
	consumer.send("XREADGROUP GROUP g ann BLOCK 0 STREAMS s >")
	g.master.awaitField("blocked_clients", "1")
	g.replica.awaitLevel(g.master)
	g.link.hold()
	producer.send("XADD s 1 f v")
	g.master.awaitField("blocked_clients", "0")
	consumer.expectSilence()
	g.link.resume()
	consumer.expect("[[s [[1-0 [f v]]]]]")
	g.replica.want("XPENDING s g", "[1 1-0 1-0 [[ann 1]]]")
}
