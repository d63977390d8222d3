package integration

import (
	"os"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/lab"
)

func TestNoFailoverWithoutQuorum(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ quorum, down int }{
		"too few see the master down": {quorum: 3, down: 1},
		"a quorum, but no majority":   {quorum: 1, down: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := picket.spec(t)
			spec.Quorum = c.quorum
			r := start(t, spec)
			w := r.written()
			old, leader := r.Servers[0], r.leader()
			down := lab.Except(r.Sentinels, leader)[:c.down]
			lab.Kill(down...)
			killed := time.Now()
			old.Kill()
			r.event(killed, "+sdown", leader)
			r.noSwitch(killed)
			r.wantNamed(leader, old)
			r.waitError(leader, "NOQUORUM", "SENTINEL", "CKQUORUM", lab.MasterName)

			r.up(down[0])
			r.event(killed, "+switch-master")
			r.intact(w)
		})
	}
}

func (r rig) wantNamed(sentinel, want *lab.Process) {
	r.t.Helper()
	got, err := sentinel.NamedMaster(r.ctx)
	must(r.t, err)
	if got != want {
		r.t.Fatalf("%s names %s, want %s", sentinel, got, want)
	}
}

func TestSentinelsSurviveRestarts(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		r := start(t, kind.spec(t))
		file, err := os.ReadFile(r.Sentinels[0].ConfigFile())
		must(t, err)
		w := r.written()
		master := r.crash()
		r.up(r.Servers[0])
		r.converge()

		// The file still names the first master. The first answer must not.
		for _, s := range r.Sentinels {
			must(t, s.Restart(r.ctx))
			r.wantNamed(s, master)
			r.wantMaster(master)
		}
		lab.Kill(r.Sentinels...)
		for _, s := range r.Sentinels {
			r.up(s)
			r.wantNamed(s, master)
		}
		r.wantMaster(master)

		r.crash()
		r.intact(w)
		after, err := os.ReadFile(r.Sentinels[0].ConfigFile())
		must(t, err)
		if string(after) != string(file) {
			t.Errorf("the config file was rewritten:\n%s", after)
		}
	})
}

func TestMasterDiesWhileEverySentinelIsDown(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		r := start(t, kind.spec(t))
		w := r.written()
		lab.Kill(r.Sentinels...)
		r.Servers[0].Kill()
		r.up(r.Sentinels...)
		r.intact(w)
	})
}

// steps are the events that mark the stages of a change of master.
var steps = []string{"+try-failover", "+selected-slave", "+promoted-slave", "+switch-master"}

// killLeaderAt runs trigger, and kills the Raft leader as soon as any sentinel
// publishes the event.
func (r rig) killLeaderAt(channel string, trigger func(follower *lab.Process)) *lab.Process {
	r.t.Helper()
	leader, since := r.leader(), time.Now()
	killed := make(chan error, 1)
	go func() {
		_, err := r.Events.Wait(r.ctx, since, channel)
		leader.Kill()
		killed <- err
	}()
	trigger(lab.Except(r.Sentinels, leader)[0])
	must(r.t, <-killed)
	return leader
}

func TestFailoverOutlivesTheRaftLeader(t *testing.T) {
	t.Parallel()
	for _, step := range append([]string{"+sdown", "+odown"}, steps...) {
		t.Run(step, func(t *testing.T) {
			over(t, bothWays, func(t *testing.T, kind servers) {
				r := start(t, kind.spec(t))
				safe, w := r.written(), r.writer()
				leader := r.killLeaderAt(step, func(*lab.Process) { r.Servers[0].Kill() })
				r.serves(w)
				r.up(leader, r.Servers[0])
				if kind.sync {
					safe = w
				}
				r.intact(safe)
			})
		})
	}
}

func TestSwitchoverOutlivesTheRaftLeader(t *testing.T) {
	t.Parallel()
	for _, step := range steps {
		t.Run(step, func(t *testing.T) {
			over(t, bothWays, func(t *testing.T, kind servers) {
				r := start(t, kind.spec(t))
				w, asked := r.writer(), time.Now()
				leader := r.killLeaderAt(step, func(follower *lab.Process) {
					// The reply may die with the leader. The events tell.
					_ = follower.Do(r.ctx, "SENTINEL", "FAILOVER", lab.MasterName)
				})
				r.event(asked, "+switch-master", lab.Live(r.Sentinels)...)
				r.serves(w)
				r.up(leader)
				r.intact(w)
			})
		})
	}
}
