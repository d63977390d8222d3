package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/lab/ledger"
)

var kills = flag.Int("kills", 4, "how often TestKillsLoseNothing kills its server")

// ballast is how many keys are there to make a snapshot take a while.
const ballast = 5000

// The kills fall in the middle of writes, saves and rewrites, and now and then of
// a start. They leave the page cache alone; the server's own tests cut the power.
func TestKillsLoseNothing(t *testing.T) {
	t.Parallel()
	server, books := startToKill(t, "appendonly yes", "appendfsync always")
	for kill := range *kills {
		if err := killAndAudit(t, server, books, kill%4 == 3); err != nil {
			t.Fatalf("kill %d: %v", kill, err)
		}
	}
	log := server.Log()
	t.Logf("%d kills, %d acknowledged writes, %d rewrites, %d saves, %d torn ends", *kills, books.Writes(),
		strings.Count(log, "rewrote the"), strings.Count(log, "saved"), strings.Count(log, "cutting off"))
}

func TestKillsLoseWritesWithSnapshotsAlone(t *testing.T) {
	t.Parallel()
	server, books := startToKill(t, "appendonly no")
	for range 20 { // a kill may come just after a save
		switch err := killAndAudit(t, server, books, false); {
		case errors.Is(err, ledger.ErrLost):
			return
		case err != nil:
			t.Fatal(err)
		}
	}
	t.Fatal("the audit has seen no loss")
}

func startToKill(t *testing.T, config ...string) (*lab.Process, *ledger.Ledger) {
	t.Helper()
	server := labtest.Server(t, labtest.Picket(t), append(config, "save 3600 1", "enable-debug-command yes")...)
	must(t, server.Do(t.Context(), "DEBUG", "POPULATE", ballast, "ballast", 100).Err())
	must(t, server.Do(t.Context(), "SAVE").Err())
	return server, &ledger.Ledger{Watch: true}
}

// killAndAudit returns what the restarted server lacks. With twice, it is also
// killed while it starts.
func killAndAudit(t *testing.T, server *lab.Process, books *ledger.Ledger, twice bool) error {
	t.Helper()
	ctx := t.Context()
	before, stop := books.Writes(), books.Work(server.Options())
	err := lab.Wait(ctx, "a write", func(context.Context) error {
		if books.Writes() == before {
			return errors.New("none is acknowledged")
		}
		return nil
	})
	time.Sleep(rand.N(60 * time.Millisecond))
	server.Kill()
	stop()
	must(t, err)
	if twice {
		must(t, server.Spawn())
		time.Sleep(rand.N(30 * time.Millisecond))
	}
	must(t, server.Restart(ctx))
	var keys []string
	must(t, lab.Wait(ctx, "the data to be loaded", func(ctx context.Context) (err error) {
		keys, err = server.Do(ctx, "KEYS", "ballast*").StringSlice()
		return err
	}))
	if len(keys) != ballast {
		return fmt.Errorf("%d of %d untouched keys are left", len(keys), ballast)
	}
	return books.Audit(ctx, server.Options())
}
