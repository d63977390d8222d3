package election

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

func (s *sentinel) wasReset() bool {
	return slices.ContainsFunc(s.feed(), func(c Change) bool { return c.Kind == Reset })
}

func TestSentinelsStartedTogetherFormOneCluster(t *testing.T) {
	for _, size := range []struct{ count, quorum int }{{1, 1}, {3, 1}, {3, 2}, {3, 3}, {5, 3}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			w := newWorld(t, size.quorum)
			all := w.formed(size.count)
			w.allHave(all[len(all)-1].put("cache", 1), all...)
		})
	}
}

func TestFewerThanQuorumFoundNothing(t *testing.T) {
	w := newWorld(t, 3)
	two := w.start(2)
	w.eventually("the two to meet", func() bool { return two[0].book.get(two[1].ID()).fresh() })
	time.Sleep(3 * listenTime)
	for _, s := range two {
		if s.self.Load().Cluster.ID != "" {
			t.Fatalf("%s consented to a cluster", s.name)
		}
	}
	w.settled(append(two, w.start(1)...)...)
}

func TestAddressAndQuorumMayComeLater(t *testing.T) {
	w := newWorld(t, 0)
	w.tweak = func(_ *sentinel, cfg *Config) { cfg.Addr = group.Addr{} }
	all := w.start(3)
	if hello := all[0].Hello("cache"); hello != "" {
		t.Errorf("hello without an address: %q", hello)
	}
	for _, s := range all {
		s.SetAddr(s.addr)
	}
	slices.MaxFunc(all, func(a, b *sentinel) int { return strings.Compare(string(a.ID()), string(b.ID())) }).SetQuorum(2)
	w.settled(all...)
}

func TestPeersReplaceDiscovery(t *testing.T) {
	for _, protected := range []bool{false, true} {
		t.Run(fmt.Sprint("protected=", protected), func(t *testing.T) {
			w := newWorld(t, 0)
			w.protected = protected
			w.mute.Store(!protected) // tokens come through the data nodes only
			all := []*sentinel{w.prepare(), w.prepare(), w.prepare()}
			w.tweak = func(_ *sentinel, cfg *Config) { cfg.Peers = []group.Addr{all[0].addr, all[1].addr, all[2].addr} }
			w.settled(all[0].start(), all[1].start())
			w.settled(all[2].start(), all[0], all[1])
		})
	}
}

// Founders that see different candidates propose at the same time. Three of
// five is a majority, so a second cluster would show as a reset.
func TestRacingFoundersEndInOneCluster(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w, random := newWorld(t, 3), rand.New(rand.NewPCG(seed, 0))
			all := w.start(5)
			for range 12 {
				w.putOn(random.IntN(2), all[random.IntN(len(all))])
				time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
			}
			w.putOn(0, all...)
			cluster := w.settled(all...)[0].Status().Cluster
			for _, s := range all {
				if s.wasReset() || s.Status().Cluster != cluster {
					t.Errorf("%s was in another cluster", s.name)
				}
			}
		})
	}
}

func TestFounderDiesBeforeItLeads(t *testing.T) {
	w := newWorld(t, 2)
	// The founder's card gets through, and then it is never heard of again.
	founder := card{ID: group.SentinelID(randomID()), Token: randomID(), Stage: proposing}
	founder.Cluster = lineage{ID: group.ClusterID(randomID()), Quorum: 2}
	var all []*sentinel
	for range 2 {
		s := w.prepare().start()
		w.eventually("consent", func() bool {
			s.meet(founder)
			return s.self.Load().Cluster == founder.Cluster
		})
		all = append(all, s)
	}
	all[0].kill()
	if all[0].start().self.Load().Cluster != founder.Cluster {
		t.Error("the consent did not survive a restart")
	}
	if w.settled(all...)[0].Status().Cluster == founder.Cluster.ID {
		t.Error("they are in the dead founder's cluster")
	}
}

func TestFounderRestartsAtAnyPoint(t *testing.T) {
	for _, delay := range []time.Duration{0, 5, 15, 30} {
		t.Run(fmt.Sprint(delay*time.Millisecond), func(t *testing.T) {
			w := newWorld(t, 2)
			all, i := w.start(3), 0
			w.eventually("a proposal", func() bool {
				i = slices.IndexFunc(all, func(s *sentinel) bool { return s.self.Load().Cluster.ID != "" })
				return i >= 0
			})
			time.Sleep(delay * time.Millisecond)
			all[i].kill()
			all[i].start()
			w.settled(all...)
		})
	}
}

func TestTheLowerOfTwoClustersDissolves(t *testing.T) {
	w := newWorld(t, 2)
	high := w.formed(2)
	low := []*sentinel{w.prepare(), w.prepare()}
	w.putOn(1, low...)
	w.settled(low[0].start(), low[1].start())
	kept := high[0].put("kept", 1)
	w.allHave(low[0].put("lost", 1), low...)
	high[1].SetRank(7) // one member's rank speaks for all
	low[0].SetRank(3)
	low[1].SetRank(3)
	oldID := low[0].ID()

	w.putOn(0, low...)
	all := w.settled(append(low, high...)...)
	w.allHave(kept, all...)
	for _, s := range all {
		if s.Record("lost") != nil || s.wasReset() != slices.Contains(low, s) {
			t.Errorf("%s: records %v, feed %v", s.name, s.Records(), s.feed())
		}
	}
	if low[0].ID() == oldID {
		t.Error("a member kept its id without its log")
	}
	low[0].kill()
	if low[0].start().Record("kept") == nil {
		t.Error("the merge did not survive a restart")
	}
}

func TestHelloIsOnlyForPicketAndItsOwnGroup(t *testing.T) {
	w := newWorld(t, 0)
	w.mute.Store(true)
	pair := w.start(2)
	hello := pair[0].Hello("a,b,c,d,e,f,g,h")
	if strings.Contains(hello, ",") {
		t.Errorf("stock Sentinel might read %q", hello)
	}
	for _, payload := range []string{"", helloPrefix, hello[:len(hello)-20], "127.0.0.1,26379,id,0,other,127.0.0.1,6379,0", hello} {
		pair[1].HeardHello("other", payload)
	}
	if known := pair[1].book.all(); len(known) != 0 {
		t.Errorf("learned of %v", known)
	}
	pair[1].HeardHello("a,b,c,d,e,f,g,h", hello)
	w.eventually("a greeting", func() bool { return pair[0].book.get(pair[1].ID()).fresh() })
}
