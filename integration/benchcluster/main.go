// Command benchcluster measures a picket cluster beside Redis Cluster and Valkey's,
// through a failover and a rebalance, and prints the figures as Markdown, each with
// its target and a verdict. Every round has a new cluster.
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
)

type bench struct {
	keys, members, rounds int
	cases                 *regexp.Regexp
	// systems has picket first, and then Redis.
	systems       []lab.System
	out, progress io.Writer
}

// trial is one case: its figures, and how to get a value for each.
type trial struct {
	name    string
	figures []scoreboard.Figure
	run     func(context.Context, lab.System) ([]float64, error)
}

func main() {
	b := &bench{out: os.Stdout, progress: os.Stderr, cases: regexp.MustCompile("")}
	binary := flag.String("picket", "bin/picket", "the picket `program`")
	peers := flag.Int("peers", 2, "how many of Redis and Valkey to measure too")
	flag.IntVar(&b.keys, "keys", 1_000_000, "how many strings the case \"rebalance\" has")
	flag.IntVar(&b.members, "members", 500_000, "how many members a collection has in the case \"collections\"")
	flag.IntVar(&b.rounds, "n", 3, "how many rounds a figure is the median of")
	flag.TextVar(b.cases, "run", b.cases, "measure only those of failover, rebalance and collections that match this `regexp`")
	flag.Parse()

	scoreboard.Main("benchcluster", func(ctx context.Context) error {
		if err := b.choose(*binary, *peers); err != nil {
			return err
		}
		return b.run(ctx)
	})
}

// choose checks the flags, and sets the systems from them.
func (b *bench) choose(binary string, peers int) error {
	finders := []func() (lab.System, error){lab.Redis, lab.Valkey}
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case min(b.rounds, b.keys, b.members) < 1 || peers < 0 || peers > len(finders):
		return errors.New("-n, -keys and -members must be positive, and -peers from 0 to 2")
	}
	path, err := filepath.Abs(binary)
	b.systems = []lab.System{lab.Picket(path)}
	for _, find := range finders[:peers] {
		peer, missing := find()
		if missing != nil {
			fmt.Fprintln(b.progress, "SKIPPED:", missing)
			break
		}
		b.systems = append(b.systems, peer)
	}
	return err
}

func (b *bench) run(ctx context.Context) error {
	all := make([]scoreboard.Results, len(b.systems))
	for i := range all {
		all[i] = scoreboard.Results{}
	}
	var figures []scoreboard.Figure
	var errs []error
	for _, t := range []trial{failoverTrial(), b.stringsTrial(), b.collectionsTrial()} {
		if b.cases.MatchString(t.name) {
			figures, errs = append(figures, t.figures...), append(errs, b.measure(ctx, t, all))
		}
	}
	fmt.Fprintf(b.out, `%d shards with one replica each, on loopback, on %s/%s with %d cores. The median of %d rounds;
of errors and losses, the worst. Each client sends a write every %v, and waits for its reply.
After an error it reads the slot table again; go-redis is told to, by ReloadState.
For the failover, down-after and cluster-node-timeout are %v.

`, shards, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.rounds, pace, quickTimeout)
	scoreboard.Print(b.out, b.systems, figures, all)
	return errors.Join(errs...)
}

// measure has the systems take turns within each round.
func (b *bench) measure(ctx context.Context, t trial, all []scoreboard.Results) error {
	var errs []error
	for range b.rounds {
		for i, system := range b.systems {
			values, err := t.run(ctx, system)
			if ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				errs = append(errs, fmt.Errorf("%s on %s: %w", t.name, system.Name, err))
				continue
			}
			for j, f := range t.figures {
				all[i][f.Name] = append(all[i][f.Name], values[j])
				fmt.Fprintf(b.progress, "%-7s %-70s %s\n", system.Name, f.Name, f.Show(values[j]))
			}
		}
	}
	return errors.Join(errs...)
}
