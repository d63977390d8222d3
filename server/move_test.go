package server_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

// fillTypes writes a small and a large key of each type, and returns their names.
func (n *node) fillTypes(tag string) (keys []string) {
	const large, far = 3000, "99999999999999"
	c := n.dial()
	defer c.Close()
	for _, count := range []int{3, large} {
		for kind, write := range map[string]string{
			"list": "RPUSH k m", "set": "SADD k m", "zset": "ZADD k i.25 m", "hash": "HSET k f m", "stream": "XADD k i-1 n i f m",
			"string": "APPEND k m", "hll": "PFADD k m", "bloom": "BF.ADD k m",
		} {
			key := fmt.Sprint(tag, kind, count)
			var lines []string
			for i := range count {
				n := strconv.Itoa(i)
				words := strings.NewReplacer(" k ", " "+key+" ", " i", " "+n, " f ", " f"+n+" ", " m", " "+n+strings.Repeat("m", 100))
				lines = append(lines, words.Replace(strings.ReplaceAll(write, " ", "  ")))
			}
			lines, keys = append(lines, "PEXPIREAT "+key+" "+far), append(keys, key)
			c.succeed(lines...)
		}
		hash, stream := fmt.Sprint(tag, "hash", count), fmt.Sprint(tag, "stream", count)
		c.succeed("HPEXPIREAT "+hash+" 9999999999999 FIELDS 1 f1", "XGROUP CREATE "+stream+" g 0", "XREADGROUP GROUP g ann COUNT 2 STREAMS "+stream+" >",
			"XDEL "+stream+" 1-1", "XSETID "+stream+" 77777-7")
	}
	return keys
}

func (c *client) succeed(lines ...string) {
	c.t.Helper()
	c.send(lines...)
	for _, line := range lines {
		if v := c.value(); v.Kind == resp.KindError {
			c.t.Fatalf("%.80s: %s", line, v.Text)
		}
	}
}

func TestMoveCarriesEveryType(t *testing.T) {
	s := newShards(t, "--notify-keyspace-events", "KEA")
	keys := s.a.master.fillTypes(goes)
	s.a.master.fill(stays, 100, 1)
	details := func(n *node) (all []string) {
		c := n.dial()
		c.want("READONLY", "OK")
		for _, size := range []string{"3", "3000"} {
			_, groups, _ := strings.Cut(c.do("XINFO", "STREAM", goes+"stream"+size, "FULL", "COUNT", "5"), "last-generated-id")
			all = append(all, groups, c.do("HPEXPIRETIME", goes+"hash"+size, "FIELDS", "2", "f0", "f1"))
		}
		return append(all, n.fingerprints(keys...)...)
	}
	want := details(s.a.master)
	listeners := []*client{s.a.master.dial(), s.b.master.dial()}
	for _, c := range listeners {
		c.want("PSUBSCRIBE __key*", "[psubscribe __key* 1]")
	}
	s.move()
	for _, n := range []*node{s.b.master, s.b.replica} {
		if got := details(n); !slices.Equal(got, want) {
			t.Errorf("%s has\n%q, want\n%q", n.addr, got, want)
		}
		n.want("DBSIZE", strconv.Itoa(len(keys)))
	}
	for _, n := range []*node{s.a.master, s.a.replica} {
		if got := n.info().Keys; got != 100 {
			t.Errorf("%s has %d keys left, want 100", n.addr, got)
		}
	}
	for _, c := range listeners {
		c.expectSilence()
	}
}

// Writers follow redirections while the slots move, and each checks that what it
// reads back is the effect of all its writes, once each.
func TestMoveKeepsUpWithWrites(t *testing.T) {
	s := newShards(t)
	s.a.master.fill(goes+"filler", 5000, 200)
	var writers sync.WaitGroup
	stop, begun := make(chan struct{}), make(chan struct{}, 4)
	for w := range cap(begun) {
		c, next := s.a.master.dial(), s.b.master.dial()
		writers.Go(func() {
			counter, list, sum := fmt.Sprint(goes, "n", w), fmt.Sprint(goes, "l", w), fmt.Sprint(goes, "copy", w)
			for n, after := 1, 0; after < 20; {
				c.send("MULTI", "INCR "+counter, "RPUSH "+list+" x", "COPY "+counter+" "+sum+" REPLACE", "GET "+sum, "EXEC")
				var reply string
				for range 6 {
					reply = show(c.value())
				}
				if reply != fmt.Sprintf("[%d %d 1 %d]", n, n, n) {
					if c == next || !strings.HasPrefix(reply, "-MOVED") && !strings.HasPrefix(reply, "-EXECABORT") {
						t.Errorf("write %d got %s", n, reply)
						return
					}
					c = next
					continue
				}
				if n++; n == 10 {
					begun <- struct{}{}
				}
				select {
				case <-stop:
					after++
				default:
				}
			}
		})
	}
	defer writers.Wait()
	defer close(stop)
	for range cap(begun) {
		<-begun
	}
	s.move()
	s.b.master.want("DBSIZE", "5012")
}

func TestSlotsAreHeldFromReadyUntilTheMapDecides(t *testing.T) {
	s := newShards(t)
	s.a.master.want("MSET "+goes+"1 x "+goes+"2 y", "OK")
	blocked, watcher := s.a.master.dial(), s.a.master.dial()
	blocked.send("BLPOP " + goes + "list 0")
	watcher.want("WATCH "+goes+"1", "OK")
	s.a.master.awaitField("blocked_clients", "1")
	s.begin(s.all()...)
	s.a.master.awaitMove(group.MoveReady)
	s.b.replica.wantField("db0", "keys=2,expires=0,avg_ttl=0")

	s.a.master.want("SET "+stays+" 1", "OK")
	s.b.master.want("DBSIZE", "0")
	s.b.master.want("SCAN 0", "[0 []]")
	s.b.master.want("RANDOMKEY", "nil")
	for _, line := range []string{"GET " + goes + "1", "SET " + goes + "1 z", "FLUSHALL"} {
		s.a.master.want(line, "-CLUSTERDOWN The slot is changing hands...")
	}
	s.b.master.want("GET "+goes+"1", redirection("MOVED", goes, s.a.master))
	s.b.master.want("FLUSHALL", "-CLUSTERDOWN The slot is changing hands...")

	// A fence that is lifted again must not make the source forget.
	s.a.enter(group.Fencing, s.a.master)
	s.a.enter(group.Steady, s.a.master)
	s.a.master.want("GET "+goes+"1", "-CLUSTERDOWN...")

	s.decide(shard.Switched, s.all()...)
	blocked.expect(redirection("MOVED", goes, s.b.master))
	s.a.master.want("GET "+goes+"1", redirection("MOVED", goes, s.b.master))
	s.b.master.want("MGET "+goes+"1 "+goes+"2", "[x y]")
	watcher.send("MULTI", "EXEC")
	watcher.expect("OK", "nil")
}

func TestMoveWaitsForTheTargetsSet(t *testing.T) {
	s := newShards(t)
	s.a.master.want("SET "+goes+" 1", "OK")
	s.b.link.hold()
	s.begin(s.all()...)
	eventually(t, "the target has the key", func() bool { return s.b.master.info().Keys == 1 })
	s.a.master.want("INCR "+goes, "2")
	if state := s.a.master.info().Picket.Shard.Moves[0].State; state != group.MoveBusy {
		t.Fatalf("the move is %s while the target's replica lacks its data", state)
	}
	s.b.link.resume()
	s.a.master.awaitMove(group.MoveReady)
	s.decide(shard.Switched, s.all()...)
	c := s.b.replica.dial()
	c.send("READONLY", "GET "+goes)
	c.expect("OK", "2")
}

func TestTargetSavesWhatItGains(t *testing.T) {
	s := newShards(t, "--save", "3600 1")
	s.a.master.want("SET "+goes+" 1", "OK")
	s.move()
	for _, n := range []*node{s.b.master, s.b.replica} {
		n.awaitField("rdb_changes_since_last_save", "0")
	}
}

func TestUndoneMoveLeavesNothingBehind(t *testing.T) {
	s := newShards(t)
	s.a.master.fill(goes, 3000, 10)
	s.b.master.want("SET "+ofB+" 1", "OK")
	s.begin(s.all()...)
	s.a.master.awaitMove(group.MoveReady)
	s.decide(shard.Undone, s.all()...)
	s.a.master.want("DEL "+goes+"7", "1")
	s.b.master.awaitMove(group.MoveClean)
	if got := s.b.replica.info().Keys; got != 1 {
		t.Fatalf("the target's replica has %d keys, want 1", got)
	}
	s.move()
	s.b.master.want("DBSIZE", "3000")
	s.b.master.want("EXISTS "+goes+"7", "0")
}

// The source may still prolong a key's life, so the target must not expire its copy.
func TestTargetLeavesExpiryToTheSource(t *testing.T) {
	s := newShards(t)
	s.b.link.hold()
	s.a.master.want("DEBUG SET-ACTIVE-EXPIRE 0", "OK")
	s.a.master.want("SET "+goes+" 1 PX 1", "OK")
	s.begin(s.all()...)
	eventually(t, "the target has the key", func() bool { return s.b.master.info().Keys == 1 })
	s.b.master.dial().send("SET " + ofB + " 1 PX 1")
	s.b.master.awaitField("expired_keys", "1")
	if got := s.b.master.info().Keys; got != 1 {
		t.Fatalf("the target has %d keys, want 1", got)
	}
	s.b.link.resume()
	s.a.master.awaitMove(group.MoveReady)
	s.decide(shard.Switched, s.all()...)
	s.b.master.awaitField("expired_keys", "2")
}

func TestFailedMoveNamesItsCause(t *testing.T) {
	for cause, spoil := range map[string]func(s *shards){
		"OOM":        func(s *shards) { s.b.master.want("CONFIG SET maxmemory 1", "OK") },
		"NOREPLICAS": func(s *shards) { s.b.master.want("CONFIG SET min-replicas-to-write 2", "OK") },
		"masterauth": func(s *shards) { s.a.master.want("CONFIG SET masterauth secret", "OK") },
	} {
		t.Run(cause, func(t *testing.T) {
			s := newShards(t)
			s.a.master.want("SET "+goes+" 1", "OK")
			spoil(s)
			s.begin(s.all()...)
			if problem := s.a.master.awaitMove(group.MoveFailed).Problem; !strings.Contains(problem, cause) {
				t.Errorf("the problem is %q", problem)
			}
			s.a.master.want("INCR "+goes, "2")
		})
	}
}

func TestFlushEndsAMove(t *testing.T) {
	for _, side := range []string{"source", "target"} {
		t.Run(side, func(t *testing.T) {
			s := newShards(t)
			s.a.master.want("SET "+goes+" 1", "OK")
			s.b.link.hold()
			s.begin(s.all()...)
			eventually(t, "the target has the key", func() bool { return s.b.master.info().Keys == 1 })
			flushed := map[string]*node{"source": s.a.master, "target": s.b.master}[side]
			flushed.dial().send("FLUSHALL")
			eventually(t, "the flush has run", func() bool { return flushed.info().Keys == 0 })
			s.b.link.resume()
			s.a.master.awaitMove(group.MoveFailed)
		})
	}
}

// The replica has missed the switch, and must not serve the slots on being promoted.
func TestPromotedNodeWaitsForItsLayout(t *testing.T) {
	s := newShards(t)
	s.a.master.want("SET "+goes+" 1", "OK")
	s.begin(s.all()...)
	s.a.master.awaitMove(group.MoveReady)
	s.decide(shard.Switched, s.b.master, s.b.replica)
	s.a.enter(group.Fencing, s.a.master, s.a.replica)
	s.a.choose(s.a.replica)
	s.a.tell(s.a.replica, s.a.master)
	s.a.replica.want("INCR "+goes, "-CLUSTERDOWN...")
	s.show(s.all()...)
	s.a.replica.want("INCR "+goes, redirection("MOVED", goes, s.b.master))
	s.a.replica.want("INCR "+stays, "1")
	s.a.replica.awaitMove(group.MoveClean)
	s.b.master.want("INCR "+goes, "2")
}

func TestReplicaAsksTheMasterForAKeyThatMayHaveMoved(t *testing.T) {
	s := newShards(t)
	s.a.master.want("SET "+goes+" 1", "OK")
	c := s.a.replica.dial()
	c.want("READONLY", "OK")
	s.begin(s.all()...)
	s.a.master.awaitMove(group.MoveReady)
	c.want("GET "+goes, "1")
	s.decide(shard.Switched, s.b.master, s.a.master)
	s.a.master.awaitMove(group.MoveClean)
	c.want("GET "+goes, redirection("ASK", goes, s.a.master))
	c.want("GET "+stays, "nil")
}

func TestNodeKeepsItsMap(t *testing.T) {
	s := newShards(t)
	s.a.master.want("SET "+goes+" 1", "OK")
	old := s.layout()
	s.move()
	s.b.replica.restart()
	if reply := s.b.replica.do("PICKET", "LAYOUT", old); !strings.Contains(reply, "which is newer") {
		t.Errorf("an older map got %q", reply)
	}
	if reply := s.b.master.do("PICKET", "LAYOUT", strings.Replace(old, `"id":"map"`, `"id":"other"`, 1)); !strings.Contains(reply, "another cluster") {
		t.Errorf("another cluster's map got %q", reply)
	}
}

func TestRemovedNodeStillRedirects(t *testing.T) {
	s := newShards(t)
	s.m.Shards[0].Slots, s.m.Shards[1].Slots = slot.Span(0, slot.Count-1), slot.Set{}
	s.commit(s.all()...)
	s.b.master.want("PICKET RELEASE", "OK")
	s.b.master.want("GET "+ofB, redirection("MOVED", ofB, s.a.master))
}

// A map that may be stale says to discard keys which the shard has since come to own.
func TestRecoveredMapDiscardsNothing(t *testing.T) {
	s := newShards(t)
	s.a.master.want("SET "+goes+" 1", "OK")
	s.begin(s.all()...)
	s.a.master.awaitMove(group.MoveReady)
	s.m.Recovered = true
	s.decide(shard.Undone, s.b.master)
	s.b.master.want("SET "+ofB+" 1", "OK") // takes several turns
	if got := s.b.master.info().Keys; got != 2 {
		t.Fatalf("the target has %d keys, want 2", got)
	}
}
