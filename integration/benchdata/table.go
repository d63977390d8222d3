package main

import (
	"fmt"
	"io"
	"strings"
	"time"
)

type table struct {
	title string
	field []contender
	rows  []row
}

type row struct {
	name  string
	cells []figures // one for each contender
}

// print writes the rows measured so far, once for each kind of figure.
func (t *table) print(out io.Writer) {
	if len(t.rows) == 0 {
		return
	}
	fmt.Fprintf(out, "\n## %s\n", t.title)
	t.printRates(out, "Thousand operations a second", func(f figures) float64 { return f.rate })
	t.printRates(out, "Thousand operations for each CPU second of the master", func(f figures) float64 { return f.perCPU })
	t.printCells(out, "Milliseconds for a batch, p50 / p99", func(r row, i int) string {
		const ms = float64(time.Millisecond)
		return fmt.Sprintf("%.2f / %.2f", float64(r.cells[i].p50)/ms, float64(r.cells[i].p99)/ms)
	})
}

func (t *table) printRates(out io.Writer, caption string, rate func(figures) float64) {
	t.printCells(out, caption+" (in brackets, picket's figure divided by that one)", func(r row, i int) string {
		text := fmt.Sprintf("%.0f", rate(r.cells[i])/1000)
		if i > 0 {
			text += fmt.Sprintf(" (%.2fx)", rate(r.cells[0])/rate(r.cells[i]))
		}
		return text
	})
}

func (t *table) printCells(out io.Writer, caption string, cell func(r row, i int) string) {
	const nameWidth, cellWidth = 24, 15
	line := func(name string, text func(i int) string) {
		fmt.Fprintf(out, "| %-*s |", nameWidth, name)
		for i := range t.field {
			fmt.Fprintf(out, " %*s |", cellWidth, text(i))
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintf(out, "\n%s:\n\n", caption)
	line("", func(i int) string { return t.field[i].name })
	line(strings.Repeat("-", nameWidth), func(int) string { return strings.Repeat("-", cellWidth-1) + ":" })
	for _, r := range t.rows {
		line(r.name, func(i int) string { return cell(r, i) })
	}
}
