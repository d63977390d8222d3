package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/picket-ha/picket/integration/scenario"
	"github.com/picket-ha/picket/internal/lab"
)

func (b *bench) print(out io.Writer) {
	line := func(cells []string) { fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | ")) }
	fmt.Fprintln(out)
	line(append([]string{"Fault", "Figure"}, names(b.columns, func(c column) string { return c.title })...))
	fmt.Fprintf(out, "|---|---|%s\n", strings.Repeat("--:|", len(b.columns)))
	for _, row := range b.rows {
		fault := row.Fault
		for _, m := range row.Shows {
			line(append([]string{fault, m.Name}, names(b.columns, func(c column) string { return b.cell(row, c, m) })...))
			fault = ""
		}
	}
	fmt.Fprintf(out, `
Median (worst) of %d runs, on %s/%s with %d CPUs. 3 servers and 3 sentinels on loopback,
down-after 1000 unless stated, %d writes/s through go-redis with retries off and a %v timeout.
Stock Sentinel has no Raft leader, so one of its sentinels stands in.
`, b.runs, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), lab.DefaultRate, lab.DefaultTimeout)
	if b.burden.megabytes > 0 {
		fmt.Fprintln(out, b.burden)
	} else {
		fmt.Fprintf(out, "Its failovers are measured up to %d at a time, and everything else alone.\n", b.together)
	}
}

func (b *bench) cell(row scenario.Scenario, c column, m scenario.Metric) string {
	var values []float64
	failed := 0
	for _, t := range b.trials {
		switch {
		case !t.done || t.row.Name != row.Name || t.column.name != c.name:
		case t.err != nil:
			failed++
		default:
			values = append(values, m.Of(t.result))
		}
	}
	var parts []string
	if n := len(values); n > 0 {
		slices.Sort(values)
		median := (values[(n-1)/2] + values[n/2]) / 2
		parts = append(parts, fmt.Sprintf("%s (%s)", format(m, median), format(m, values[n-1])))
	}
	if failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", failed))
	}
	return strings.Join(parts, ", ")
}

func format(m scenario.Metric, value float64) string {
	switch {
	case !m.Millis:
		return fmt.Sprint(value)
	case value >= 2000:
		return fmt.Sprintf("%.1f s", value/1000)
	}
	return fmt.Sprintf("%.0f ms", value)
}
