package rdb

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/server/keyspace"
)

func forEachPeer(t *testing.T, test func(*testing.T, lab.System)) {
	t.Run("redis", func(t *testing.T) { test(t, labtest.Redis(t)) })
	t.Run("valkey", func(t *testing.T) { test(t, labtest.Valkey(t)) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// saved has a server write its data, and loads the file.
func saved(t *testing.T, server *lab.Process) (*keyspace.Keyspace, error) {
	must(t, server.Do(t.Context(), "SAVE").Err())
	f, err := os.Open(filepath.Join(server.Dir(), "dump.rdb"))
	must(t, err)
	defer f.Close()
	ks, _, err := load(f)
	return ks, err
}

// A peer loads a dump, and saves it again in its own version and encodings.
func TestRoundTripThroughPeers(t *testing.T) {
	forEachPeer(t, func(t *testing.T, peer lab.System) {
		rng, ks := rand.New(rand.NewPCG(1, 0)), keyspace.New()
		scribble(ks, rng, 5000)
		var prose strings.Builder
		for range 20000 {
			fmt.Fprint(&prose, "word", rng.IntN(300))
		}
		for _, s := range []string{"", "-1", "007", "-40000", "2147483648", prose.String()} {
			ks.DB(3).Set(keyspace.NewKey([]byte(s)), keyspace.Item{Type: keyspace.String, Value: []byte(s)})
		}
		want := contents(ks)
		file := dump(t, ks, Aux{ReplID: strings.Repeat("a", 40), ReplOffset: 9}, 4096, func() { scribble(ks, rng, 20) })

		server := labtest.Server(t, peer)
		server.Kill()
		path := filepath.Join(server.Dir(), "dump.rdb")
		must(t, os.WriteFile(path, file, 0o600))
		checker := strings.TrimSuffix(peer.Server[0], "server") + "check-rdb"
		if out, err := exec.CommandContext(t.Context(), checker, path).CombinedOutput(); err != nil || !strings.Contains(string(out), "Checksum OK") {
			t.Fatalf("%s: %v\n%s", checker, err, out)
		}
		must(t, server.Start(t.Context()))
		must(t, lab.Wait(t.Context(), "the file to load", func(ctx context.Context) error { return server.Do(ctx, "DBSIZE").Err() }))

		// The eviction policy decides whether keys carry an idle time or a frequency.
		for _, policy := range []string{"noeviction", "allkeys-lru", "allkeys-lfu"} {
			must(t, server.Do(t.Context(), "CONFIG", "SET", "maxmemory-policy", policy).Err())
			loaded, err := saved(t, server)
			must(t, err)
			if !maps.Equal(contents(loaded), want) {
				t.Fatalf("%s: the data changed; %d keys of %d came back", policy, loaded.Len(), len(want))
			}
		}
	})
}
