package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/load"
)

const (
	smallValue = 32
	largeValue = 16 << 10
	replicas   = 2
)

// contender is a column of a table. picket's comes first.
type contender struct {
	name  string
	group *lab.Lab
	wait  int
}

// figures are those of one round, or the medians of several.
type figures struct {
	rate, perCPU float64
	p50, p99     time.Duration
}

func (b *bench) systems() []lab.System { return append([]lab.System{b.picket}, b.peers...) }

func (b *bench) standalone(ctx context.Context) error {
	var field []contender
	for _, system := range b.systems() {
		group, err := lab.Start(ctx, lab.Spec{Servers: lab.Nodes(1, system.Server)})
		if err != nil {
			return err
		}
		defer group.Close()
		field = append(field, contender{name: system.Name, group: group})
	}
	t := table{title: "One server", field: field}
	defer t.print(b.out)
	for _, w := range []load.Workload{
		{Connections: b.connections, Keys: b.keys, ValueSize: smallValue},
		{Connections: b.connections, Keys: max(b.keys/100, 1), ValueSize: largeValue},
	} {
		if err := fill(ctx, field, w); err != nil {
			return err
		}
		for _, w.Op = range []load.Op{load.Get, load.Set} {
			for _, w.Pipeline = range []int{1, 16, 64} {
				if err := b.measure(ctx, &t, w); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// replicated runs each system with its own sentinels. The lab counts a picket
// group as converged only while both replicas are in the in-sync set, and that
// is checked around every round.
func (b *bench) replicated(ctx context.Context) error {
	w := load.Workload{Op: load.Set, Connections: b.connections, Keys: b.keys, ValueSize: smallValue}
	var field []contender
	for i, system := range b.systems() {
		group, err := lab.Start(ctx, system.Spec())
		if err != nil {
			return err
		}
		defer group.Close()
		if err := fill(ctx, []contender{{name: system.Name, group: group}}, w); err != nil {
			return err
		}
		if i == 0 {
			field = append(field, contender{system.Name + " sync", group, 0})
		} else {
			field = append(field, contender{system.Name + " async", group, 0}, contender{system.Name + " WAIT", group, replicas})
		}
	}
	t := table{title: fmt.Sprintf("A master and %d replicas (WAIT: `WAIT %[1]d 0` ends each batch)", replicas), field: field}
	defer t.print(b.out)
	for _, w.Pipeline = range []int{1, 16} {
		if err := b.measure(ctx, &t, w); err != nil {
			return err
		}
	}
	return nil
}

func fill(ctx context.Context, field []contender, w load.Workload) error {
	for _, c := range field {
		master := c.group.Servers[0]
		err := master.Do(ctx, "FLUSHALL").Err()
		if err == nil {
			err = load.Fill(ctx, master.Addr.String(), w)
		}
		if err == nil {
			err = c.settle(ctx)
		}
		if err != nil {
			return fmt.Errorf("filling %s: %w", c.name, err)
		}
	}
	return nil
}

// measure adds a row to t.
func (b *bench) measure(ctx context.Context, t *table, w load.Workload) error {
	name := fmt.Sprintf("%s %d B, pipeline %d", w.Op, w.ValueSize, w.Pipeline)
	fmt.Fprintln(b.progress, name)
	rounds := make([][]figures, len(t.field))
	for round := range b.rounds {
		for turn := range t.field {
			i := (round + turn) % len(t.field)
			f, err := t.field[i].round(ctx, w, b.duration)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", name, t.field[i].name, err)
			}
			rounds[i] = append(rounds[i], f)
		}
	}
	r := row{name: name}
	for _, all := range rounds {
		r.cells = append(r.cells, figures{
			rate:   median(all, func(f figures) float64 { return f.rate }),
			perCPU: median(all, func(f figures) float64 { return f.perCPU }),
			p50:    median(all, func(f figures) time.Duration { return f.p50 }),
			p99:    median(all, func(f figures) time.Duration { return f.p99 }),
		})
	}
	t.rows = append(t.rows, r)
	return nil
}

func median[T float64 | time.Duration](rounds []figures, figure func(figures) T) T {
	var values []T
	for _, f := range rounds {
		values = append(values, figure(f))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (c contender) round(ctx context.Context, w load.Workload, d time.Duration) (figures, error) {
	master := c.group.Servers[0]
	before, err := cpuSeconds(ctx, master)
	if err != nil {
		return figures{}, err
	}
	set, err := setVersion(ctx, master)
	if err != nil {
		return figures{}, err
	}
	w.Wait = c.wait
	res, err := load.Run(ctx, master.Addr.String(), w, d)
	if err != nil {
		return figures{}, err
	}
	if now, err := setVersion(ctx, master); err != nil || now != set {
		return figures{}, cmp.Or(err, errors.New("the in-sync set changed, so not every write waited for both replicas"))
	}
	after, err := cpuSeconds(ctx, master)
	if err != nil {
		return figures{}, err
	}
	return figures{res.Rate(), float64(res.Ops) / (after - before), res.P50, res.P99}, c.settle(ctx)
}

// setVersion returns the version of a picket master's in-sync set, and 0 for others.
func setVersion(ctx context.Context, master *lab.Process) (uint64, error) {
	info, err := master.Info(ctx)
	if err != nil || info.Picket == nil {
		return 0, err
	}
	return info.Picket.Set.Version, nil
}

// settle waits for the replicas to catch up, so that asynchronous ones do not
// work during another system's turn.
func (c contender) settle(ctx context.Context) error {
	_, err := c.group.WaitConverged(ctx)
	return err
}

// cpuSeconds returns the processor time that a server has used, on all its threads.
func cpuSeconds(ctx context.Context, server *lab.Process) (float64, error) {
	fields, err := server.Fields(ctx)
	if err != nil {
		return 0, err
	}
	user, errUser := strconv.ParseFloat(fields["used_cpu_user"], 64)
	system, errSystem := strconv.ParseFloat(fields["used_cpu_sys"], 64)
	return user + system, errors.Join(errUser, errSystem)
}
