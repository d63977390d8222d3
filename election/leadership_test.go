package election

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/hashicorp/raft"
)

// ballotsOf watches a member's Raft for the elections that others start.
func ballotsOf(s *sentinel) (prompt func() bool) {
	seen := make(chan raft.Observation, 1)
	s.cluster.Load().raft.RegisterObserver(raft.NewObserver(seen, false, func(o *raft.Observation) bool {
		req, ok := o.Data.(raft.RequestVoteRequest)
		return ok && req.LeadershipTransfer
	}))
	return func() bool { return len(seen) > 0 }
}

func TestADeadLeaderIsReplacedWithoutATimeout(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	// On a stalled machine the timeout can come first, so this may take a few.
	w.eventually("an election that no timeout began", func() bool {
		all = w.settled(all...)
		first, second := ballotsOf(all[1]), ballotsOf(all[2])
		all[0].kill()
		w.led(all[1:]...)
		all[0].start()
		return first() || second()
	})
}

func TestASilentLeaderIsReplacedAndKnowsIt(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	w.eventually("Verify on the leader", func() bool {
		all = w.settled(all...)
		return all[0].Verify(t.Context()) == nil
	})
	if err := all[1].Verify(t.Context()); !errors.Is(err, ErrNotLeader) {
		t.Errorf("Verify on a follower: %v", err)
	}
	w.putOn(1, all[0])
	if err := all[0].Verify(t.Context()); !errors.Is(err, ErrNotLeader) {
		t.Errorf("Verify without a majority: %v", err)
	}
	r := w.led(all[1:]...)[0].put("cache", 1)
	w.putOn(0, all[0])
	w.allHave(r, w.settled(all...)...)
}

func TestACandidateForgetsALeaderThatIsGone(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	w.putOn(1, all[1])
	c, leader := all[1].cluster.Load(), []byte(all[0].ID())
	// It is urged to campaign, and hears of the winner of that same term.
	w.eventually("a candidate that has a leader", func() bool {
		urged, heard := make(chan raft.RPCResponse, 1), make(chan raft.RPCResponse, 1)
		c.trans.hand(t.Context(), raft.RPC{Command: c.trans.timeoutNowRequest(), RespChan: urged})
		<-urged
		header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: leader, Addr: leader}
		c.trans.hand(t.Context(), raft.RPC{Command: &raft.AppendEntriesRequest{RPCHeader: header, Term: c.raft.CurrentTerm()}, RespChan: heard})
		<-heard
		return c.raft.State() == raft.Candidate && c.leader() != ""
	})
	w.eventually("it to forget the leader", func() bool { return c.leader() == "" })
}

func TestTransfer(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	for range 3 {
		w.eventually("a transfer", func() bool {
			all = w.settled(all...)
			return all[0].TransferTo(t.Context(), all[2].ID()) == nil
		})
		w.eventually("the signal", func() bool { return len(all[2].StatusChanged()) > 0 })
	}
	all = w.settled(all...)
	if err := all[1].TransferTo(t.Context(), all[2].ID()); !errors.Is(err, ErrNotLeader) {
		t.Errorf("transfer by a follower: %v", err)
	}
	all[2].kill()
	for range 3 {
		if all[0].TransferTo(t.Context(), all[2].ID()) == nil {
			t.Error("leadership went to a dead member")
		}
	}
	all[0].put("cache", 1)
}

func TestCloseHandsOver(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	w.eventually("a leader by the time Close returns", func() bool {
		all = w.settled(all...)
		led := false
		all[0].end(func() error {
			c := all[0].cluster.Load()
			all[0].leaving.Store(true)
			c.handOver()
			led = c.leader() != "" && c.leader() != c.self
			return all[0].Close()
		})
		all[0].start()
		return led
	})
}

func TestLeaderAndHeirStopTogether(t *testing.T) {
	w := newWorld(t, 3)
	all := w.formed(5)
	for round := range uint64(4) {
		all = w.settled(all...)
		var wg sync.WaitGroup
		wg.Go(func() { _ = all[0].TransferTo(t.Context(), all[1].ID()) }) // any outcome will do
		wg.Go(all[0].stop)
		wg.Go([]func(){all[1].stop, all[1].kill}[round%2])
		wg.Wait()
		w.allHave(all[2].put("cache", round), all[2:]...)
		all[0].start()
		all[1].start()
	}
}

// Raft backs off for each failure that it is told of. It must be told of none.
func TestAFollowerThatWasAwayIsNotBackedOffFrom(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	c, away := all[0].cluster.Load(), all[2]
	away.kill()
	id := raft.ServerID(away.ID())
	req := &raft.AppendEntriesRequest{RPCHeader: c.trans.timeoutNowRequest().RPCHeader, Term: c.raft.CurrentTerm(), PrevLogEntry: 1, PrevLogTerm: 1}
	sent := make(chan error, 1)
	go func() {
		sent <- c.trans.AppendEntries(id, raft.ServerAddress(id), req, new(raft.AppendEntriesResponse))
	}()
	all[0].put("cache", 1)
	away.move()
	away.start()
	if err := <-sent; err != nil && c.leads(req.Term) {
		t.Errorf("Raft was told: %v", err)
	}
	all[1].kill()
	w.allHave(all[0].put("cache", 2), away)
}

func TestReportsReachEveryPeer(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	// Together these take more than one frame.
	const bulky = 3
	for i := range bulky {
		if err := all[2].Post(strconv.Itoa(i), make([]byte, MaxItemSize/2)); err != nil {
			t.Fatal(err)
		}
	}
	hears := func(want string, ok bool, hearers ...*sentinel) {
		t.Helper()
		w.eventually("the report "+want, func() bool {
			w.mu.Lock()
			defer w.mu.Unlock()
			return !slices.ContainsFunc(hearers, func(s *sentinel) bool {
				got, has := s.reports[all[2].ID()]
				return string(got.Items["k"]) != want || len(got.Items) < bulky && ok || has != ok
			})
		})
	}
	for _, report := range [][]byte{[]byte("down\x00\xff"), nil, []byte("up")} {
		if err := all[2].Post("k", report); err != nil {
			t.Fatal(err)
		}
		hears(string(report), true, all[:2]...)
	}
	if all[2].Post("k", make([]byte, MaxItemSize)) == nil {
		t.Error("an oversized report was taken")
	}
	all[1].kill()
	hears("up", true, all[1].start())
	all[2].kill()
	hears("", false, all[:2]...)
}
