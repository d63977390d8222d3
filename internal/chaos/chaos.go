// Package chaos breaks a group or a cluster of real servers and sentinels while
// clients use it, and checks what those clients were told.
//
// For each fault of a plan it waits for a healthy group, injects and heals the
// fault, demands that the group converge and serve every client again, and then
// judges that stretch of history. The subpackages have the parts: fault breaks
// things, fabric is the network, workload the clients, history the checkers and
// report the results.
package chaos

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/picket-ha/picket/internal/chaos/fault"
	"github.com/picket-ha/picket/internal/chaos/report"
	"github.com/picket-ha/picket/internal/lab"
)

// System is something to test.
type System struct {
	lab.System
	// ServerConfig and SentinelConfig are extra lines for the config files.
	ServerConfig, SentinelConfig []string
}

// Run plans the faults that opt describes, and runs them against each system in
// turn. The first system is the one under test. It fails only if nothing could
// be planned; what goes wrong later, and the end of ctx, is in the report.
func Run(ctx context.Context, opt Options, systems ...System) (*report.Report, error) {
	plan, notes, err := opt.plan()
	if err != nil {
		return nil, err
	}
	rep := &report.Report{Seed: opt.Seed, DownAfter: report.MillisOf(opt.DownAfter), Rate: opt.Rate, Shards: opt.Shards, Planned: len(plan), Notes: notes}
	fmt.Fprintf(opt.Progress, "seed %d\n", opt.Seed)
	for _, note := range notes {
		fmt.Fprintln(opt.Progress, note)
	}
	for i, system := range systems {
		r := &runner{opt: opt, system: system, plan: plan, underTest: i == 0}
		if opt.Logs != "" {
			r.logs = filepath.Join(opt.Logs, fmt.Sprintf("%d-%s", i+1, system.Name))
		}
		run := r.run(ctx)
		rep.Runs = append(rep.Runs, run)
		if ctx.Err() != nil || len(run.Faults) == 0 {
			break
		}
	}
	return rep, nil
}

// runner takes one system through the plan.
type runner struct {
	opt       Options
	system    System
	plan      []fault.Fault
	underTest bool
	start     time.Time

	mu       sync.Mutex
	faults   []*report.Fault
	logs     string
	keptLogs bool
}

func (r *runner) run(ctx context.Context) *report.Run {
	r.start = time.Now()
	lanes := min(r.opt.Parallel, len(r.plan))
	fmt.Fprintf(r.opt.Progress, "%s: starting %d servers and %d sentinels\n", r.system.Name, lanes*r.opt.servers(), lanes*hosts)
	running, laneCtx := errgroup.WithContext(ctx)
	for lane := range lanes {
		// A fixed share, so that a seed also fixes which fault follows which.
		var share []fault.Fault
		for i := lane; i < len(r.plan); i += lanes {
			share = append(share, r.plan[i])
		}
		running.Go(func() (err error) {
			// A group that does not recover is replaced.
			for number := lane + 1; len(share) > 0 && err == nil; number += lanes {
				share, err = r.runGroup(laneCtx, number, share)
			}
			return err
		})
	}
	err := running.Wait()

	run := &report.Run{
		System: r.system.Name, Server: r.system.Server, Sentinel: r.system.Sentinel,
		Elapsed: report.MillisOf(time.Since(r.start)), Faults: []report.Fault{},
	}
	for _, f := range r.faults {
		run.Faults = append(run.Faults, *f)
	}
	if r.keptLogs {
		run.Logs = r.logs
	}
	if err != nil {
		run.Error = err.Error()
		if ctx.Err() != nil {
			run.Error = "interrupted"
		}
	}
	run.Conclude()
	return run
}

// runGroup runs faults on a new group for as long as it recovers, and returns
// those that are left.
func (r *runner) runGroup(ctx context.Context, number int, faults []fault.Fault) (left []fault.Fault, err error) {
	g, err := startGroup(ctx, r, number)
	if err != nil {
		return nil, err
	}
	violated := false
	defer func() {
		if r.opt.Logs != "" || r.underTest && (violated || err != nil && ctx.Err() == nil) {
			err = cmp.Or(err, r.keepLogs(g))
		}
		err = cmp.Or(err, g.close())
	}()
	for i, f := range faults {
		result, err := g.try(ctx, f, i == len(faults)-1)
		if err != nil {
			return nil, fmt.Errorf("fault %d, %s: %w", f.Number, f.Name(), err)
		}
		r.record(result)
		if len(result.Violations) > 0 && !violated {
			violated = true
			// A long run's first violation can be studied while it goes on.
			if err := r.announceLogs(g); err != nil {
				return nil, err
			}
		}
		if !result.Converged {
			return faults[i+1:], nil
		}
	}
	return nil, nil
}

func (r *runner) record(f *report.Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults = append(r.faults, f)
	total := strconv.Itoa(len(r.plan))
	fmt.Fprintf(r.opt.Progress, "[%*d/%s] %6s  %s\n", len(total), len(r.faults), total, time.Since(r.start).Round(time.Second), f.Line())
}

func (r *runner) announceLogs(g *group) error {
	if !r.underTest {
		return nil
	}
	if err := r.keepLogs(g); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.opt.Progress, "the logs of group %d are kept under %s\n", g.number, r.logs)
	return nil
}

// keepLogs copies a group's logs to where they outlast the run.
func (r *runner) keepLogs(g *group) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.logs == "" {
		if r.logs, err = os.MkdirTemp("", "picket-chaos-"); err != nil {
			return fmt.Errorf("keeping the logs: %w", err)
		}
	}
	dir := filepath.Join(r.logs, "group-"+strconv.Itoa(g.number))
	if err := g.lab.SaveLogs(dir); err != nil {
		return fmt.Errorf("keeping the logs: %w", err)
	}
	r.keptLogs = true
	return os.WriteFile(filepath.Join(dir, "timeline.log"), []byte(g.timeline()), 0o600)
}
