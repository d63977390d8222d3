package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/picket-ha/picket/internal/lab"
)

// All returns every scenario, in the order of the published table.
func All() []Scenario {
	return []Scenario{
		Crash, CrashWithLeader, Freeze, HostLost, Switchover, LaggingFavourite, EmptyRestart, OldMasterReturns,
		ShortDownAfter, ReplicaKilled, ReplicaFrozen, SecondCrash, SentinelsDown, RollingRestart,
	}
}

// Crash kills the master.
var Crash = Scenario{
	Name: "crash", Fault: "kill -9 of the master", Shows: []Metric{gap, lost},
	play: crash,
}

func crash(ctx context.Context, r *run) error {
	r.master.Kill()
	return r.awaitSwitch(ctx)
}

// CrashWithLeader kills the master and the Raft leader at the same moment.
var CrashWithLeader = Scenario{
	Name: "crash-with-leader", Fault: "the master and the Raft leader killed together", Shows: []Metric{gap, lost},
	play: func(ctx context.Context, r *run) error {
		leader, err := r.leader(ctx)
		if err != nil {
			return err
		}
		r.fault = time.Now()
		lab.Kill(r.master, leader)
		return r.awaitSwitch(ctx)
	},
}

// Freeze stops the master, with its connections open.
var Freeze = Scenario{
	Name: "freeze", Fault: "master frozen", Shows: []Metric{firstSwitch, gap, lost},
	play: func(ctx context.Context, r *run) error {
		r.master.Freeze()
		return r.awaitSwitch(ctx)
	},
}

// HostLost stops the master and a sentinel. That is not the Raft leader, for
// leadership keeps off a master's host.
var HostLost = Scenario{
	Name: "host-lost", Fault: "master's host lost, with its sentinel", Shows: []Metric{firstSwitch, gap, lost},
	play: func(ctx context.Context, r *run) error {
		leader, err := r.leader(ctx)
		if err != nil {
			return err
		}
		r.fault = time.Now()
		r.master.Freeze()
		lab.Except(r.Sentinels, leader)[0].Freeze()
		return r.awaitSwitch(ctx)
	},
}

// Switchover sends SENTINEL FAILOVER, and waits until the old master follows.
var Switchover = Scenario{
	Name: "switchover", Fault: "`SENTINEL FAILOVER`", Shows: []Metric{gap, lost, fullSyncs},
	play: func(ctx context.Context, r *run) error {
		before, err := r.fullSyncs(ctx)
		if err != nil {
			return err
		}
		if err := r.Sentinels[0].Do(ctx, "SENTINEL", "FAILOVER", lab.MasterName).Err(); err != nil {
			return fmt.Errorf("SENTINEL FAILOVER: %w", err)
		}
		if err := r.awaitSwitch(ctx); err != nil {
			return err
		}
		if _, err := r.WaitConverged(ctx); err != nil {
			return err
		}
		after, err := r.fullSyncs(ctx)
		r.result.FullSyncs = after - before
		return err
	},
}

// LaggingFavourite kills the master while server 1, which has the best
// priority, lacks writes that server 2 has.
var LaggingFavourite = Scenario{
	Name: "lagging", Fault: "preferred replica lags by 200 writes, master dies", Shows: []Metric{lostReplicated, gap},
	tune: func(s *lab.Spec) { s.Servers[1].Config = []string{"replica-priority 10"} },
	play: func(ctx context.Context, r *run) error {
		const behind = 200
		favourite, other := r.Servers[1], r.Servers[2]
		if err := favourite.Lag(ctx); err != nil {
			return err
		}
		if err := r.writer.WaitAcks(ctx, behind); err != nil {
			return err
		}
		r.replicated = time.Now()
		if err := other.WaitLevel(ctx, r.master); err != nil {
			return err
		}
		r.fault = time.Now()
		if err := r.master.KillAhead(ctx, favourite); err != nil {
			return err
		}
		return r.awaitSwitch(ctx)
	},
}

// EmptyRestart restarts a master that has no persistence, as fast as an init
// system would.
var EmptyRestart = Scenario{
	Name: "empty-restart", Fault: "master restarts empty", Shows: []Metric{lostReplicated},
	play: func(ctx context.Context, r *run) error {
		// The stock delay, which the lab otherwise turns off.
		if err := r.master.AppendConfig("repl-diskless-sync-delay 5"); err != nil {
			return err
		}
		if err := r.master.Restart(ctx); err != nil {
			return err
		}
		_, err := r.WaitConverged(ctx)
		return err
	},
}

// OldMasterReturns starts the killed master again after the failover.
var OldMasterReturns = Scenario{
	Name: "return", Fault: "old master returns", Shows: []Metric{demotion},
	play: func(ctx context.Context, r *run) error {
		if err := crash(ctx, r); err != nil {
			return err
		}
		if err := r.master.Start(ctx); err != nil {
			return err
		}
		back := time.Now()
		err := lab.Wait(ctx, "the old master to be demoted", func(ctx context.Context) error {
			info, err := r.master.Info(ctx)
			if err == nil && (!info.IsReplica || r.At(info.Master) == nil || info.Master == r.master.Addr) {
				err = errors.New("it follows no other server")
			}
			return err
		})
		r.result.Demotion = time.Since(back)
		return err
	},
}

// ShortDownAfter kills the master once at down-after 200, and watches until the
// sentinels fall silent, or for 20 s.
var ShortDownAfter = Scenario{
	Name: "short-down-after", Fault: "one crash at down-after 200", Shows: []Metric{switches},
	tune: func(s *lab.Spec) { s.DownAfter = 200 * time.Millisecond },
	play: func(ctx context.Context, r *run) error {
		const silence, limit = 1200 * time.Millisecond, 20 * time.Second
		if err := crash(ctx, r); err != nil {
			return err
		}
		for time.Since(r.fault) < limit {
			events := r.Events.Since(r.fault)
			left := silence - time.Since(events[len(events)-1].At)
			if left <= 0 {
				break
			}
			if err := lab.Sleep(ctx, left); err != nil {
				return err
			}
		}
		return nil
	},
}

// ReplicaKilled kills a replica.
var ReplicaKilled = Scenario{
	Name: "replica-killed", Fault: "a replica is killed", Shows: []Metric{gap}, KeepsMaster: true,
	play: func(ctx context.Context, r *run) error {
		r.Replicas(r.master)[0].Kill()
		return r.writer.WaitAcks(ctx, steadyWrites)
	},
}

// ReplicaFrozen stops a replica, with its connections open.
var ReplicaFrozen = Scenario{
	Name: "replica-frozen", Fault: "a replica is frozen", Shows: []Metric{gap}, KeepsMaster: true,
	play: func(ctx context.Context, r *run) error {
		r.Replicas(r.master)[0].Freeze()
		return r.writer.WaitAcks(ctx, steadyWrites)
	},
}

// SecondCrash kills the master, and then its successor as soon as that has
// acknowledged a write. The gap is the one after the second kill.
var SecondCrash = Scenario{
	Name: "second-crash", Fault: "the new master dies at its first write", Shows: []Metric{gap, lost},
	play: func(ctx context.Context, r *run) error {
		r.master.Kill()
		switched, err := r.Events.Wait(ctx, r.fault, "+switch-master")
		if err != nil {
			return err
		}
		successor, err := switched.Sentinel.NamedMaster(ctx)
		if err != nil {
			return err
		}
		if err := r.writer.WaitAcks(ctx, 1); err != nil {
			return err
		}
		r.fault = time.Now()
		successor.Kill()
		return nil
	},
}

// SentinelsDown kills every sentinel, and goes on writing for longer than any
// lease or timeout of the servers.
var SentinelsDown = Scenario{
	Name: "sentinels-down", Fault: "every sentinel is down", Shows: []Metric{gap}, KeepsMaster: true,
	play: func(ctx context.Context, r *run) error {
		lab.Kill(r.Sentinels...)
		return r.writer.WaitAcks(ctx, lab.DefaultRate*5/4)
	},
}

// RollingRestart restarts the hosts in turn, each by SIGTERM to its server and
// its sentinel at once. The second host has both the master and the Raft
// leader. A host stays down until the group takes writes without it.
var RollingRestart = Scenario{
	Name: "rolling-restart", Fault: "rolling restart of all three hosts, at down-after 30000", Shows: []Metric{gap, lost},
	tune: func(s *lab.Spec) { s.DownAfter = 30 * time.Second },
	play: func(ctx context.Context, r *run) error {
		servers, sentinels := r.Servers, r.Sentinels
		for turn := range r.Servers {
			leader, err := r.leader(ctx)
			if err != nil {
				return err
			}
			server, sentinel := pick(servers, r.master, turn == 1), pick(sentinels, leader, turn == 1)
			if err := r.restartHost(ctx, server, sentinel); err != nil {
				return fmt.Errorf("restarting %s and %s: %w", server, sentinel, err)
			}
			servers, sentinels = lab.Except(servers, server), lab.Except(sentinels, sentinel)
		}
		return nil
	},
}

// pick returns chief if it is wanted and another if not, as far as procs allows.
func pick(procs []*lab.Process, chief *lab.Process, wanted bool) *lab.Process {
	for _, p := range procs {
		if (p == chief) == wanted {
			return p
		}
	}
	return procs[0]
}

func (r *run) restartHost(ctx context.Context, server, sentinel *lab.Process) error {
	if err := lab.Terminate(ctx, server, sentinel); err != nil {
		return err
	}
	if err := r.writer.WaitAcks(ctx, steadyWrites); err != nil {
		return err
	}
	if err := errors.Join(server.Start(ctx), sentinel.Start(ctx)); err != nil {
		return err
	}
	_, err := r.WaitConverged(ctx)
	return err
}
