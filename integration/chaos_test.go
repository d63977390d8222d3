package integration

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/picket-ha/picket/internal/chaos/fault"
	"github.com/picket-ha/picket/internal/chaos/history"
	"github.com/picket-ha/picket/internal/chaos/report"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

// chaosRun is a finished "picket chaos".
type chaosRun struct {
	status         int
	stdout, stderr string
	// temp is where it made its temporary files.
	temp string
}

// runChaos runs the tool. With interruptAt, it presses Ctrl-C when a line of
// progress has that text.
func runChaos(t *testing.T, interruptAt string, args ...string) chaosRun {
	t.Helper()
	run := chaosRun{temp: t.TempDir()}
	cmd := exec.CommandContext(t.Context(), labtest.Binary(t), append([]string{"chaos"}, args...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+run.temp)
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	progress, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(io.TeeReader(progress, &stderr)); lines.Scan(); {
		if interruptAt != "" && strings.Contains(lines.Text(), interruptAt) {
			_ = cmd.Process.Signal(syscall.SIGINT)
			interruptAt = ""
		}
	}
	_ = cmd.Wait() // the caller judges the status
	run.status, run.stdout, run.stderr = cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()
	t.Logf("picket chaos %s: status %d\n%s", strings.Join(args, " "), run.status, run.stderr)
	if _, reason, ok := strings.Cut(run.stderr, "cannot run partition"); ok {
		labtest.Skip(t, errors.New("no partitions"+strings.TrimSpace(reason)))
	}
	return run
}

func (r chaosRun) report(t *testing.T) *report.Report {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(r.stdout))
	decoder.DisallowUnknownFields()
	rep := new(report.Report)
	if err := decoder.Decode(rep); err != nil {
		t.Fatalf("the JSON report: %v\n%s", err, r.stdout)
	}
	return rep
}

func (r chaosRun) wantNothingLeft(t *testing.T) {
	t.Helper()
	if left, err := os.ReadDir(r.temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v (%v)", left, err)
	}
}

func changedMaster(f report.Fault) bool {
	return slices.ContainsFunc(f.Events, func(m report.Mark) bool { return strings.HasPrefix(m.Text, "+switch-master") })
}

// untilSentinelFailsOver repeats a run whose last system is stock Sentinel. A
// split vote, or a stall that puts it into TILT, can outlast the partition, and
// without a failover there is nothing to lose.
func untilSentinelFailsOver(t *testing.T, args ...string) (chaosRun, *report.Report) {
	t.Helper()
	const tries = 5
	for range tries {
		run := runChaos(t, "", slices.Concat([]string{"partition", "--json", "--down-after", "500ms"}, args)...)
		rep := run.report(t)
		if faults := rep.Runs[len(rep.Runs)-1].Faults; len(faults) != 1 {
			t.Fatalf("%d faults ran, want 1", len(faults))
		} else if changedMaster(faults[0]) {
			return run, rep
		}
	}
	t.Fatalf("Sentinel did not fail over in %d partitions", tries)
	return chaosRun{}, nil
}

func TestChaosFindsSentinelsLostWrites(t *testing.T) {
	t.Parallel()
	redis := labtest.Redis(t)
	run, rep := untilSentinelFailsOver(t, "--seed", "11", "--server", redis.Server[0], "--sentinel-cmd", redis.Sentinel[0])
	got := rep.Runs[0]
	if run.status != 1 || got.Result != report.Violated {
		t.Errorf("status %d, result %q", run.status, got.Result)
	}
	if total := got.Totals; total.Lost == 0 || total.StaleReads == 0 || total.Linearizable != history.NotLinearizable || total.Phantoms > 0 {
		t.Errorf("want lost writes, stale reads and no linearizability, but no phantoms: %+v", total)
	}
	if rep.Seed != 11 || !strings.Contains(run.stderr, "seed 11") || !strings.Contains(run.stderr, got.Logs) {
		t.Errorf("the seed and the logs (%s) are not both named", got.Logs)
	}
	for _, name := range []string{"timeline.log", "server-0.log", "sentinel-2.log"} {
		if text, err := os.ReadFile(filepath.Join(got.Logs, "group-1", name)); len(text) == 0 {
			t.Errorf("%s was not kept: %v", name, err)
		}
	}
}

func TestChaosCompareJudgesOnlyPicket(t *testing.T) {
	t.Parallel()
	labtest.Redis(t)
	file := filepath.Join(t.TempDir(), "chaos.html")
	run, rep := untilSentinelFailsOver(t, "--compare", "--html", file)
	if len(rep.Runs) != 2 || run.status != 0 || rep.Runs[0].Result != report.Passed || rep.Runs[1].Totals.Lost == 0 {
		t.Fatalf("status %d, want 0, with losses only under Redis Sentinel:\n%s", run.status, run.stdout)
	}
	run.wantNothingLeft(t)

	page, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"<h2>picket</h2>", "<h2>redis</h2>", "<polygon", "switch-master", "acknowledged writes lost", "</html>"} {
		if !bytes.Contains(page, []byte(want)) {
			t.Errorf("the page lacks %q", want)
		}
	}
	for _, outside := range []string{"src=", "http", "url(", "<link"} {
		if bytes.Contains(page, []byte(outside)) {
			t.Errorf("the page is not self-contained: it has %q", outside)
		}
	}
}

func TestChaosEveryFaultOnPicket(t *testing.T) {
	others := fault.Setting{NoNamespaces: errors.ErrUnsupported}.Names()
	partitions := slices.DeleteFunc(fault.Setting{}.Names(), func(name string) bool { return slices.Contains(others, name) })
	for name, faults := range map[string][]string{"processes": others, "partitions": partitions} {
		t.Run(name, func(t *testing.T) {
			run := runChaos(t, "", append([]string{"--json", "--down-after", "500ms", "--hold", "1500ms", "--rate", "200"}, faults...)...)
			got := run.report(t).Runs[0]
			if run.status != 0 || got.Result != report.Passed || len(got.Faults) != len(faults) {
				showChaosLogs(t, got.Logs)
				t.Fatalf("status %d: %s", run.status, got.Conclusion())
			}
			for _, f := range got.Faults {
				if f.Acknowledged == 0 || f.Reads == 0 || (f.LostWithEveryCopy > 0) != (f.Name == "kill-all") {
					t.Errorf("%s: %+v", f.Name, f.Counts)
				}
			}
			if !slices.ContainsFunc(got.Faults, changedMaster) {
				t.Error("no fault caused a failover")
			}
			run.wantNothingLeft(t)
		})
	}
}

func TestChaosPowerCutsAndFullDisks(t *testing.T) {
	t.Parallel()
	faults := slices.DeleteFunc(fault.Setting{Durable: true}.Names(), func(name string) bool {
		return slices.Contains(fault.Setting{}.Names(), name)
	})
	run := runChaos(t, "", append([]string{"--durable", "--json", "--down-after", "500ms", "--hold", "500ms", "--rate", "100"}, faults...)...)
	if got := run.report(t).Runs[0]; run.status != 0 || got.Result != report.Passed || len(got.Faults) != len(faults) {
		showChaosLogs(t, got.Logs)
		t.Fatalf("status %d: %s", run.status, got.Conclusion())
	}
}

func showChaosLogs(t *testing.T, dir string) {
	t.Helper()
	const shown = 16 << 10
	files, _ := filepath.Glob(filepath.Join(dir, "group-*", "*.log"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		t.Logf("--- %s\n%s", file, text[max(0, len(text)-shown):])
	}
}

func TestChaosReportsWhatRanWhenInterrupted(t *testing.T) {
	run := runChaos(t, "2/1000]", "--random", "1000", "--seed", "3", "--down-after", "500ms", "--parallel", "2", "--rate", "200")
	for _, want := range []string{"FAULT", "total", "no violation in", "stopped early: interrupted", "seed 3"} {
		if !strings.Contains(run.stdout, want) {
			t.Errorf("no %q in:\n%s", want, run.stdout)
		}
	}
	if run.status != 1 {
		t.Errorf("status %d, want 1", run.status)
	}
	run.wantNothingLeft(t)
}
