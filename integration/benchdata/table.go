package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// target is what picket's figures are to reach, as multiples of the better
// peer's. Zero sets none.
type target struct {
	rate float64 // at least
	p99  float64 // at most
}

func (t target) String() string {
	if t.p99 == 0 {
		return fmt.Sprintf("%gx", t.rate)
	}
	return fmt.Sprintf("%gx, p99 %gx", t.rate, t.p99)
}

type table struct {
	systems []system
	rows    []row
}

type row struct {
	name   string
	target target
	aside  bool
	cells  []figures // one for each system
}

// ratios divides each of picket's figures by the best that any peer has for it.
func (r row) ratios() (rate, perCPU, p99 float64) {
	own, best := r.cells[0], r.cells[1]
	for _, f := range r.cells[2:] {
		best.rate, best.perCPU, best.p99 = max(best.rate, f.rate), max(best.perCPU, f.perCPU), min(best.p99, f.p99)
	}
	return own.rate / best.rate, own.perCPU / best.perCPU, float64(own.p99) / float64(best.p99)
}

func (r row) verdict() string {
	rate, perCPU, p99 := r.ratios()
	var misses []string
	switch {
	case rate >= r.target.rate:
	case perCPU >= r.target.rate:
		misses = append(misses, "rate (met per CPU second)")
	default:
		misses = append(misses, "rate")
	}
	if r.target.p99 > 0 && p99 > r.target.p99 {
		misses = append(misses, "p99")
	}
	if len(misses) == 0 {
		return "met"
	}
	return "MISSED " + strings.Join(misses, ", ")
}

func (r row) summary() string {
	own := r.cells[0]
	text := fmt.Sprintf("%-52s %7s k/s %7s k/CPU s, busy %s", r.name, thousands(own.rate), thousands(own.perCPU), own.busy())
	if len(r.cells) > 1 {
		rate, perCPU, p99 := r.ratios()
		text += fmt.Sprintf(": %.2fx, %.2fx per CPU s, p99 %.2fx", rate, perCPU, p99)
	}
	return text
}

func thousands(n float64) string {
	if n < 100_000 {
		return fmt.Sprintf("%.1f", n/1000)
	}
	return fmt.Sprintf("%.0f", n/1000)
}

func (f figures) busy() string {
	if f.loadBusy == 0 {
		return fmt.Sprintf("%.0f / -", 100*f.serverBusy)
	}
	return fmt.Sprintf("%.0f / %.0f", 100*f.serverBusy, 100*f.loadBusy)
}

func (f figures) latencies() string {
	const ms = float64(time.Millisecond)
	return fmt.Sprintf("%.2f / %.2f / %.2f", float64(f.p50)/ms, float64(f.p99)/ms, float64(f.p999)/ms)
}

// printTable writes a Markdown table. The first line is its header.
func printTable(out io.Writer, title, caption string, lines [][]string) {
	if len(lines) < 2 {
		return
	}
	fmt.Fprintf(out, "\n## %s\n\n%s\n\n", title, caption)
	for i, cells := range lines {
		fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
		if i == 0 {
			fmt.Fprintf(out, "|---|%s\n", strings.Repeat("--:|", len(cells)-1))
		}
	}
}

// print writes the rows measured so far.
func (t *table) print(out io.Writer) {
	header := []string{"Case"}
	for _, s := range t.systems {
		header = append(header, s.Name)
	}
	times, rates := [][]string{header}, [][]string{slices.Concat(header, []string{"Busy %"})}
	if len(t.systems) > 1 {
		rates[0] = append(rates[0], "Rate", "Per CPU s", "p99", "Target", "Verdict")
	}
	for _, r := range t.rows {
		if r.aside {
			r.name += " †"
		}
		rate, latency := []string{r.name}, []string{r.name}
		for _, f := range r.cells {
			rate, latency = append(rate, thousands(f.rate)+" / "+thousands(f.perCPU)), append(latency, f.latencies())
		}
		if rate = append(rate, r.cells[0].busy()); len(r.cells) > 1 {
			a, b, c := r.ratios()
			rate = append(rate, fmt.Sprintf("%.2fx", a), fmt.Sprintf("%.2fx", b), fmt.Sprintf("%.2fx", c), r.target.String(), r.verdict())
		}
		rates, times = append(rates, rate), append(times, latency)
	}
	printTable(out, "Throughput", `Thousand commands a second / for each CPU second of the server. P is the pipeline depth, and
there are 50 connections unless stated. Busy is how much of the time picket / the load had work.
A ratio is picket's figure over the better peer's. † marks a case that is never used for tuning.`, rates)
	printTable(out, "Latency", "Milliseconds from sending a batch to its last reply: p50 / p99 / p99.9.", times)
}
