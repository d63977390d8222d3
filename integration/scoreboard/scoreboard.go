// Package scoreboard runs a benchmark, and prints its figures as a Markdown table with a
// column for each system, and each figure's target and verdict.
package scoreboard

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/lab"
)

// Figure is a row of the table.
type Figure struct {
	Name   string
	Format string // of a value, with its unit
	Target Target
}

// Show formats a value.
func (f Figure) Show(value float64) string { return fmt.Sprintf(f.Format, value) }

// Target is what picket's value is to reach. The zero value sets none.
type Target struct {
	Text string
	// Met compares picket's value with Redis's. Without NeedsPeer it ignores that.
	Met       func(own, peer float64) bool
	NeedsPeer bool
}

// The targets that take no number.
var (
	HalfOfRedis  = Target{"half of Redis's", func(own, peer float64) bool { return own <= peer/2 }, true}
	AtLeastRedis = Target{"at least Redis's", func(own, peer float64) bool { return own >= peer }, true}
	None         = Target{Text: "0", Met: func(own, _ float64) bool { return own == 0 }}
)

// Under is met by a value below limit.
func Under(limit float64, unit string) Target {
	return Target{Text: fmt.Sprintf("under %g%s", limit, unit), Met: func(own, _ float64) bool { return own < limit }}
}

// Results has one system's value of each round, by the figure's name.
type Results map[string][]float64

// Print writes the median of each figure that picket has. all has the results of each
// of systems: picket's first, and then Redis's.
func Print(out io.Writer, systems []lab.System, figures []Figure, all []Results) {
	row := func(cells ...string) { fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | ")) }
	header := []string{"Case"}
	for _, s := range systems {
		header = append(header, s.Name)
	}
	row(append(header, "Target", "Verdict")...)
	fmt.Fprintf(out, "|---|%s---|---|\n", strings.Repeat("--:|", len(systems)))
	for _, f := range figures {
		if len(all[0][f.Name]) > 0 {
			row(f.cells(all)...)
		}
	}
}

func (f Figure) cells(all []Results) []string {
	cells, medians := []string{f.Name}, make([]float64, max(len(all), 2))
	for i, r := range all {
		rounds := slices.Sorted(slices.Values(r[f.Name]))
		switch {
		case len(rounds) == 0:
			cells = append(cells, "failed")
			continue
		case f.Target.Text == None.Text:
			medians[i] = slices.Max(rounds) // no round's loss may hide behind a median
		default:
			medians[i] = rounds[len(rounds)/2]
		}
		cells = append(cells, f.Show(medians[i]))
	}
	verdict := ""
	switch t := f.Target; {
	case t.Met == nil || t.NeedsPeer && (len(all) < 2 || len(all[1][f.Name]) == 0):
	case t.Met(medians[0], medians[1]):
		verdict = "met"
	default:
		verdict = "MISSED"
	}
	return append(cells, f.Target.Text, verdict)
}
