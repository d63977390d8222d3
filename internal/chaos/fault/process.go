package fault

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
)

func (t *trial) kill(procs ...*lab.Process) error {
	t.Step("kill -9 " + t.names(procs...))
	lab.Kill(procs...)
	return nil
}

func (t *trial) stop(p *lab.Process) error {
	t.Step("SIGSTOP " + t.names(p))
	p.Freeze()
	return nil
}

func (t *trial) term(ctx context.Context, procs ...*lab.Process) error {
	t.Step("SIGTERM " + t.names(procs...))
	if err := lab.Terminate(ctx, procs...); err != nil {
		t.Violation(err.Error())
	}
	return ctx.Err()
}

func (t *trial) crash(context.Context) error        { return t.kill(t.Master) }
func (t *trial) crashReplica(context.Context) error { return t.kill(t.any(t.replicas())) }
func (t *trial) crashTwo(context.Context) error     { return t.kill(t.Master, t.any(t.replicas())) }
func (t *trial) crashWithLeader(ctx context.Context) error {
	return t.kill(t.Master, t.leader(ctx))
}

func (t *trial) terminate(ctx context.Context) error { return t.term(ctx, t.victim()) }
func (t *trial) terminateWithLeader(ctx context.Context) error {
	return t.term(ctx, t.Master, t.leader(ctx))
}

func (t *trial) freeze(context.Context) error           { return t.stop(t.Master) }
func (t *trial) freezeReplica(context.Context) error    { return t.stop(t.any(t.replicas())) }
func (t *trial) freezeLeader(ctx context.Context) error { return t.stop(t.leader(ctx)) }

func (t *trial) leaderLoss(ctx context.Context) error { return t.kill(t.leader(ctx)) }
func (t *trial) majorityLoss(context.Context) error {
	return t.kill(t.shuffled(t.Lab.Sentinels)[1:]...)
}
func (t *trial) sentinelsDown(context.Context) error { return t.kill(t.Lab.Sentinels...) }

func (t *trial) killAll(context.Context) error {
	t.Step("kill -9 all processes")
	lab.Kill(t.Lab.Processes()...)
	t.AllDead()
	return nil
}

func (t *trial) emptyRestart(context.Context) error {
	p := t.victim()
	t.Step("restart " + t.names(p) + " without its data")
	p.Kill()
	files, err := os.ReadDir(p.Dir())
	if err != nil {
		return err
	}
	for _, file := range files {
		if name := file.Name(); strings.HasSuffix(name, ".rdb") || strings.HasPrefix(name, "appendonly") {
			if err := os.RemoveAll(filepath.Join(p.Dir(), name)); err != nil {
				return err
			}
		}
	}
	return p.Spawn()
}

func (t *trial) wipedRestart(context.Context) error {
	p := t.victim()
	t.Step("restart " + t.names(p) + " with an empty directory")
	p.Kill()
	if err := p.Wipe(); err != nil {
		return err
	}
	if t.Managed {
		// With its directory gone, only this tells the node to wait for its role.
		if err := p.AppendConfig("sentinel-managed yes"); err != nil {
			return err
		}
	}
	return p.Spawn()
}

// failoverLimit is how long a step waits for a failover that it builds on.
func (t *trial) failoverLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, t.Lab.Spec().DownAfter+3*t.Lab.Spec().FailoverTimeout)
}

// awaitWrite reports whether a write that began after since is acknowledged in
// the time that a failover may take.
func (t *trial) awaitWrite(ctx context.Context, since time.Time) bool {
	limited, cancel := t.failoverLimit(ctx)
	defer cancel()
	for !t.Wrote(since) {
		if lab.Sleep(limited, time.Millisecond) != nil {
			return false
		}
	}
	return true
}

func (t *trial) doubleFailure(ctx context.Context) error {
	_ = t.kill(t.Master)
	if !t.awaitWrite(ctx, time.Now()) {
		t.Violation("no successor took a write while the master was down")
		return ctx.Err()
	}
	limited, cancel := t.failoverLimit(ctx)
	defer cancel()
	if err := t.await(limited, "the new master to have a replica", t.findSuccessor); err != nil {
		t.Violation(err.Error())
		return ctx.Err()
	}
	return t.kill(t.Master)
}

// findSuccessor sets t.Master to the running master, provided that it is not
// the last member of an in-sync set.
func (t *trial) findSuccessor(ctx context.Context) error {
	infos := map[*lab.Process]*group.Info{}
	for _, p := range lab.Live(t.Servers) {
		info, err := p.Info(ctx)
		if err != nil {
			return err
		}
		infos[p] = info
	}
	for p, info := range infos {
		for _, other := range infos {
			if info.IsReplica || !other.IsReplica {
				continue
			}
			status := info.Picket
			if status == nil || status.Stance == group.StanceFree || status.Want == nil && status.Set.Has(other.Run) {
				t.Master = p
				return nil
			}
		}
	}
	return errors.New("it has none in sync")
}

func (t *trial) laggingReplica(ctx context.Context) error {
	const preferred, usual = 10, group.DefaultPriority
	p := t.any(t.replicas())
	t.Step("prefer " + t.names(p) + ", and stop its replication")
	prefer := func(ctx context.Context, priority int) error {
		if err := p.Do(ctx, "CONFIG", "SET", "replica-priority", priority).Err(); err != nil {
			return fmt.Errorf("setting the replica-priority of %s: %w", p, err)
		}
		return nil
	}
	t.undo = append(t.undo, func(ctx context.Context) error { return prefer(ctx, usual) }, p.CatchUp)
	if err := errors.Join(prefer(ctx, preferred), p.Lag(ctx)); err != nil {
		return err
	}
	if err := lab.Sleep(ctx, min(t.fault.Hold/2, t.Lab.Spec().DownAfter)); err != nil {
		return err
	}
	_ = t.kill(t.Master)
	return p.CatchUp(ctx)
}

func (t *trial) switchover(ctx context.Context) error {
	s := t.any(t.Lab.Sentinels)
	t.Step("SENTINEL FAILOVER on " + t.names(s))
	ask := func(ctx context.Context) error { return s.Do(ctx, "SENTINEL", "FAILOVER", t.Name).Err() }
	if t.fault.second != nil {
		// Amid another fault, a refusal is a fair answer.
		limited, cancel := context.WithTimeout(ctx, glance)
		defer cancel()
		if err := ask(limited); err != nil {
			t.Step("not accepted: " + err.Error())
		}
		return nil
	}
	limited, cancel := t.failoverLimit(ctx)
	defer cancel()
	err := t.await(limited, "SENTINEL FAILOVER to be accepted", ask)
	if err == nil {
		err = t.await(limited, "the switchover", func(ctx context.Context) error {
			named, err := s.MasterOf(ctx, t.Name)
			if named == t.Master {
				return fmt.Errorf("%s is still the master", named)
			}
			return err
		})
	}
	if err != nil {
		t.Violation(err.Error())
	}
	return ctx.Err()
}
