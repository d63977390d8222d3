package integration

import (
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/scenario"
	"github.com/picket-ha/picket/internal/lab"
)

// play runs a scenario and checks what all of them promise: the group
// converges, no replicated write is lost, and picket servers lose none at all.
func play(t *testing.T, s scenario.Scenario, kind servers, opt lab.WriterOptions) (rig, scenario.Result) {
	t.Helper()
	r := start(t, s.Spec(kind.system(t)))
	res, err := s.Play(r.ctx, r.Lab, opt)
	must(t, err)
	if res.LostReplicated > 0 {
		t.Errorf("%d writes were lost that a replica had", res.LostReplicated)
	}
	if kind.sync {
		wantNoLoss(t, res)
	}
	r.wantMaster(res.Master)
	return r, res
}

func wantNoLoss(t *testing.T, res scenario.Result) {
	t.Helper()
	if res.Lost > 0 {
		t.Errorf("%d acknowledged writes were lost", res.Lost)
	}
}

func wantSwitches(t *testing.T, res scenario.Result, want int) {
	t.Helper()
	if res.Switches != want {
		t.Errorf("clients saw %d changes of master, want %d", res.Switches, want)
	}
}

func TestOneFaultGivesOneFailover(t *testing.T) {
	t.Parallel()
	for _, s := range []scenario.Scenario{
		scenario.Crash, scenario.CrashWithLeader, scenario.Freeze, scenario.HostLost,
		scenario.OldMasterReturns, scenario.ShortDownAfter,
	} {
		t.Run(s.Name, func(t *testing.T) {
			over(t, allServers, func(t *testing.T, kind servers) {
				r, res := play(t, s, kind, patient)
				wantSwitches(t, res, 1)
				if res.Master == r.Servers[0] {
					t.Error("the old master is still the master")
				}
			})
		})
	}
}

func TestSwitchoverLosesNothingAndNeedsNoFullSync(t *testing.T) {
	over(t, allServers, func(t *testing.T, kind servers) {
		_, res := play(t, scenario.Switchover, kind, patient)
		wantSwitches(t, res, 1)
		wantNoLoss(t, res)
		if res.FullSyncs != 0 {
			t.Errorf("there were %d full syncs", res.FullSyncs)
		}
	})
}

func TestPriorityCostsNoData(t *testing.T) {
	over(t, allServers, func(t *testing.T, kind servers) {
		r, res := play(t, scenario.LaggingFavourite, kind, patient)
		wantSwitches(t, res, 1)
		if kind.sync {
			// By lagging it has left the in-sync set, and is no candidate.
			r.wantMaster(r.Servers[2])
		} else {
			r.wantMaster(r.Servers[1])
		}
	})
}

func TestDataSurvivesAnEmptyRestart(t *testing.T) {
	over(t, allServers, func(t *testing.T, kind servers) { play(t, scenario.EmptyRestart, kind, patient) })
}

// Here no sentinel sees the master gone, so only its new run id gives it away.
func TestDataSurvivesAnEmptyRestartThatNobodySaw(t *testing.T) {
	over(t, allServers, func(t *testing.T, kind servers) {
		r := start(t, kind.spec(t))
		w := r.written()
		must(t, r.Servers[0].AppendConfig("repl-diskless-sync-delay 30"))
		thaw := freeze(r.Sentinels...)
		must(t, r.Servers[0].Restart(r.ctx))
		thaw()
		r.intact(w)
	})
}

func TestLosingAReplicaCostsNoFailover(t *testing.T) {
	t.Parallel()
	for _, s := range []scenario.Scenario{scenario.ReplicaKilled, scenario.ReplicaFrozen} {
		t.Run(s.Name, func(t *testing.T) {
			over(t, allServers, func(t *testing.T, kind servers) {
				r, res := play(t, s, kind, patient)
				wantSwitches(t, res, 0)
				wantNoLoss(t, res)

				// The replica comes back, and into the in-sync set.
				replica := lab.Except(r.Servers, lab.Live(r.Servers)...)[0]
				if replica.Thaw(); replica.State() == lab.Stopped {
					r.up(replica)
				}
				r.wantMaster(r.Servers[0])
			})
		})
	}
}

func TestNewMasterDiesAtItsFirstWrite(t *testing.T) {
	over(t, allServers, func(t *testing.T, kind servers) { play(t, scenario.SecondCrash, kind, patient) })
}

func TestGroupServesWithEverySentinelDown(t *testing.T) {
	over(t, allServers, func(t *testing.T, kind servers) {
		// A client that gave up on its connection could not look the master up.
		r, res := play(t, scenario.SentinelsDown, kind, lab.WriterOptions{Timeout: 10 * time.Second})
		wantNoLoss(t, res)
		if res.Failed > 0 {
			t.Errorf("%d writes failed", res.Failed)
		}
		r.up(r.Sentinels...)
		r.wantMaster(r.Servers[0])
	})
}

func TestRollingRestart(t *testing.T) {
	over(t, allServers, func(t *testing.T, kind servers) {
		r, res := play(t, scenario.RollingRestart, kind, patient)
		if downAfter := r.Spec().DownAfter; res.Gap >= downAfter {
			t.Errorf("writes stopped for %v: the failover waited for down-after, %v", res.Gap, downAfter)
		}
	})
}
