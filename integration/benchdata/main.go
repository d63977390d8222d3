// Command benchdata measures the data server beside Redis and Valkey, and prints
// the figures as Markdown, each with its target and a verdict.
//
// The systems take turns within each round, so that whatever else the machine
// does falls on all alike. A figure is the median of the rounds. The cases are
// data, in cases.go.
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
	"time"

	"github.com/picket-ha/picket/integration/scoreboard"
	"github.com/picket-ha/picket/internal/lab"
)

type bench struct {
	rounds   int
	duration time.Duration
	filter   *regexp.Regexp
	aside    bool // include the cases that are held aside
	list     bool
	profiles string // a directory, or empty

	// systems has picket first, and then what it is compared with.
	systems  []system
	cores    []int
	out      io.Writer
	progress io.Writer
}

// system is a server to measure.
type system struct {
	lab.System
	stock bool
}

func main() {
	b := &bench{out: os.Stdout, progress: os.Stderr, filter: regexp.MustCompile("")}
	binary := flag.String("picket", "bin/picket", "the picket `program`")
	baseline := flag.String("baseline", "", "another picket `program`, to count as a peer")
	alone := flag.Bool("alone", false, "leave Redis and Valkey out")
	flag.TextVar(b.filter, "run", b.filter, "measure only the cases whose names match this `regexp`")
	flag.BoolVar(&b.aside, "aside", true, "include the cases that are held aside; turn it off while tuning")
	flag.BoolVar(&b.list, "list", false, "only print the names of the cases")
	flag.IntVar(&b.rounds, "n", 3, "rounds of each measurement")
	flag.DurationVar(&b.duration, "d", 200*time.Millisecond, "the length of a round")
	flag.StringVar(&b.profiles, "profile", "", "write a CPU profile of picket for each case to this `directory`")
	flag.Parse()

	scoreboard.Main("benchdata", func(ctx context.Context) error {
		if err := b.choose(*binary, *baseline, *alone); err != nil {
			return err
		}
		return b.run(ctx)
	})
}

// choose checks the flags, and sets the systems from them.
func (b *bench) choose(binary, baseline string, alone bool) (err error) {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case b.rounds < 1 || b.duration <= 0:
		return errors.New("-n and -d must be positive")
	}
	for _, own := range [][2]string{{"picket", binary}, {"baseline", baseline}} {
		if own[1] == "" {
			continue
		}
		path, err := filepath.Abs(own[1])
		if err != nil {
			return err
		}
		s := lab.Picket(path)
		s.Name = own[0]
		b.systems = append(b.systems, system{System: s})
	}
	for _, find := range []func() (lab.System, error){lab.Redis, lab.Valkey} {
		switch peer, err := find(); {
		case alone:
		case err != nil:
			fmt.Fprintln(b.progress, "SKIPPED:", err)
		default:
			b.systems = append(b.systems, system{peer, true})
		}
	}
	b.cores, err = allowedCores()
	return err
}

// selected reports whether the flags ask for a case. With -list it prints the
// name, and reports false.
func (b *bench) selected(name string, aside bool) bool {
	chosen := b.filter.MatchString(name) && (b.aside || !aside)
	if chosen && b.list {
		fmt.Fprintln(b.out, name)
	}
	return chosen && !b.list
}

// run measures each part, which prints its own table. One that fails does not
// keep the others from running.
func (b *bench) run(ctx context.Context) error {
	if !b.list {
		fmt.Fprintf(b.out, "The median of %d rounds of %v, on %s/%s with %d cores.\n", b.rounds, b.duration, runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	}
	var errs []error
	for _, part := range []func(context.Context) error{b.speed, b.memory, b.pauses} {
		if ctx.Err() == nil {
			errs = append(errs, part(ctx))
		}
	}
	return errors.Join(errs...)
}
