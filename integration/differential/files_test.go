package differential

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/resp"
)

// startOnFileOf starts picket on what another server saves.
func startOnFileOf(t *testing.T, other *lab.Process) (*lab.Process, error) {
	if err := dial(t, other, 2).do("SAVE").Err(); err != nil {
		t.Fatal(err)
	}
	ours := labtest.New(t, lab.Spec{Servers: lab.Nodes(1, labtest.Picket(t).Server)}).Servers[0]
	if err := os.Rename(filepath.Join(other.Dir(), "dump.rdb"), filepath.Join(ours.Dir(), "dump.rdb")); err != nil {
		t.Fatal(err)
	}
	if err := ours.Start(t.Context()); err != nil {
		return ours, err
	}
	return ours, awaitLoaded(t, ours)
}

func TestFilesOfPeersLoadEqual(t *testing.T) {
	forEachPeer(t, func(t *testing.T, _ string, peer lab.System) {
		server := labtest.Server(t, peer, "list-compress-depth 1", "maxmemory-policy allkeys-lfu")
		theirs := dial(t, server, 2)
		fillEncodings(theirs)
		giveFieldsTimes(theirs)
		theirs.do("FUNCTION", "LOAD", library)
		theirs.do("XADD", "once", "IDMP", "producer", "message", "*", "f", "v")
		churn(theirs, 0, &stringFamily, &streamFamily, &referenceFamily, &fieldExpiryFamily)
		loaded, err := startOnFileOf(t, server)
		if err != nil {
			t.Fatal(err)
		}
		ours := dial(t, loaded, 2)
		wantSameContents(t, ours.contents(), theirs.contents(), 0)
		if got := ours.do("FCALL", "one", "0"); got.Int != 1 {
			t.Errorf("the function gives %s", show(got))
		}
	})
}

// A cluster node's file has the sizes of its slots.
func TestFilesOfClusterNodesLoad(t *testing.T) {
	forEachPeer(t, func(t *testing.T, _ string, peer lab.System) {
		l := labtest.New(t, lab.Spec{Servers: lab.Nodes(1, peer.Server, "cluster-enabled yes", "cluster-require-full-coverage no")})
		server := l.Servers[0]
		port, err := l.SparePort()
		if err == nil {
			err = errors.Join(server.AppendConfig("cluster-port "+strconv.Itoa(port)), server.Start(t.Context()))
		}
		if err != nil {
			t.Fatal(err)
		}
		dial(t, server, 2).do("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
		err = lab.Wait(t.Context(), "the cluster", func(ctx context.Context) error { return server.Do(ctx, "SET", "k", "v").Err() })
		if err != nil {
			t.Fatal(err)
		}
		loaded, err := startOnFileOf(t, server)
		if err != nil || dial(t, loaded, 2).do("GET", "k").Text != "v" {
			t.Fatalf("the key is missing: %v", err)
		}
	})
}

// The master is asked once, the replica keeps its data, and INFO says why.
func TestTypesThatPicketLacksAreRefusedByName(t *testing.T) {
	master, replica := labtest.Server(t, labtest.Redis(t)), labtest.Server(t, labtest.Picket(t))
	theirs, ours := dial(t, master, 2), dial(t, replica, 2)
	follow(t, replica, master)
	awaitMark(theirs, ours)
	for _, c := range []struct{ write, says string }{
		{"ARSET odd 1 x", `an array of Redis 8.8, at key "odd" of database 15`},
		{"VADD odd VALUES 2 1 1 e", `a module value of the type vectorset, version 0, at key "odd" of database 15`},
	} {
		theirs.do(strings.Fields(c.write)...)
		err := lab.Wait(t.Context(), "the refusal", func(context.Context) error {
			if got := field(t, replica, "master_link_error"); !strings.Contains(got, c.says) {
				return fmt.Errorf("INFO has %q", got)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		if wait, _ := strconv.Atoi(field(t, replica, "master_link_retry_in_seconds")); wait < 2 || ours.do("GET", "mark").Kind == resp.KindNull {
			t.Fatalf("it tries again in %d s, or has lost its data", wait)
		}
		theirs.do("DEL", "odd")
		follow(t, replica, master)
		awaitMark(theirs, ours)
	}
}

func awaitLoaded(t *testing.T, p *lab.Process) error {
	return lab.Wait(t.Context(), "the file to load", func(ctx context.Context) error { return p.Do(ctx, "DBSIZE").Err() })
}
