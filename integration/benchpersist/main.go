// Command benchpersist measures saving, loading and syncing beside Redis, and
// prints the figures as Markdown, each with its target and a verdict.
//
// The systems run one after the other, with their default settings but for the
// save rules. Each gets the same keys, and goes through the stages in order.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/picket-ha/picket/integration/scoreboard"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/load"
)

type bench struct {
	keys, valueSize, rounds int
	filter                  *regexp.Regexp
	// systems has picket first, and then Redis.
	systems       []lab.System
	out, progress io.Writer
}

func main() {
	b := &bench{out: os.Stdout, progress: os.Stderr, filter: regexp.MustCompile("")}
	binary := flag.String("picket", "bin/picket", "the picket `program`")
	alone := flag.Bool("alone", false, "leave Redis out")
	flag.IntVar(&b.keys, "keys", 5_000_000, "how many string keys")
	flag.IntVar(&b.valueSize, "value", 32, "the `bytes` in a value")
	flag.IntVar(&b.rounds, "n", 3, "how many rounds a figure is the median of")
	flag.TextVar(b.filter, "run", b.filter, "measure only the stages whose names match this `regexp`")
	flag.Parse()

	scoreboard.Main("benchpersist", func(ctx context.Context) error {
		if err := b.choose(*binary, *alone); err != nil {
			return err
		}
		return b.run(ctx)
	})
}

// choose checks the flags, and sets the systems from them.
func (b *bench) choose(binary string, alone bool) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case b.rounds < 1 || b.keys < 1 || b.keys > load.MaxNumbers || b.valueSize < 8:
		return fmt.Errorf("-n must be positive, -keys from 1 to %d, and -value at least 8", load.MaxNumbers)
	}
	path, err := filepath.Abs(binary)
	if b.systems = []lab.System{lab.Picket(path)}; alone || err != nil {
		return err
	}
	redis, err := lab.Redis()
	b.systems = append(b.systems, redis)
	return err
}

func (b *bench) run(ctx context.Context) error {
	var results []scoreboard.Results
	var errs []error
	for _, system := range b.systems {
		r, err := b.measure(ctx, system)
		if results = append(results, r); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", system.Name, err))
		}
	}
	fmt.Fprintf(b.out, "%d keys with values of %d bytes. The median of %d rounds, on %s/%s with %d cores.\n\n",
		b.keys, b.valueSize, b.rounds, runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	var figures []scoreboard.Figure
	for _, stage := range stages {
		figures = append(figures, stage.figures...)
	}
	scoreboard.Print(b.out, b.systems, figures, results)
	return errors.Join(errs...)
}

// measure takes one system through the stages.
func (b *bench) measure(ctx context.Context, system lab.System) (scoreboard.Results, error) {
	all := scoreboard.Results{}
	s, err := b.start(ctx, system)
	if err != nil {
		return all, err
	}
	defer s.group.Close()
	for _, stage := range stages {
		if !b.filter.MatchString(stage.name) {
			continue
		}
		for range b.rounds {
			values, err := stage.run(s, ctx)
			if err != nil {
				return all, fmt.Errorf("%s: %w\n%s", stage.name, err, s.group.Logs())
			}
			for i, f := range stage.figures {
				all[f.Name] = append(all[f.Name], values[i])
				fmt.Fprintf(b.progress, "%-7s %-45s %s\n", system.Name, f.Name, f.Show(values[i]))
			}
		}
	}
	return all, nil
}
