package api

import "testing"

func TestUsers(t *testing.T) {
	s := start(t, newFake(), `requirepass pw
		user reader on >r -@all +auth +ping +sentinel|myid
		user tame on >t +@all -@dangerous
		user peer on >p +picket|peer
		rename-command SHUTDOWN ""`)
	for _, login := range []string{"auth reader r", "auth tame t"} {
		c := dial(t, s.remote)
		c.expect(login, "+OK")
		c.expect("sentinel flushconfig", "-NOPERM")
		c.expect("picket peer", "-NOPERM")
		c.expect("subscribe +sdown", "-NOPERM")
	}
	reader, peer, admin := dial(t, s.remote), dial(t, s.remote), dial(t, s.remote)
	reader.expect("auth reader r", "+OK")
	reader.expect("sentinel myid", "$me")
	peer.expect("auth peer p", "+OK")
	peer.expect("picket peer", "+[] true")

	admin.expect("auth pw", "+OK")
	admin.expect("shutdown", "-ERR unknown command")
	admin.expect("acl deluser reader", ":1")
	reader.expectEnd()
	peer.expect("+alive", "+alive")
	admin.expect("acl setuser peer -picket", "+OK")
	peer.expectEnd()

	admin.expect("acl setuser peer +picket|peer", "+OK")
	peer = dial(t, s.remote)
	peer.expect("auth peer p", "+OK")
	peer.expect("picket peer", "+[] true")
	admin.expect("acl setuser peer off", "+OK")
	peer.expectEnd()
}

func TestOnlyAPasswordEndsBeingAStranger(t *testing.T) {
	s := start(t, newFake(), "user free on nopass +@all\nuser ops on >pw +@all")
	early, c := dial(t, s.remote), dial(t, s.remote)
	early.expect("ping", "+PONG")
	c.expect("auth free x", "+OK")
	c.expect("sentinel flushconfig", "-DENIED")
	c.expect("auth ops pw", "+OK")
	c.expect("acl setuser default >later", "+OK")
	early.expect("sentinel flushconfig", "-DENIED")
	early.expect("auth later", "+OK")
	early.expect("sentinel flushconfig", "+OK")
}
