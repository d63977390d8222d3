package report

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// maxListed is how many faults with violations the table spells out for each
// run. JSON and the page have them all.
const maxListed = 10

// row sums up one kind of fault on one system.
type row struct {
	Name, System string
	Summary
}

// rows has the systems next to each other for each kind of fault, and ends with
// their totals. Overlapping faults, named "a+b", make one kind.
func (r *Report) rows() []row {
	var kinds []string
	byKind := make([]map[string][]Fault, len(r.Runs))
	for i, run := range r.Runs {
		byKind[i] = map[string][]Fault{}
		for _, f := range run.Faults {
			kind := f.Name
			if strings.Contains(kind, "+") {
				kind = "two at once"
			}
			byKind[i][kind] = append(byKind[i][kind], f)
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	var rows []row
	for _, kind := range slices.Compact(kinds) {
		for i, run := range r.Runs {
			if faults := byKind[i][kind]; faults != nil {
				rows = append(rows, row{kind, run.System, summarize(faults)})
			}
		}
	}
	for _, run := range r.Runs {
		rows = append(rows, row{"total", run.System, run.Totals})
	}
	return rows
}

// LostText keeps the two kinds of loss apart.
func (c Counts) LostText() string {
	if c.LostWithEveryCopy > 0 {
		return fmt.Sprintf("%d (+%d*)", c.Lost, c.LostWithEveryCopy)
	}
	return fmt.Sprint(c.Lost)
}

// WriteTable writes a row for each kind of fault, then each run's conclusion.
func (r *Report) WriteTable(w io.Writer) error {
	var b bytes.Buffer
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FAULT\tSYSTEM\tRUNS\tMEDIAN GAP\tWORST GAP\tWRITES\tLOST\tSTALE\tLINEARIZABLE\tCONVERGED")
	for _, row := range r.rows() {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%d\t%s\t%d\t%s\t%d/%d\n", row.Name, row.System, row.Faults, row.MedianGap, row.WorstGap,
			row.Acknowledged, row.LostText(), row.StaleReads, row.Linearizable, row.Converged, row.Faults)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, run := range r.Runs {
		run.writeConclusion(&b)
	}
	fmt.Fprintln(&b)
	for _, note := range r.Notes {
		fmt.Fprintln(&b, note)
	}
	fmt.Fprintf(&b, "seed %d\n", r.Seed)
	_, err := b.WriteTo(w)
	return err
}

func (r *Run) writeConclusion(b *bytes.Buffer) {
	fmt.Fprintf(b, "\n%s: %s\n", r.System, r.Conclusion())
	if note := r.MovesNote(); note != "" {
		fmt.Fprintf(b, "  %s\n", note)
	}
	listed := 0
	for _, f := range r.Faults {
		if len(f.Violations) == 0 {
			continue
		}
		if listed++; listed > maxListed {
			fmt.Fprintf(b, "  and %d more, which --json and --html show\n", r.Totals.Violated-maxListed)
			break
		}
		fmt.Fprintf(b, "  fault %d, %s, in group %d at %s\n", f.Number, f.Title(), f.Group, f.Began)
		for _, v := range f.Violations {
			fmt.Fprintf(b, "    %s\n", v)
		}
	}
	if note := r.EveryCopyNote(); note != "" {
		fmt.Fprintf(b, "  * %s\n", note)
	}
	if r.Logs != "" {
		fmt.Fprintf(b, "  logs: %s\n", r.Logs)
	}
}

// Line sums up the fault for a progress display.
func (f *Fault) Line() string {
	s := fmt.Sprintf("%-40s gap %-8s", f.Title(), f.Gap)
	switch {
	case len(f.Violations) > 0:
		return s + " VIOLATION: " + strings.Join(f.Violations, "; ")
	case f.LostWithEveryCopy > 0:
		return s + fmt.Sprintf(" %d writes lost with every copy", f.LostWithEveryCopy)
	default:
		return s + " " + string(f.Linearizable)
	}
}
