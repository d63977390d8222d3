package monitor

import (
	"testing"

	"github.com/picket-ha/picket/internal/group"
)

// Redis takes any host, and port 0. Decisions copy a node's master into the record.
func TestMasterThatIsNoAddressIsLeftOut(t *testing.T) {
	f, w := readyFake(t)
	for _, master := range []string{"localhost 0", "[::1] 6379", "a,b 6379"} {
		f.set(func() { f.master = master })
		must(t, w.step(group.Probe, group.Addr{}))
		if info := w.Observation().Info; !info.IsReplica || !info.Master.IsZero() {
			t.Errorf("%q is seen as %+v", master, info.Master)
		}
	}
}
