package report

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/chaos/history"
)

func faultOf(number int) Fault {
	f := Fault{
		Number: number, Name: "crash", Group: 1 + number%2, Start: Millis(number) * 1000, Duration: 2000, Healed: 1200,
		Gap: Millis(number), Acknowledged: 700, Reads: 50, Linearizable: history.Linearizable, Converged: true,
		Steps: []Mark{{50, "kill -9 the master"}},
	}
	for i := range 20 {
		f.Throughput = append(f.Throughput, Sample{Acknowledged: 38 + i%3})
		f.Events = append(f.Events, Mark{Millis(60 + i), "+switch-master group 10.0.1.2 6379 10.0.2.2 6379"})
	}
	return f
}

func reportOf(faults ...Fault) *Report {
	run := &Run{System: "picket", Faults: faults}
	run.Conclude()
	return &Report{Seed: math.MaxUint64, Rate: 400, Planned: len(faults), Runs: []*Run{run}}
}

func render(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var b bytes.Buffer
	if err := write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestResult(t *testing.T) {
	for name, tc := range map[string]struct {
		edit func(*Run)
		want Result
	}{
		"clean":                {func(*Run) {}, Passed},
		"lost with every copy": {func(r *Run) { r.Faults[0].LostWithEveryCopy = 9 }, Passed},
		"violation":            {func(r *Run) { r.Faults[0].Violations = []string{"lost"} }, Violated},
		"checker timed out":    {func(r *Run) { r.Faults[0].Linearizable = history.Undecided }, Incomplete},
		"interrupted":          {func(r *Run) { r.Error = "interrupted" }, Incomplete},
		"nothing ran":          {func(r *Run) { r.Faults = nil }, Incomplete},
	} {
		run := &Run{Faults: []Fault{faultOf(1), faultOf(2)}}
		tc.edit(run)
		if run.Conclude(); run.Result != tc.want {
			t.Errorf("%s: %q, want %q", name, run.Result, tc.want)
		}
	}
}

func TestTable(t *testing.T) {
	bad, wiped := faultOf(30), faultOf(20)
	bad.Lost, bad.Violations = 7, []string{"7 acknowledged writes lost"}
	wiped.LostWithEveryCopy = 500
	r := reportOf(bad, wiped, faultOf(10))
	r.Runs[0].Logs = "/kept"
	got := strings.Join(strings.Fields(render(t, r.WriteTable)), " ")
	for _, want := range []string{
		"crash picket 3 20 ms 30 ms 2100 7 (+500*) 0 ok 3/3",
		"violations in 1 of 3 faults", "fault 30, crash", "7 acknowledged writes lost",
		"500 acknowledged writes were lost with every copy", "logs: /kept", "seed 18446744073709551615",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in: %s", want, got)
		}
	}
}

func TestJSONRoundTrip(t *testing.T) {
	want, got := reportOf(faultOf(1)), new(Report)
	if err := json.Unmarshal([]byte(render(t, want.WriteJSON)), got); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("read back %+v, want %+v", got.Runs[0], want.Runs[0])
	}
}

func TestPageKeepsTextAsText(t *testing.T) {
	const markup = `"><script>alert(1)</script>`
	f := faultOf(1)
	f.Events[0].Text, f.Violations = markup, []string{markup}
	r := reportOf(f)
	r.Runs[0].System, r.Runs[0].Server = markup, []string{markup}
	if got := render(t, r.WriteHTML); strings.Contains(got, "<script") || !strings.Contains(got, "&lt;script") {
		t.Fatalf("markup was not escaped:\n%s", got)
	}
}

func TestPageOfAThousandFaults(t *testing.T) {
	var faults []Fault
	for i := range 1000 {
		faults = append(faults, faultOf(i+1))
	}
	got := render(t, reportOf(faults...).WriteHTML)
	if n := strings.Count(got, "<details"); n != 1000 || strings.Contains(got, " open>") {
		t.Errorf("%d faults, want 1000, all folded", n)
	}
	if !strings.Contains(got, `href="#run1-fault1000"`) || !strings.Contains(got, `id="run1-fault1000"`) {
		t.Error("the timeline does not link to the last fault")
	}
	if len(got) > 12<<20 {
		t.Errorf("the page has %d bytes", len(got))
	}
}

func TestEmptyRunRenders(t *testing.T) {
	r := reportOf()
	for _, write := range []func(io.Writer) error{r.WriteTable, r.WriteHTML, r.WriteJSON} {
		if got := render(t, write); !strings.Contains(got, "18446744073709551615") {
			t.Errorf("no seed in: %s", got)
		}
	}
}
