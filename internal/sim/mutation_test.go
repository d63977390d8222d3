package sim

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// A mutation takes one safety rule out of the product's source.
type mutation struct {
	name   string
	breaks Rule
	edits  []edit
}

type edit struct{ file, old, new string }

const (
	gateFile   = "server/insync/gate.go"
	nodeFile   = "server/insync/node.go"
	ordersFile = "server/insync/orders.go"
	tickFile   = "server/insync/tick.go"
	fenceFile  = "sentinel/failover/fence.go"
	originFile = "server/insync/origin.go"
	diskFile   = "sentinel/failover/disk.go"
)

var keepServing = edit{nodeFile, "case n.hasLed:\n\t\treturn Wait", "case false:"}

var mutations = []mutation{
	{"early reply", LostWrite, []edit{{gateFile, "return Gate{Offset: offset}", "return Gate{}"}}},
	{"no fence", LostWrite, []edit{{ordersFile, "c = Change{Role: Park, Master: o.Self}\n", "\n"}, keepServing}},
	{"no fence in a switchover", StaleRead, []edit{{nodeFile, "n.stance == group.StanceMaster && now", "n.lead != nil && now"}}},
	{"drop before commit", LostWrite, []edit{{tickFile, "p.awaited && !p.recorded && !p.asked", "p.awaited"}}},
	{"no lease", StaleRead, []edit{{gateFile, "lastWrite, At: now}", "lastWrite}"}}},
	{"no wait for the old lease", StaleRead, []edit{{ordersFile, "n.promisedUntil()", "0"}}},
	{"reads show unacknowledged writes", LostWrite, []edit{{gateFile, "Offset: n.lead.lastWrite, At: now", "At: now"}}},
	{"add before catching up", LostWrite, []edit{{tickFile, "p.awaited && p.offset >= p.mustHold", "p.awaited"}}},
	{"a stock master is not stopped for a switchover", LostWrite, []edit{{"sentinel/failover/switchover.go", "return p.fence(p.master)", "return true"}}},
	{"any node may be chosen", LostWrite, []edit{{fenceFile, "p.chooseMember(filter(fenced, p.complete))", "p.chooseMember(fenced)"}}},
}

// storageMutations are those of the rules for restored data and failing disks.
var storageMutations = []mutation{
	{"any snapshot counts as whole", LostWrite, []edit{{originFile, "if whole {", "if true {"}}},
	{"no files count as whole", NeedlessLoss, []edit{{originFile, "if whole {", "if false {"}}},
	{"a second restart forgets the first", NeedlessLoss, []edit{{originFile, "m.Holds[:min(len(m.Holds), maxHolds-1)]", "m.Holds[:0]"}}},
	{"a restart forgets its lease", StaleRead, []edit{{originFile, "now + lease + leaseMargin", "now"}}},
	{"an order may be older than the data", LostWrite, []edit{
		{"server/insync/link.go", " && o.Term >= n.dataEpoch()", ""}, {ordersFile, " || n.predatesData(&o)", ""},
	}},
	{"no wait for other copies", BetterCopy, []edit{{fenceFile, "!force && p.awaitCopies(fenced)", "false"}}},
	{"a failing disk may take over", Flapping, []edit{{diskFile, "req.Cause == group.CauseDisk && c.diskFailing()", "false"}}},
	{"a failing disk keeps the role", Stuck, []edit{{diskFile, "!resting &&", "resting && false &&"}}},
}

var storageSeeds = flag.Int("storage-mutations", 0, "also try the storage mutations, with up to this many seeds each")

// TestSimulatorCatchesMissingRules builds the simulator against each mutation,
// and expects the seeds to break the promise that the rule keeps.
func TestSimulatorCatchesMissingRules(t *testing.T) {
	catch(t, mutations, 20000)
	if *storageSeeds > 0 {
		catch(t, storageMutations, *storageSeeds)
	}
}

func catch(t *testing.T, mutations []mutation, seeds int) {
	t.Helper()
	for _, m := range mutations {
		t.Run(m.name, func(t *testing.T) {
			cmd := seedsCommand(t, "-overlay", m.overlay(t), "-seeds", strconv.Itoa(seeds), "-until", string(m.breaks))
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
	replace := map[string]string{}
	for _, e := range m.edits {
		path, err := filepath.Abs(filepath.Join("..", "..", e.file))
		if err != nil {
			t.Fatal(err)
		}
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if n := strings.Count(string(source), e.old); n != 1 {
			t.Fatalf("%s has %q %d times, want once: point the mutation at the rule's present form", e.file, e.old, n)
		}
		replace[path] = tempFile(t, "mutated.go", []byte(strings.Replace(string(source), e.old, e.new, 1)))
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		t.Fatal(err)
	}
	return tempFile(t, "overlay.json", index)
}

func tempFile(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
