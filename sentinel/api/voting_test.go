package api

import (
	"testing"

	"github.com/picket-ha/picket/internal/group"
)

func TestWhoMayAskForAVote(t *testing.T) {
	f := newFake()
	s := start(t, f, "")
	ask := func(address, epoch, id, wantLeader string) {
		t.Helper()
		if got := dial(t, address).do("sentinel is-master-down-by-addr " + addr(1).Host + " 1 " + epoch + " " + id).Elems[1].Text; got != wantLeader {
			t.Errorf("%s in epoch %s got a vote for %s, want %s", id, epoch, got, wantLeader)
		}
	}
	f.edit(func(v *View) { v.Record.Stock = []group.StockSentinel{{Addr: addr(11)}} })
	ask(s.local, "7", "abc", "abc")
	ask(s.local, "7", "*", "*")
	ask(s.local, "-1", "abc", "*")
	ask(s.local, "9223372036854775807", "abc", "*")
	ask(s.remote, "7", "abc", "*")
	f.edit(func(v *View) { v.Peers[0].Stock, v.Peers[0].Addr = true, group.Addr{Host: "192.0.2.1", Port: 1} })
	ask(s.remote, "7", "abc", "abc")
}
