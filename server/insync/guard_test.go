package insync

import (
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

func TestGuardedNodeThatPassedForAMasterClosesItsClients(t *testing.T) {
	for _, phase := range []group.Phase{group.Steady, group.Fencing} {
		for _, saidMaster := range []bool{true, false} {
			n := New(Config{ID: "r1", Run: "r1", Timeout: DefaultTimeout, Managed: true}, nil, time.Hour)
			o := order("r1", 1)
			o.Phase = phase
			if c, err := n.Apply(o, Place{IsMaster: saidMaster}, time.Hour); err != nil || c.CloseClients != saidMaster {
				t.Errorf("in phase %v, after saying master (%t): %+v, %v", phase, saidMaster, c, err)
			}
		}
	}
}
