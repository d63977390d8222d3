package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/lab/load"
)

// warmUpShare is the part of a round's length that is run before it, unmeasured.
const warmUpShare = 8

// figures are those of one round, or the medians of several.
type figures struct {
	rate, perCPU   float64
	p50, p99, p999 time.Duration
	// The shares of the time in which the master and the load had work.
	serverBusy, loadBusy float64
}

// speed measures the selected cases of every suite.
func (b *bench) speed(ctx context.Context) error {
	t := table{systems: b.systems}
	defer t.print(b.out)
	var errs []error
	for _, s := range suites() {
		s.cases = slices.DeleteFunc(s.cases, func(c benchCase) bool { return !b.selected(s.nameOf(c), c.aside) })
		if len(s.cases) > 0 && ctx.Err() == nil {
			errs = append(errs, b.runSuite(ctx, s, &t))
		}
	}
	return errors.Join(errs...)
}

func (b *bench) runSuite(ctx context.Context, s suite, t *table) error {
	f, err := b.start(ctx, s.setup)
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	defer f.close()
	if len(s.fill) > 0 {
		if err := f.fill(ctx, s.workload(s.fill)); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	for _, c := range s.cases {
		r := row{name: s.nameOf(c), target: c.target, aside: c.aside}
		if r.cells, err = b.measure(ctx, f, r.name, s.workloadOf(c)); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		t.rows = append(t.rows, r)
		fmt.Fprintln(b.progress, r.summary())
	}
	return nil
}

// measure returns the figures of each contender.
func (b *bench) measure(ctx context.Context, f field, name string, w load.Workload) (cells []figures, err error) {
	drivers := make([]*load.Driver, len(f))
	for i, c := range f {
		w := w
		if !c.stock {
			w.Wait = 0 // picket waits for its replicas unasked
		}
		if drivers[i], err = load.Dial(ctx, c.server, w); err != nil {
			return nil, fmt.Errorf("%s: %w", c.Name, err)
		}
		defer drivers[i].Close()
		drivers[i].Spin = c.spin
	}
	rounds := make([][]figures, len(f))
	err = b.profiled(ctx, f[0], name, func() error {
		for turn := range b.rounds * len(f) {
			i := (turn + turn/len(f)) % len(f)
			got, err := f[i].round(ctx, drivers[i], b.duration)
			if err != nil {
				return fmt.Errorf("%s: %w", f[i].Name, err)
			}
			rounds[i] = append(rounds[i], got)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, all := range rounds {
		cells = append(cells, medians(all))
	}
	return cells, nil
}

func medians(all []figures) figures {
	return figures{
		rate:       median(all, func(f figures) float64 { return f.rate }),
		perCPU:     median(all, func(f figures) float64 { return f.perCPU }),
		p50:        median(all, func(f figures) time.Duration { return f.p50 }),
		p99:        median(all, func(f figures) time.Duration { return f.p99 }),
		p999:       median(all, func(f figures) time.Duration { return f.p999 }),
		serverBusy: median(all, func(f figures) float64 { return f.serverBusy }),
		loadBusy:   median(all, func(f figures) float64 { return f.loadBusy }),
	}
}

func median[R any, T float64 | time.Duration](rounds []R, figure func(R) T) T {
	var values []T
	for _, r := range rounds {
		values = append(values, figure(r))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// round also checks that the group has stayed whole. For picket, that means that
// both replicas are still in the in-sync set.
func (c *contender) round(ctx context.Context, d *load.Driver, length time.Duration) (figures, error) {
	if _, err := d.Run(ctx, length/warmUpShare); err != nil {
		return figures{}, err
	}
	before, err := c.cpuSeconds(ctx)
	if err != nil {
		return figures{}, err
	}
	set, err := c.setVersion(ctx)
	if err != nil {
		return figures{}, err
	}
	res, err := d.Run(ctx, length)
	if err != nil {
		return figures{}, err
	}
	after, err := c.cpuSeconds(ctx)
	if err != nil {
		return figures{}, err
	}
	if now, err := c.setVersion(ctx); err != nil || now != set {
		return figures{}, cmp.Or(err, errors.New("the in-sync set changed, so not every write waited for both replicas"))
	}
	f := figures{rate: res.Rate(), perCPU: float64(res.Ops) / (after - before), p50: res.P50, p99: res.P99, p999: res.P999}
	if f.serverBusy = f.rate / f.perCPU; c.spin {
		f.loadBusy = res.Busy
	}
	return f, c.settle(ctx)
}

var notInFileName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// profiled calls work, and takes a CPU profile of c meanwhile if -profile asks.
func (b *bench) profiled(ctx context.Context, c *contender, name string, work func() error) error {
	if b.profiles == "" {
		return work()
	}
	if err := errors.Join(os.MkdirAll(b.profiles, 0o755), c.master.Do(ctx, "DEBUG", "CPU-PROFILE", "START").Err()); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	profile, err := c.master.Do(ctx, "DEBUG", "CPU-PROFILE", "STOP").Text()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(b.profiles, notInFileName.ReplaceAllString(name, "-")+".pprof"), []byte(profile), 0o644)
}
