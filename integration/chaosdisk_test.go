package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab/labtest"
)

// The servers here overrule --durable, so the checks have something to find.
func TestChaosFindsServersThatKeepNoFiles(t *testing.T) {
	t.Parallel()
	script := filepath.Join(t.TempDir(), "forgetful.sh")
	must(t, os.WriteFile(script, fmt.Appendf(nil, "exec '%s' server \"$1\" --appendonly no\n", labtest.Binary(t)), 0o600))
	run := runChaos(t, "", "--durable", "--json", "--down-after", "500ms", "--hold", "200ms", "--rate", "100", "--server", "sh "+script, "power-cut")
	found := strings.Join(run.report(t).Runs[0].Faults[0].Violations, "\n")
	if run.status != 1 || !strings.Contains(found, "acknowledged writes lost") {
		t.Errorf("status %d, with these violations: %s", run.status, found)
	}
}
