// Command benchfailover puts picket and stock Sentinel through the same faults,
// on real processes, and prints the figures side by side as Markdown.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/integration/scenario"
	"github.com/picket-ha/picket/integration/scoreboard"
	"github.com/picket-ha/picket/internal/lab"
)

func main() {
	binary := flag.String("picket", "bin/picket", "the picket `program`")
	rows := flag.String("rows", "", "the faults to measure, separated by commas (default all): "+strings.Join(names(scenario.All(), rowName), ", "))
	systems := flag.String("systems", "", "the systems to measure, separated by commas (default all that are installed): "+strings.Join(names(columns(""), columnName), ", "))
	runs := flag.Int("n", 3, "runs of each fault on each system")
	together := flag.Int("together", 12, "how many of the runs that wait for stock Sentinel's timers go at once")
	var burden burden
	flag.IntVar(&burden.megabytes, "load", 0, "fill each group with this many `MB`, and keep its master under full load")
	flag.DurationVar(&burden.steady, "steady", 5*time.Second, "with -load, how long the load runs before each fault")
	flag.Parse()

	b := &bench{runs: *runs, together: *together, burden: burden, progress: os.Stderr}
	scoreboard.Main("benchfailover", func(ctx context.Context) error {
		if err := b.choose(*binary, *rows, *systems); err != nil {
			return err
		}
		return b.run(ctx, os.Stdout)
	})
}

// column is a system under test.
type column struct {
	name, title string
	system      lab.System
	stock       bool  // its sentinels are not picket's
	missing     error // why it cannot run here
}

func columns(binary string) []column {
	picket := lab.Picket(binary)
	redis, noRedis := lab.Redis()
	valkey, noValkey := lab.Valkey()
	return []column{
		{"redis", "Redis Sentinel", redis, true, noRedis},
		{"valkey", "Valkey Sentinel", valkey, true, noValkey},
		{"picket", "picket", picket, false, nil},
		{"picket-over-redis", "picket over Redis", picket.Over(redis), false, noRedis},
		{"picket-over-valkey", "picket over Valkey", picket.Over(valkey), false, noValkey},
	}
}

func rowName(s scenario.Scenario) string  { return s.Name }
func metricName(m scenario.Metric) string { return m.Name }
func columnName(c column) string          { return c.name }

// choose sets the rows and columns from the flags.
func (b *bench) choose(binary, rows, systems string) (err error) {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case b.runs < 1 || b.together < 1:
		return errors.New("-n and -together must be at least 1")
	case b.burden.megabytes < 0:
		return errors.New("-load must not be negative")
	}
	if binary, err = filepath.Abs(binary); err != nil {
		return err
	}
	if b.rows, err = selected(scenario.All(), rows, rowName); err != nil {
		return fmt.Errorf("-rows: %w", err)
	}
	for i, row := range b.rows {
		if b.burden.megabytes > 0 && !slices.Contains(names(row.Shows, metricName), failovers.Name) {
			b.rows[i].Shows = append(slices.Clip(row.Shows), failovers)
		}
	}
	chosen, err := selected(columns(binary), systems, columnName)
	if err != nil {
		return fmt.Errorf("-systems: %w", err)
	}
	for _, c := range chosen {
		switch {
		case c.missing == nil:
			b.columns = append(b.columns, c)
		case systems != "":
			return c.missing
		default:
			fmt.Fprintf(b.progress, "SKIPPED %s: %v\n", c.title, c.missing)
		}
	}
	return nil
}

// selected returns the items that list names, or all if it is empty.
func selected[T any](all []T, list string, name func(T) string) ([]T, error) {
	if list == "" {
		return all, nil
	}
	known := names(all, name)
	var chosen []T
	for word := range strings.SplitSeq(list, ",") {
		i := slices.Index(known, word)
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %s", word, strings.Join(known, ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func names[T any](all []T, name func(T) string) (words []string) {
	for _, item := range all {
		words = append(words, name(item))
	}
	return words
}

// run measures and prints. After an interruption it prints what it has.
func (b *bench) run(ctx context.Context, out io.Writer) error {
	b.measure(ctx)
	b.print(out)
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	failed := 0
	for _, t := range b.trials {
		// That stock Sentinel does not recover is a finding, not an error.
		if t.err != nil && !t.column.stock {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d runs of picket failed", failed)
	}
	return nil
}
