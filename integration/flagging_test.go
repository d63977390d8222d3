package integration

import (
	"context"
	"fmt"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
)

// Clients refuse a master that is flagged, so the flag must be right even when
// no failover can follow.
func TestMasterIsFlaggedTrulyWithoutAMajority(t *testing.T) {
	t.Parallel()
	r := start(t, redis.spec(t))
	master, survivor := r.Servers[0], r.Sentinels[0]
	lab.Kill(r.Sentinels[1:]...)
	waitFlag := func(down bool) {
		t.Helper()
		must(t, lab.Wait(r.ctx, fmt.Sprint("s_down to be ", down), func(ctx context.Context) error {
			entry, err := survivor.MasterEntry(ctx)
			if err == nil && (entry.Flagged("s_down") != down || !down && entry.Flagged("disconnected")) {
				return fmt.Errorf("the flags are %s", entry["flags"])
			}
			return err
		}))
	}
	master.Kill()
	waitFlag(true)
	r.up(master)
	waitFlag(false)
	r.do(master, "REPLICAOF", master.Addr.Host, master.Addr.Port)
	waitFlag(true)
	r.do(master, "REPLICAOF", "NO", "ONE")
	waitFlag(false)
}
