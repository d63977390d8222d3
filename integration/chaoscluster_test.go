package integration

import (
	"testing"

	"github.com/picket-ha/picket/internal/chaos/report"
)

func TestChaosDuringMoves(t *testing.T) {
	faults := []string{"crash@source-ready", "freeze@target-copying", "crash-with-leader@source-discarding", "cancel@ready"}
	run := runChaos(t, "", append([]string{"--shards", "2", "--json", "--seed", "5", "--down-after", "500ms", "--hold", "700ms", "--rate", "200"}, faults...)...)
	got := run.report(t).Runs[0]
	if run.status != 0 || got.Result != report.Passed || len(got.Faults) != len(faults) {
		showChaosLogs(t, got.Logs)
		t.Fatalf("status %d: %s", run.status, got.Conclusion())
	}
	if total := got.Totals; total.Acknowledged == 0 || total.Reads == 0 || total.MovesFinished == 0 || len(total.InMoves) == 0 {
		t.Errorf("the faults did not meet a cluster at work: %+v", total)
	}
	run.wantNothingLeft(t)
}
