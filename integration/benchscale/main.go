// Command benchscale measures sentinels under many groups and many clients, and
// prints the figures as Markdown.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/integration/scoreboard"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/light"
)

type bench struct {
	picket  lab.System
	systems []string

	masters, replicas   int
	downAfter, patience time.Duration

	groups, failovers int
	window            time.Duration

	clients int
}

var systemNames = []string{"redis", "picket-over-redis", "picket"}

func main() {
	light.Main()
	var b bench
	binary := flag.String("picket", "bin/picket", "the picket `program`")
	parts := flag.String("parts", "mass,many,flood", "what to measure")
	systems := flag.String("systems", strings.Join(systemNames, ","), "mass: the systems to measure")
	flag.IntVar(&b.masters, "masters", 100, "mass: how many groups lose their masters at once")
	flag.IntVar(&b.replicas, "replicas", 2, "mass: replicas in each group")
	flag.DurationVar(&b.downAfter, "down-after", time.Second, "mass: down-after-milliseconds, which also sets the time between pings")
	flag.DurationVar(&b.patience, "patience", 15*time.Second, "mass: how long to wait for the groups to come back")
	flag.IntVar(&b.groups, "groups", 3000, "many: how many groups of light nodes; each takes 6 descriptors in a sentinel")
	flag.IntVar(&b.failovers, "failovers", 5, "many: how many failovers to time")
	flag.DurationVar(&b.window, "window", 20*time.Second, "many: how long to measure CPU time; lookups and the flood get a quarter of it")
	flag.IntVar(&b.clients, "clients", 500, "flood: how many clients")
	flag.Parse()
	b.systems = strings.Split(*systems, ",")

	scoreboard.Main("benchscale", func(ctx context.Context) error {
		return b.run(ctx, *binary, strings.Split(*parts, ","))
	})
}

func (b *bench) run(ctx context.Context, binary string, chosen []string) error {
	parts := map[string]func(context.Context) error{"mass": b.mass, "many": b.many, "flood": b.flood}
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case min(b.masters, b.replicas, b.groups, b.failovers, b.clients) < 1 || min(b.patience, b.window) < time.Second:
		return errors.New("counts must be at least 1, and times at least 1s")
	case slices.ContainsFunc(chosen, func(name string) bool { return parts[name] == nil }):
		return errors.New("-parts takes mass, many and flood")
	case slices.ContainsFunc(b.systems, func(name string) bool { return !slices.Contains(systemNames, name) }):
		return fmt.Errorf("-systems takes %s", strings.Join(systemNames, ", "))
	}
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	b.picket = lab.Picket(binary)
	fmt.Printf("On %s/%s with %d CPUs, which all processes share. 3 sentinels on loopback.\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	var errs []error
	for _, name := range chosen {
		if err := parts[name](ctx); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// inLab runs work in a new lab in which nothing has started. If that fails, the
// error has the ends of the sentinels' logs.
func inLab(spec lab.Spec, work func(*lab.Lab) error) error {
	const shown = 2 << 10
	l, err := lab.New(spec)
	if err != nil {
		return err
	}
	if err = work(l); err != nil && !errors.Is(err, context.Canceled) {
		for _, s := range l.Sentinels {
			log := s.Log()
			err = fmt.Errorf("%w\n--- %s\n%s", err, s, log[max(0, len(log)-shown):])
		}
	}
	return errors.Join(err, l.Close())
}

func heading(title string, columns ...string) {
	fmt.Printf("\n%s\n\n", title)
	row(columns...)
	fmt.Printf("|---|%s\n", strings.Repeat("--:|", len(columns)-1))
}

func row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

// percentile formats the value that p percent of times do not exceed.
func percentile(times []time.Duration, p int) string {
	if len(times) == 0 {
		return "none"
	}
	slices.Sort(times)
	d := times[(len(times)*p+99)/100-1]
	switch {
	case d >= 2*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}
