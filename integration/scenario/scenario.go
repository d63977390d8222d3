// Package scenario has the faults behind picket's failover figures. Each is
// written once: the integration tests judge what it leaves, and the failover
// benchmark times it.
//
// A scenario assumes nothing that only picket does, so that stock Sentinel can
// be put through the same.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/lab"
)

// steadyWrites is how many acknowledged writes show that a group is serving.
const steadyWrites = 40

// Scenario is one fault, dealt to a group that is taking writes.
type Scenario struct {
	Name  string // for filters
	Fault string // for people
	// Shows are the figures that matter for this fault.
	Shows []Metric
	// KeepsMaster is set if the fault calls for no failover.
	KeepsMaster bool

	tune func(*lab.Spec)
	play func(context.Context, *run) error
}

// Spec returns the group that the scenario is played on.
func (s Scenario) Spec(system lab.System) lab.Spec {
	spec := system.Spec()
	if s.tune != nil {
		s.tune(&spec)
	}
	return spec
}

// Result is what a scenario measured.
type Result struct {
	// Master is where the group ended up.
	Master *lab.Process
	// Gap is the longest time without an acknowledged write.
	Gap time.Duration
	// Failed counts the writes that got an error or no reply, and Lost those
	// that were acknowledged and that Master lacks.
	Failed, Lost int
	// LostReplicated counts the lost writes that a replica was known to have
	// before the fault.
	LostReplicated int
	// Switches is the most +switch-master events that one sentinel published,
	// and FirstSwitch how long after the fault the first of all came.
	Switches    int
	FirstSwitch time.Duration
	// FullSyncs is set by [Switchover], and Demotion by [OldMasterReturns].
	FullSyncs int
	Demotion  time.Duration
}

// run is a scenario in play.
type run struct {
	*lab.Lab
	writer *lab.Writer
	master *lab.Process // the first
	// replicated is a time such that a replica has all writes acknowledged by then.
	replicated time.Time
	fault      time.Time
	result     Result
}

// Play deals the fault to a converged lab that was started from
// [Scenario.Spec], and returns once the group takes writes again.
func (s Scenario) Play(ctx context.Context, l *lab.Lab, opt lab.WriterOptions) (Result, error) {
	r := &run{Lab: l, writer: l.StartWriter(ctx, opt)}
	defer r.writer.Stop()
	if err := r.warmUp(ctx); err != nil {
		return Result{}, fmt.Errorf("before the fault: %w", err)
	}
	r.fault = time.Now()
	if err := s.play(ctx, r); err != nil {
		return Result{}, err
	}
	if err := r.measure(ctx); err != nil {
		return Result{}, fmt.Errorf("after the fault: %w", err)
	}
	return r.result, nil
}

func (r *run) warmUp(ctx context.Context) (err error) {
	if err := r.writer.WaitAcks(ctx, steadyWrites); err != nil {
		return err
	}
	r.replicated = time.Now()
	r.master, err = r.WaitConverged(ctx)
	return err
}

func (r *run) measure(ctx context.Context) error {
	if err := r.writer.WaitAcks(ctx, steadyWrites); err != nil {
		return err
	}
	r.writer.Stop()
	res := &r.result
	var lost []lab.Ack
	err := lab.Wait(ctx, "a master to read the writes back from", func(ctx context.Context) (err error) {
		if res.Master, err = r.Master(ctx); err == nil {
			lost, err = r.writer.Lost(ctx, res.Master)
		}
		return errors.Join(err, r.Err())
	})
	if err != nil {
		return err
	}
	res.Gap, res.Lost = r.writer.Gap(r.fault), len(lost)
	res.Failed, _ = r.writer.Failures()
	for _, ack := range lost {
		if ack.At.Before(r.replicated) {
			res.LostReplicated++
		}
	}
	switches := map[*lab.Process]int{}
	for i, e := range r.Events.Since(r.fault, "+switch-master") {
		if i == 0 {
			res.FirstSwitch = e.At.Sub(r.fault)
		}
		switches[e.Sentinel]++
		res.Switches = max(res.Switches, switches[e.Sentinel])
	}
	return nil
}

// awaitSwitch waits until every running sentinel has announced a new master.
func (r *run) awaitSwitch(ctx context.Context) error {
	for _, s := range lab.Live(r.Sentinels) {
		if _, err := r.Events.Wait(ctx, r.fault, "+switch-master", s); err != nil {
			return err
		}
	}
	return nil
}

// leader returns the Raft leader. Stock sentinels have none, so the first
// stands in.
func (r *run) leader(ctx context.Context) (leader *lab.Process, err error) {
	err = lab.Wait(ctx, "a Raft leader", func(ctx context.Context) error {
		if leader, err = r.Leader(ctx); errors.Is(err, lab.ErrNoRaft) {
			leader, err = r.Sentinels[0], nil
		}
		return err
	})
	return leader, err
}

// fullSyncs returns how many full syncs the running servers have served.
func (r *run) fullSyncs(ctx context.Context) (int, error) {
	total := 0
	for _, p := range lab.Live(r.Servers) {
		fields, err := p.Fields(ctx)
		if err != nil {
			return 0, err
		}
		n, err := strconv.Atoi(fields["sync_full"])
		if err != nil {
			return 0, fmt.Errorf("%s: sync_full: %w", p, err)
		}
		total += n
	}
	return total, nil
}
