package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/chaos/fabric"
	"github.com/picket-ha/picket/internal/lab"
)

// glance bounds a question to a group that is already in trouble.
const glance = 100 * time.Millisecond

// Crew is the servers of one group.
type Crew struct {
	Name    string
	Master  *lab.Process
	Servers []*lab.Process // Master among them
}

// Target is the group that faults are done to.
type Target struct {
	Lab *lab.Lab
	Crew
	// Other is, in a cluster, the shard with which this one is exchanging slots.
	Other *Crew
	// Leader, if not nil, is the Raft leader, found beforehand so as to strike at once.
	Leader *lab.Process
	// Fabric is nil where there are no network namespaces.
	Fabric *fabric.Fabric
	// Managed is set for picket servers under picket sentinels.
	Managed bool

	// Wrote reports whether a write that began after since was acknowledged.
	Wrote func(since time.Time) bool
	// Step is told what is being done.
	Step func(text string)
	// Violation is told when the group fails to do what it was asked.
	Violation func(text string)
	// AllDead is called while no server is running.
	AllDead func()
}

// trial is one fault in progress.
type trial struct {
	Target
	fault Fault
	rng   *rand.Rand
	// undo has what healing takes, besides mending the network, thawing and
	// restarting.
	undo []func(context.Context) error
	// startGap is the longest pause after each restart.
	startGap time.Duration
}

// Run breaks a healthy group, holds the fault, and heals
// it. It does not wait for the group to recover. After an error, the group is
// fit only to be closed.
func (f Fault) Run(ctx context.Context, target Target) error {
	t := &trial{Target: target, fault: f, rng: rand.New(rand.NewPCG(f.seed, 0))}
	if err := f.first.inject(t, ctx); err != nil {
		return err
	}
	if f.second != nil {
		if err := lab.Sleep(ctx, f.delay); err != nil {
			return err
		}
		t.recast(ctx)
		if err := f.second.inject(t, ctx); err != nil {
			return err
		}
	}
	if !f.first.instant || f.second != nil {
		if err := lab.Sleep(ctx, f.Hold); err != nil {
			return err
		}
	}
	return t.heal(ctx)
}

func (t *trial) heal(ctx context.Context) error {
	t.Step("heal")
	if t.Fabric != nil {
		if err := t.Fabric.Heal(); err != nil {
			return err
		}
	}
	for _, p := range t.shuffled(t.Lab.Processes()) {
		switch p.State() {
		case lab.Frozen:
			p.Thaw()
		case lab.Stopped:
			if err := p.Spawn(); err != nil {
				return err
			}
			if err := lab.Sleep(ctx, between(t.rng, 0, t.startGap)); err != nil {
				return err
			}
		default: // one that exited by itself stays down, and is reported
		}
	}
	for _, undo := range t.undo {
		if err := undo(ctx); err != nil {
			return err
		}
	}
	return nil
}

// recast finds the master for a second fault: the one that a sentinel names,
// or, if that one is out of action, a server that may succeed it. In a cluster
// it is as often the other shard's.
func (t *trial) recast(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	if t.Leader = nil; t.Other != nil && t.rng.IntN(2) == 0 {
		t.Crew, t.Other = *t.Other, new(t.Crew)
	}
	if named, err := t.any(t.Lab.Sentinels).MasterOf(ctx, t.Name); err == nil {
		t.Master = named
	}
	if t.Master.State() != lab.Running {
		t.Master = t.any(t.Servers)
	}
}

func (t *trial) shuffled(procs []*lab.Process) []*lab.Process {
	out := make([]*lab.Process, len(procs))
	for i, j := range t.rng.Perm(len(procs)) {
		out[i] = procs[j]
	}
	return out
}

// any picks one of procs, a running one if it can.
func (t *trial) any(procs []*lab.Process) *lab.Process {
	procs = t.shuffled(procs)
	return append(lab.Live(procs), procs...)[0]
}

func (t *trial) replicas() []*lab.Process { return lab.Except(t.Servers, t.Master) }

// victim returns the master or, now and then in a random plan, a replica.
func (t *trial) victim() *lab.Process {
	if t.sometimes() {
		return t.any(t.replicas())
	}
	return t.Master
}

func (t *trial) sometimes() bool { return t.fault.varied && t.rng.IntN(4) == 0 }

// leader returns the Raft leader, or any sentinel where there is none.
func (t *trial) leader(ctx context.Context) *lab.Process {
	if t.Leader != nil {
		return t.Leader
	}
	// Asking takes several round trips, which a busy machine needs time for.
	ctx, cancel := context.WithTimeout(ctx, 10*glance)
	defer cancel()
	fallback := t.any(t.Lab.Sentinels)
	leader, err := t.Lab.Leader(ctx)
	if err == nil {
		return leader
	}
	if !errors.Is(err, lab.ErrNoRaft) {
		t.Step("no Raft leader is known, so " + fallback.Name + " stands in")
	}
	return fallback
}

// names describes processes for a step.
func (t *trial) names(procs ...*lab.Process) string {
	var names []string
	for _, p := range procs {
		if p == t.Master || t.Other != nil && p == t.Other.Master {
			names = append(names, fmt.Sprintf("%s (master)", p))
		} else {
			names = append(names, p.String())
		}
	}
	return strings.Join(names, ", ")
}
