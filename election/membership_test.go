package election

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

func TestAWipedSentinelReplacesItself(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	r := all[0].put("cache", 1)
	for _, s := range all {
		old := s.ID()
		s.kill()
		s.dir = t.TempDir()
		if s.start().ID() == old {
			t.Fatal("it kept its id")
		}
		w.allHave(r, w.settled(all...)...)
	}
}

func TestReplacementAtNewAddressesKeepsThreeVoters(t *testing.T) {
	for name, newFirst := range map[string]bool{"old stops first": false, "new starts first": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			all := w.formed(3)
			r := all[0].put("cache", 1)
			for range 5 {
				next := w.prepare()
				if newFirst {
					w.settled(append(all, next.start())...)
					all[0].kill()
				} else {
					all[0].kill()
					next.start()
				}
				all = append(all[1:], next)
				w.allHave(r, w.settled(all...)...)
			}
		})
	}
}

func TestTimeAloneRemovesNoVoter(t *testing.T) {
	for name, joiners := range map[string]int{"three": 1, "five": 3} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			founders := w.formed(2)
			all := w.settled(append(founders, w.start(joiners)...)...)
			founders[0].kill()
			leader := w.led(slices.DeleteFunc(slices.Clone(all), func(s *sentinel) bool { return s == founders[0] })...)[0]
			time.Sleep(linkSilence + 2*pingInterval)
			if got := leader.Members(); len(got) != len(all) {
				t.Errorf("members: %+v", got)
			}
		})
	}
}

func TestForget(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	for id, want := range map[group.SentinelID]error{all[0].ID(): ErrAlive, all[2].ID(): ErrAlive, "nobody": ErrNoMember, "": ErrNoMember} {
		if err := all[1].Forget(t.Context(), id); !errors.Is(err, want) {
			t.Errorf("forget %q: got %v, want %v", id, err, want)
		}
	}
	all[2].kill()
	w.eventually("Forget", func() bool { return all[1].Forget(t.Context(), all[2].ID()) == nil })
	w.settled(all[:2]...)
	all[2].start()
	w.settled(all...)
}

func TestMembersAreFoundAtNewAddresses(t *testing.T) {
	w := newWorld(t, 2)
	w.protected = true
	all := w.formed(3)
	r := all[0].put("cache", 1)
	restart := func(moving ...*sentinel) {
		t.Helper()
		w.eventually("the members to be on disk", func() bool {
			return !slices.ContainsFunc(all, func(s *sentinel) bool {
				saved := s.self.Load().Members
				return len(saved) != 2 || slices.ContainsFunc(saved, func(c contact) bool { return c != s.cluster.Load().contact(c.ID) })
			})
		})
		for _, s := range all {
			s.kill()
		}
		for _, s := range all {
			if slices.Contains(moving, s) {
				s.move()
			}
			s.start()
		}
		w.allHave(r, w.settled(all...)...)
		for _, s := range all {
			if !slices.ContainsFunc(all[0].Members(), func(m Member) bool { return m.ID == s.ID() && m.Addr == s.addr }) {
				t.Errorf("%s is not listed at %s", s.name, s.addr)
			}
		}
	}
	restart(all...) // through the data nodes
	w.mute.Store(true)
	restart()       // by stored addresses and tokens
	restart(all[0]) // it calls the others
}
