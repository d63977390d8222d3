package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

//go:embed page.html
var pageSource string

var page = template.Must(template.New("page").Funcs(template.FuncMap{"join": strings.Join}).Parse(pageSource))

// The geometry of a timeline, in pixels.
const (
	plotWidth    = 1100 // at least; a long run scrolls
	minPerSecond = 8    // keeps a brief fault wide enough to click
	minTickSpace = 70
	baseline     = 86 // where throughput is zero; page.html draws around it
	plotHeight   = 60 // of the workload's full rate
)

// timeline is a drawing of consecutive faults in one group.
type timeline struct {
	Label  string
	Width  int
	Bands  []band
	Steps  []tick
	Events []tick
	Axis   []tick
	// Acknowledged and Failed are the points of two polygons.
	Acknowledged, Failed string
}

// band is one fault: Width until it was healed, Whole until it was checked.
type band struct {
	X, Width, Whole int
	Link, Text      string
	Violated        bool
}

type tick struct {
	X    int
	Text string
}

type runView struct {
	*Run
	Groups  []timeline
	Details []faultView
}

type faultView struct {
	Fault
	ID       string
	Open     bool
	Timeline timeline
	Story    []storyLine
}

type storyLine struct {
	Mark
	Step bool
}

// WriteHTML writes one page that loads nothing and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	view := struct {
		*Report
		Rows  []row
		Views []runView
	}{Report: r, Rows: r.rows()}
	for i := range r.Runs {
		view.Views = append(view.Views, r.view(i))
	}
	return page.Execute(w, view)
}

func (r *Report) view(run int) runView {
	const maxOpen = 3 // a longer run starts folded, which keeps the page quick
	v := runView{Run: r.Runs[run]}
	groups := map[int][]Fault{}
	for _, f := range v.Faults {
		groups[f.Group] = append(groups[f.Group], f)
		v.Details = append(v.Details, faultView{
			Fault: f, ID: anchor(run, f), Open: len(v.Faults) <= maxOpen,
			Timeline: r.detail(run, f), Story: story(f),
		})
	}
	for _, g := range slices.Sorted(maps.Keys(groups)) {
		v.Groups = append(v.Groups, r.overview(run, groups[g]))
	}
	return v
}

func anchor(run int, f Fault) string { return fmt.Sprintf("run%d-fault%d", run+1, f.Number) }

// story merges steps and events in order of time.
func story(f Fault) []storyLine {
	var lines []storyLine
	for _, m := range f.Steps {
		lines = append(lines, storyLine{m, true})
	}
	for _, m := range f.Events {
		lines = append(lines, storyLine{m, false})
	}
	slices.SortStableFunc(lines, func(a, b storyLine) int { return int(10 * (a.At - b.At)) })
	return lines
}

// scale maps times in a run to pixels.
type scale struct {
	origin, span Millis
	width        int
}

func (s scale) x(at Millis) int { return int((at - s.origin) / s.span * Millis(s.width)) }

func (s scale) ticks(start Millis, marks []Mark) []tick {
	var ticks []tick
	for _, m := range marks {
		ticks = append(ticks, tick{s.x(start + m.At), m.Text})
	}
	return ticks
}

// axis labels round times, as close together as they fit.
func (s scale) axis() []tick {
	step := time.Minute
	for _, d := range []time.Duration{30000, 10000, 5000, 2000, 1000, 500, 200, 100} {
		if d *= time.Millisecond; s.x(s.origin+MillisOf(d)) >= minTickSpace {
			step = d
		}
	}
	var ticks []tick
	for at := time.Duration(0); MillisOf(at) < s.span; at += step {
		ticks = append(ticks, tick{s.x(s.origin + MillisOf(at)), at.String()})
	}
	return ticks
}

// overview draws a group's faults, and of the events only changes of master.
func (r *Report) overview(run int, faults []Fault) timeline {
	last := faults[len(faults)-1]
	s := scale{origin: faults[0].Start, span: max(last.Start+last.Duration-faults[0].Start, 1)}
	s.width = max(plotWidth, int(s.span/1000*minPerSecond))
	t := r.draw(run, s, faults)
	t.Label = fmt.Sprintf("Group %d", last.Group)
	for _, f := range faults {
		switches := slices.DeleteFunc(slices.Clone(f.Events), func(m Mark) bool { return !strings.HasPrefix(m.Text, "+switch-master") })
		t.Events = append(t.Events, s.ticks(f.Start, switches)...)
	}
	return t
}

func (r *Report) detail(run int, f Fault) timeline {
	s := scale{origin: f.Start, span: max(f.Duration, 1), width: plotWidth}
	t := r.draw(run, s, []Fault{f})
	t.Label = fmt.Sprintf("Fault %d", f.Number)
	t.Steps, t.Events = s.ticks(f.Start, f.Steps), s.ticks(f.Start, f.Events)
	return t
}

func (r *Report) draw(run int, s scale, faults []Fault) timeline {
	t := timeline{Width: s.width, Axis: s.axis()}
	for _, f := range faults {
		began := s.x(f.Start)
		if len(f.Steps) > 0 {
			began = s.x(f.Start + f.Steps[0].At)
		}
		t.Bands = append(t.Bands, band{
			X: began, Width: max(s.x(f.Start+f.Healed)-began, 1), Whole: max(s.x(f.Start+f.Duration)-began, 1),
			Link: anchor(run, f), Text: fmt.Sprintf("%d %s", f.Number, f.Name), Violated: len(f.Violations) > 0,
		})
	}
	t.Acknowledged = r.polygon(s, faults, func(s Sample) int { return s.Acknowledged })
	t.Failed = r.polygon(s, faults, func(s Sample) int { return s.Failed })
	return t
}

// polygon outlines a rate as steps, with points only where it changes.
func (r *Report) polygon(s scale, faults []Fault, count func(Sample) int) string {
	var b strings.Builder
	fmt.Fprintf(&b, "0,%d", baseline)
	level := baseline
	for _, f := range faults {
		for i, sample := range f.Throughput {
			at := Millis(i) * MillisOf(Bucket)
			covered := max(min(MillisOf(Bucket), f.Duration-at), 1)
			share := float64(count(sample)) / float64(covered/1000) / float64(r.Rate)
			if y := baseline - int(min(share, 1.1)*plotHeight); y != level {
				x := s.x(f.Start + at)
				fmt.Fprintf(&b, " %d,%d %d,%d", x, level, x, y)
				level = y
			}
		}
	}
	fmt.Fprintf(&b, " %d,%d %d,%d", s.width, level, s.width, baseline)
	return b.String()
}
