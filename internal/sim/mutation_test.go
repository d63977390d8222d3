package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A mutation takes one safety rule out of the product's source.
type mutation struct {
	name     string
	file     string
	old, new string
	breaks   Rule
}

var mutations = []mutation{
	{
		"early reply", "server/insync/gate.go",
		"return Gate{Offset: offset}", "return Gate{}", LostWrite,
	},
	{
		"no fence", "sentinel/failover/fence.go",
		"p.deliver(n)\n\t\treturn p.stands(n, group.StanceFenced)", "return true", LostWrite,
	},
	{
		"drop before commit", "server/insync/tick.go",
		"failing && p.awaited && !p.recorded && !p.asked", "failing && p.awaited", LostWrite,
	},
	{
		"no lease", "server/insync/gate.go",
		"Gate{Offset: n.lead.lastWrite, At: now}", "Gate{Offset: n.lead.lastWrite}", StaleRead,
	},
	{
		"no wait for the old lease", "server/insync/orders.go",
		"n.promisedUntil()", "0", StaleRead,
	},
	{
		"reads show unacknowledged writes", "server/insync/gate.go",
		"Gate{Offset: n.lead.lastWrite, At: now}", "Gate{At: now}", LostWrite,
	},
	{
		"add before catching up", "server/insync/tick.go",
		"p.awaited && p.offset >= p.mustHold", "p.awaited", LostWrite,
	},
	{
		"any node may be chosen", "sentinel/failover/fence.go",
		"p.chooseMember(filter(fenced, p.member))", "p.chooseMember(fenced)", LostWrite,
	},
}

// TestSimulatorCatchesMissingRules builds the simulator against each mutation,
// and expects the seeds to break the promise that the rule keeps.
func TestSimulatorCatchesMissingRules(t *testing.T) {
	for _, m := range mutations {
		t.Run(m.name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", m.overlay(t), "-run", "^TestSeeds$", "-seeds", "100000", "-until", string(m.breaks))
			out, err := cmd.CombinedOutput()
			if err == nil || !strings.Contains(string(out), ": "+string(m.breaks)+": ") {
				t.Fatalf("want a %s, got: %v\n%s", m.breaks, err, out)
			}
			t.Log(strings.TrimSpace(strings.Split(string(out), "\n")[1]))
		})
	}
}

// overlay writes the file that makes the go command build the mutated source.
func (m mutation) overlay(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", m.file))
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(string(source), m.old); n != 1 {
		t.Fatalf("%s has %q %d times, want once: point the mutation at the rule's present form", m.file, m.old, n)
	}
	dir := t.TempDir()
	mutated, overlay := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json")
	index, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{path: mutated}})
	if err != nil {
		t.Fatal(err)
	}
	for name, data := range map[string][]byte{mutated: []byte(strings.Replace(string(source), m.old, m.new, 1)), overlay: index} {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return overlay
}
