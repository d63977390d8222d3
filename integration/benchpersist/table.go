package main

import (
	"fmt"
	"slices"
	"strings"
)

// figure is a row of the table.
type figure struct {
	name   string
	format string // of a value, with its unit
	target target
}

func (f figure) show(value float64) string { return fmt.Sprintf(f.format, value) }

// target is what picket's value is to reach. The zero value sets none.
type target struct {
	text string
	// met compares picket's value with Redis's. Without needsPeer it ignores that.
	met       func(own, peer float64) bool
	needsPeer bool
}

var halfOfRedis = target{"half of Redis's", func(own, peer float64) bool { return own <= peer/2 }, true}

func under(limit float64, unit string) target {
	return target{text: fmt.Sprintf("under %g%s", limit, unit), met: func(own, _ float64) bool { return own < limit }}
}

// results has the value of each round, by the figure's name.
type results map[string][]float64

func (b *bench) print(all []results) {
	row := func(cells ...string) { fmt.Fprintf(b.out, "| %s |\n", strings.Join(cells, " | ")) }
	header := []string{"Case"}
	for _, s := range b.systems {
		header = append(header, s.Name)
	}
	row(append(header, "Target", "Verdict")...)
	fmt.Fprintf(b.out, "|---|%s---|---|\n", strings.Repeat("--:|", len(b.systems)))
	for _, stage := range stages {
		for _, f := range stage.figures {
			if len(all[0][f.name]) > 0 {
				row(f.cells(all)...)
			}
		}
	}
}

func (f figure) cells(all []results) []string {
	cells := []string{f.name}
	var medians []float64
	for _, r := range all {
		if rounds := slices.Sorted(slices.Values(r[f.name])); len(rounds) > 0 {
			medians = append(medians, rounds[len(rounds)/2])
			cells = append(cells, f.show(rounds[len(rounds)/2]))
		} else {
			cells = append(cells, "failed")
		}
	}
	verdict := ""
	switch t := f.target; {
	case t.met == nil || (t.needsPeer && len(medians) < 2):
	case t.met(medians[0], medians[len(medians)-1]):
		verdict = "met"
	default:
		verdict = "MISSED"
	}
	return append(cells, f.target.text, verdict)
}
