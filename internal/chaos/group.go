package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/chaos/fabric"
	"github.com/picket-ha/picket/internal/chaos/fault"
	"github.com/picket-ha/picket/internal/chaos/report"
	"github.com/picket-ha/picket/internal/chaos/workload"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/routed"
)

const (
	// hosts is how many servers, and how many sentinels, a group has.
	hosts = 3
	// leadIn is how long the clients use a window's keys before its fault, so
	// that there is something to lose.
	leadIn = 100 * time.Millisecond
)

// group is a running lab with its clients. One goroutine owns it.
type group struct {
	number int
	// origin is when the run began, and since when the current window did.
	origin, since time.Time

	lab     *lab.Lab
	fabric  *fabric.Fabric // nil without network namespaces
	clients *workload.Workload
	// managed is set for picket servers under picket sentinels.
	managed bool
	// persists is set if the servers are configured to keep their data on disk.
	persists bool
	// durable is set if they sync each write before they acknowledge it.
	durable bool

	shape  shape
	ledger ledger
	steps  []step
}

// shape is what differs between one group and a cluster of them. It prints as
// what it last converged on.
type shape interface {
	fmt.Stringer
	// converged says why the servers are not at rest, or returns nil.
	converged(context.Context) error
	// aim waits for the moment to strike, when the in-sync set is whole: only then
	// does a fault stay within the promise. It fills in whom to strike.
	aim(context.Context, fault.Fault, *fault.Target) error
	// describe adds what only the shape knows to the result of a fault.
	describe(*judge)
	// read returns the value of each account's key on its master, "" for none.
	read(context.Context, []account) ([]string, error)
	// agree fails unless every server holds what it should.
	agree(context.Context, []account) error
	// emptied is told that every copy of the data has been destroyed.
	emptied()
}

// step is something that was done to the group, or found in it.
type step struct {
	at   time.Time
	text string
}

func startGroup(ctx context.Context, r *runner, number int) (_ *group, err error) {
	g := &group{number: number, origin: r.start}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("starting a group: %w", err), g.close())
		}
	}()
	serverConfig := r.system.ServerConfig
	if g.durable = r.opt.Durable; g.durable {
		lab.SurviveFullDisks()
		serverConfig = append([]string{"appendonly yes", "appendfsync always"}, serverConfig...)
	}
	spec := lab.Spec{
		Servers:         lab.Nodes(r.opt.servers(), r.system.Server, serverConfig...),
		Sentinels:       lab.Nodes(hosts, r.system.Sentinel, r.system.SentinelConfig...),
		DownAfter:       r.opt.DownAfter,
		Shards:          r.opt.Shards,
		Replicas:        hosts - 1,
		FailoverTimeout: 5 * time.Second,
		// Such a group has no in-sync set to wait for.
		Async: slices.ContainsFunc(r.system.SentinelConfig, func(line string) bool {
			return strings.EqualFold(strings.Join(strings.Fields(line), " "), lab.SentinelLine("durability", "async"))
		}),
	}
	sides := slices.Repeat([]workload.Dialer{lab.Loopback{}.Dial}, hosts)
	if r.opt.NoNamespaces == nil {
		if g.fabric, err = fabric.New(len(spec.Servers)); err != nil {
			return nil, err
		}
		spec.Network = g.fabric
		for i := range sides {
			sides[i] = g.fabric.Clients(lab.Seat{Host: i}).Dial
		}
	}
	if g.lab, err = lab.Start(ctx, spec); err != nil {
		return nil, err
	}
	if err := g.inspect(ctx); err != nil {
		return nil, err
	}
	load := workload.Options{Sides: sides, Rate: r.opt.Rate, Patience: 2 * r.opt.hold()}
	if g.shape = (&single{group: g}); spec.Shards > 0 {
		g.shape, load.Tags = newCluster(g), routed.Tags(tagsPerMove*spec.Shards*(spec.Shards+1))
	}
	g.clients = workload.Start(g.lab, load)
	if err := g.recover(ctx); err != nil {
		return nil, err
	}
	first := g.clients.Rotate()
	g.ledger.add(first)
	g.since = first.End
	return g, nil
}

// inspect finds out what kind of servers and sentinels the commands started.
func (g *group) inspect(ctx context.Context) error {
	server := g.lab.Servers[0]
	info, err := server.Info(ctx)
	if err != nil {
		return err
	}
	_, err = g.lab.Leader(ctx)
	g.managed = info.Picket != nil && !errors.Is(err, lab.ErrNoRaft)
	for directive, off := range map[string]string{"appendonly": "no", "save": ""} {
		pair, err := server.Do(ctx, "CONFIG", "GET", directive).StringSlice()
		if err != nil {
			return fmt.Errorf("asking %s whether it persists its data: %w", server, err)
		}
		g.persists = g.persists || len(pair) == 2 && pair[1] != off
	}
	return nil
}

func (g *group) close() (err error) {
	// With the processes gone, no client is left waiting for one.
	if g.lab != nil {
		err = g.lab.Close()
	}
	if g.fabric != nil {
		defer g.fabric.Close()
		err = errors.Join(err, g.fabric.Heal())
	}
	if g.clients != nil {
		g.clients.Stop()
	}
	return err
}

// recover waits until the group has converged and serves every client.
func (g *group) recover(ctx context.Context) error {
	healed := time.Now()
	return lab.Wait(ctx, "the group to converge", func(ctx context.Context) error {
		if err := g.shape.converged(ctx); err != nil {
			return err
		}
		return g.clients.Served(healed)
	})
}

func (g *group) note(text string) { g.steps = append(g.steps, step{time.Now(), text}) }

// try runs one fault and judges it. After the last, it checks every write of
// the group's life again. An error means that the fault could not be run.
func (g *group) try(ctx context.Context, f fault.Fault, last bool) (*report.Fault, error) {
	j := newJudge(g, f)
	g.note(fmt.Sprintf("fault %d: %s", f.Number, f.Name()))
	firstStep := len(g.steps)

	target := g.target(j)
	unhealthy := g.prepare(ctx, f, j, &target)
	if unhealthy == nil {
		err := f.Run(ctx, target)
		if err != nil && g.lab.Err() == nil {
			return nil, err
		}
		j.result.Healed = j.offset(time.Now())
		unhealthy = g.recover(ctx)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if j.result.Converged = unhealthy == nil; j.result.Converged {
		g.note("converged on " + g.shape.String())
	} else {
		j.violation("did not converge: " + unhealthy.Error())
	}
	j.closeWindow()
	j.describe(g.steps[firstStep:])
	g.shape.describe(j)
	j.audit(ctx, last)
	j.conclude()
	for _, v := range j.result.Violations {
		g.note("VIOLATION: " + v)
	}
	return j.result, ctx.Err()
}

// prepare waits for the moment to strike.
func (g *group) prepare(ctx context.Context, f fault.Fault, j *judge, target *fault.Target) error {
	if f.DestroysEveryCopy() {
		// No earlier loss may hide behind the one that is about to be excused.
		j.readBack(ctx, g.ledger.all())
	}
	if err := lab.Sleep(ctx, time.Until(g.since.Add(leadIn))); err != nil {
		return err
	}
	return g.shape.aim(ctx, f, target)
}

func (g *group) target(j *judge) fault.Target {
	return fault.Target{
		Lab: g.lab, Fabric: g.fabric, Managed: g.managed,
		Wrote: g.clients.Wrote, Step: g.note, Violation: j.violation,
		AllDead: func() {
			// What is written from here on has to survive, like any other write.
			if !g.persists {
				j.closeWindow()
				g.ledger.excuse()
				g.shape.emptied()
			}
		},
	}
}

// timeline returns all steps and events of the group's life, as a log.
func (g *group) timeline() string {
	lines := slices.Clone(g.steps)
	for i := range lines {
		lines[i].text = "== " + lines[i].text
	}
	for _, e := range g.lab.Events.Since(time.Time{}) {
		lines = append(lines, step{e.At, e.Sentinel.Name + " " + e.Channel + " " + e.Payload})
	}
	slices.SortStableFunc(lines, func(a, b step) int { return a.at.Compare(b.at) })
	var b strings.Builder
	for _, line := range lines {
		fmt.Fprintln(&b, line.at.Format(clock), line.text)
	}
	return b.String()
}
