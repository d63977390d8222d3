package integration

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/scale"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

func TestManyMastersDieAtOnce(t *testing.T) {
	const groups, replicas = 5, 1
	over(t, bothWays, func(t *testing.T, kind servers) {
		spec := scale.CrowdSpec(kind.system(t), groups, replicas)
		spec.DownAfter = time.Minute // only the kill may cause a failover
		crowd, err := scale.BootCrowd(t.Context(), labtest.New(t, spec), replicas)
		must(t, err)
		recoveries, err := crowd.KillMasters(t.Context())
		must(t, err)
		if len(recoveries) != groups {
			t.Errorf("%d of %d groups are back", len(recoveries), groups)
		}
	})
}

// The flooded sentinel is the only one, so it must probe, decide and announce.
func TestFailoverUnderAFloodOfClients(t *testing.T) {
	t.Parallel()
	spec := picket.spec(t)
	spec.Sentinels = spec.Sentinels[:1]
	r := start(t, spec)
	old := r.converge()
	flood, err := scale.StartFlood(r.ctx, r.Sentinels[0], 100)
	must(t, err)
	defer flood.Stop()
	must(t, lab.Wait(r.ctx, "the flood to be served", func(context.Context) error {
		if flood.Received() < 1<<20 {
			return errors.New("few replies so far")
		}
		return nil
	}))

	// Only probes can find a frozen master.
	fault := time.Now()
	old.Freeze()
	r.event(fault, "+switch-master")
	flood.Stop()
	if r.converge() == old {
		t.Error("the frozen master is still the master")
	}
}
