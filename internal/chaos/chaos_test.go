package chaos

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/chaos/fault"
	"github.com/picket-ha/picket/internal/chaos/history"
	"github.com/picket-ha/picket/internal/chaos/report"
	"github.com/picket-ha/picket/internal/chaos/workload"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

func options() Options {
	return Options{Repeat: 1, Parallel: 1, Rate: 400, DownAfter: time.Second, NoNamespaces: errors.New("none here"), Progress: io.Discard}
}

func TestBadOptions(t *testing.T) {
	for want, edit := range map[string]func(*Options){
		"--random must be":                func(o *Options) { o.Random = maxFaults + 1 },
		"--repeat must be":                func(o *Options) { o.Repeat = 1 << 30 },
		"--parallel must be":              func(o *Options) { o.Parallel = 0 },
		"--shards must be":                func(o *Options) { o.Shards = -1 },
		"it needs --shards":               func(o *Options) { o.Faults = []string{"crash-both"} },
		"which needs --shards":            func(o *Options) { o.Faults = []string{"crash@ready"} },
		`unknown aim "soon"`:              func(o *Options) { o.Shards, o.Faults = 3, []string{"crash@source-soon"} },
		"--rate must be":                  func(o *Options) { o.Rate = 0 },
		"--hold must be":                  func(o *Options) { o.Hold = -1 },
		"--down-after must be":            func(o *Options) { o.DownAfter = 1000 },
		"does not go with named":          func(o *Options) { o.Random, o.Faults = 5, []string{"crash"} },
		"cannot run partition: none here": func(o *Options) { o.Faults = []string{"crash", "partition"} },
		"cannot run partition: none":      func(o *Options) { o.Faults = []string{"crash+partition"} },
	} {
		o := options()
		edit(&o)
		if err := o.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLeavingOutPartitionsIsSaid(t *testing.T) {
	for _, random := range []int{0, 100} {
		o := options()
		o.Random = random
		plan, notes, err := o.plan()
		if err != nil || len(plan) == 0 || slices.ContainsFunc(plan, func(f fault.Fault) bool { return strings.Contains(f.Name(), "partition") }) {
			t.Errorf("plan %v, error %v", plan, err)
		}
		if want := []string{"Partitions are left out: none here."}; !slices.Equal(notes, want) {
			t.Errorf("notes %q, want %q", notes, want)
		}
	}
}

func TestMeasure(t *testing.T) {
	at := time.UnixMilli
	writes := []workload.Write{
		{At: at(10), Outcome: history.Acknowledged},
		{At: at(120), Outcome: history.Unknown},
		{At: at(130), Outcome: history.Refused},
		{At: at(260), Outcome: history.Acknowledged},
	}
	var f report.Fault
	measure(&f, writes, at(0), at(290))
	if want := (report.Counts{Acknowledged: 2, Refused: 1, Unknown: 1}); f.Gap != 250 || f.Counts != want {
		t.Errorf("gap %v, counts %+v", f.Gap, f.Counts)
	}
	if want := []report.Sample{{Acknowledged: 1}, {Failed: 2}, {Acknowledged: 1}}; !slices.Equal(f.Throughput, want) {
		t.Errorf("throughput %v, want %v", f.Throughput, want)
	}
	if measure(&f, writes, at(0), at(1000)); f.Gap != 740 {
		t.Errorf("a gap that never ends counts as %v, want 740 ms", f.Gap)
	}
}

// A loss far back in the history is invisible to the checks between faults.
func TestLastCheckCoversEveryWrite(t *testing.T) {
	t.Parallel()
	ctx, o := t.Context(), options()
	o.DownAfter = maxDownAfter // so that no stall causes a failover, and losses of its own
	g, err := startGroup(ctx, &runner{opt: o, system: System{System: labtest.Redis(t)}}, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer g.close()
	plan, err := fault.Setting{}.Named([]string{"freeze-replica"}, 1, time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	try := func(last bool) *report.Fault {
		result, err := g.try(ctx, plan[0], last)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	if result := try(false); len(result.Violations) > 0 {
		t.Fatalf("violations in a healthy group: %q", result.Violations)
	}
	if err := g.lab.Servers[0].Do(ctx, "DEL", g.ledger.all()[0].Key).Err(); err != nil {
		t.Fatal(err)
	}
	if result := try(true); result.Lost == 0 || len(result.Violations) != 1 {
		t.Fatalf("lost %d, violations %q", result.Lost, result.Violations)
	}
}

func TestServerThatCannotStart(t *testing.T) {
	broken := lab.Command{"sh", "-c", "echo bad directive; exit 3"}
	rep, err := Run(t.Context(), options(), System{Server: broken, Sentinel: broken})
	if err != nil {
		t.Fatal(err)
	}
	if run := rep.Runs[0]; run.Result != report.Incomplete || !strings.Contains(run.Error, "bad directive") {
		t.Fatalf("%s: %s", run.Result, run.Error)
	}
}
