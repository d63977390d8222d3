package differential

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

var olderRedis = flag.String("older-redis", "", "directories of other releases of Redis to replicate with, separated as in PATH")

const library = "#!lua name=lib\nredis.register_function{function_name='one', callback=function() return 1 end, flags={'no-writes'}}"

func follow(t *testing.T, replica, master *lab.Process) {
	dial(t, replica, 2).do("REPLICAOF", master.Addr.Host, strconv.Itoa(master.Addr.Port))
}

func field(t *testing.T, p *lab.Process, name string) string {
	fields, err := p.Fields(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return fields[name]
}

// awaitMark writes a key on a master, and waits until a replica has it.
func awaitMark(master, replica *client) {
	master.t.Helper()
	master.do("SELECT", "15")
	replica.do("SELECT", "15")
	mark := master.do("INCR", "mark").Text
	err := lab.Wait(master.t.Context(), "the replica to catch up", func(context.Context) error {
		if got := replica.do("GET", "mark"); got.Text != mark {
			return fmt.Errorf("its mark is %s, not %s", show(got), mark)
		}
		return nil
	})
	if err != nil {
		master.t.Fatal(err)
	}
}

// churn sends each family's random requests to a database of its own.
func churn(c *client, round uint64, families ...*family) {
	for i, f := range families {
		c.do("SELECT", strconv.Itoa(i))
		g := generator{Rand: rand.New(rand.NewPCG(*seed+round, uint64(i))), family: f, times: int(round) * *requests}
		for range *requests / 10 {
			// The random reads change nothing, and Redis 6.2 exits on some of their counts.
			if args := g.request(); !slices.Contains([]string{"select", "swapdb", "flushall", "move", "srandmember", "hrandfield", "zrandmember"}, args[0]) {
				c.do(args...)
			}
		}
	}
}

func wantSameContents(t *testing.T, got, want map[string]stored, slack int64) {
	t.Helper()
	for _, key := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		if a, b := got[key], want[key]; a.value != b.value || !near(a.expireAt, b.expireAt, slack) {
			t.Fatalf("seed %d: %.40q is\n%.3000q until %d, not\n%.3000q until %d", *seed, key, a.value, a.expireAt, b.value, b.expireAt)
		}
	}
}

// Neither peer can follow the other, but each can follow a picket that does.
func TestBridgeBetweenPeers(t *testing.T) {
	forEachPeer(t, func(t *testing.T, name string, peer lab.System) {
		other, families := labtest.Valkey(t), []*family{&redisNewFamily, &referenceFamily, &danglingFamily}
		if name == "valkey" {
			other, families = labtest.Redis(t), []*family{&valkeyNewFamily}
		}
		families = append(families, &stringFamily, &fieldExpiryFamily, &streamFamily, &sortFamily, &geoFamily)
		first, bridge, last := labtest.Server(t, peer), labtest.Server(t, labtest.Picket(t)), labtest.Server(t, other)
		source, target := dial(t, first, 2), dial(t, last, 2)
		source.do("SELECT", "14")
		source.do("HSETEX", "timed", "PXAT", "4000000000123", "FIELDS", "2", "a", "1", "b", "2")
		source.do("FUNCTION", "LOAD", library)
		follow(t, bridge, first)
		awaitMark(source, dial(t, bridge, 2))
		follow(t, last, bridge)
		awaitMark(source, target)
		if got, want := field(t, last, "master_replid"), field(t, first, "master_replid"); got != want {
			t.Errorf("a stream that all understand was restated: its id is %s, not %s", got, want)
		}

		source.do("MSETEX", "1", "dialect", "1", "PX", "100000000")
		awaitMark(source, target)
		churn(source, 0, families...)
		dial(t, bridge, 2).do("CLIENT", "KILL", "TYPE", "replica")
		source.do("SELECT", "14")
		source.do("RESTORE", "restored", "0", source.do("DUMP", "timed").Text)
		source.do("FUNCTION", "RESTORE", source.do("FUNCTION", "DUMP").Text, "REPLACE")
		source.do("XADD", "once", "IDMP", "producer", "message", "*", "f", "v")
		source.do("XADD", "once", "IDMP", "producer", "message", "*", "f", "v")
		source.do("XCFGSET", "once", "IDMP-MAXSIZE", "5")
		source.do("PUBLISH", "channel", "message")
		awaitMark(source, target)

		wantSameContents(t, target.contents(), source.contents(), 0)
		if got := target.do("FCALL_RO", "one", "0"); got.Int != 1 {
			t.Errorf("the function did not arrive: %s", show(got))
		}
		if !strings.Contains(target.do("INFO", "commandstats").Text, "cmdstat_publish:calls=1,") {
			t.Error("the message did not arrive")
		}
		got := []string{field(t, first, "sync_full"), field(t, bridge, "sync_full"), field(t, bridge, "sync_partial_ok"), field(t, last, "unexpected_error_replies")}
		if want := []string{"1", "2", "1", "0"}; !slices.Equal(got, want) {
			t.Errorf("full syncs of the source and the bridge, resumptions, and errors of the target: got %v, want %v", got, want)
		}
	})
}

// A stock server exits on a snapshot that holds a Bloom filter.
func TestStockReplicaIsRefusedABloomFilter(t *testing.T) {
	forEachPeer(t, func(t *testing.T, _ string, peer lab.System) {
		picket := labtest.Picket(t)
		group := labtest.Start(t, lab.Spec{Servers: []lab.Node{{Command: picket.Server}, {Command: picket.Server}, {Command: peer.Server}}})
		master, stock := dial(t, group.Servers[0], 2), group.Servers[2]
		awaitMark(master, dial(t, stock, 2))
		master.do("BF.ADD", "filter", "item")
		awaitMark(master, dial(t, group.Servers[1], 2))
		// A server that has loaded the filter finds it only while it makes the snapshot.
		late := labtest.Server(t, picket)
		follow(t, late, group.Servers[0])
		awaitMark(master, dial(t, late, 2))
		for _, server := range []*lab.Process{group.Servers[0], late} {
			follow(t, stock, server)
			err := lab.Wait(t.Context(), "the refusal", func(context.Context) error {
				if refusal := field(t, server, "repl_refused_replica"); !strings.Contains(refusal, "Bloom") || !strings.Contains(stock.Log(), "Bloom") {
					return fmt.Errorf("INFO has %q", refusal)
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
			kept := dial(t, stock, 2)
			if kept.do("SELECT", "15"); kept.do("GET", "mark").Text != "1" || field(t, stock, "master_link_status") != "down" {
				t.Fatal("the replica has lost its data, or goes on without the filter")
			}
		}
	})
}

// An older release is read by a picket that syncs from it at the end, since its
// own replies differ, and by one that loads its file. Both are compared with a
// picket on its other side.
func TestOlderReleases(t *testing.T) {
	families := []*family{&stringFamily, &listFamily, &setFamily, &hashFamily, &sortedFamily, &geoFamily, &bitFamily, &sortFamily, &streamFamily}
	for _, dir := range filepath.SplitList(*olderRedis) {
		for _, oldLeads := range []bool{true, false} {
			t.Run(fmt.Sprint(filepath.Base(filepath.Dir(dir)), "/leads=", oldLeads), func(t *testing.T) {
				old := labtest.Server(t, lab.System{Server: lab.Command{filepath.Join(dir, "redis-server")}})
				ours, reader := labtest.Server(t, labtest.Picket(t)), labtest.Server(t, labtest.Picket(t))
				leader, follower := old, ours
				if !oldLeads {
					leader, follower = ours, old
				}
				master, replica := dial(t, leader, 2), dial(t, follower, 2)
				churn(master, 0, families...)
				fillEncodings(master)
				follow(t, follower, leader)
				awaitMark(master, replica)
				churn(master, 1, slices.Concat(families, newerFamilies[:1], newerFamilies[2:])...)
				if master.do("SELECT", "14"); strings.HasPrefix(field(t, old, "redis_version"), "7.4") {
					churn(master, 2, &fieldExpiryFamily)
				}
				awaitMark(master, replica)
				if n := field(t, ours, "sync_broken_links"); n != "0" {
					t.Errorf("%s broken links", n)
				}
				follow(t, reader, old)
				got, want := dial(t, reader, 2), dial(t, ours, 2)
				awaitMark(master, got)
				got.uncounted, want.uncounted = true, true
				wantSameContents(t, got.contents(), want.contents(), clockSlack*1000)
				loaded, err := startOnFileOf(t, old)
				if err != nil {
					t.Fatal(err)
				}
				fromFile := dial(t, loaded, 2)
				fromFile.uncounted = true
				wantSameContents(t, fromFile.contents(), want.contents(), clockSlack*1000)
				t.Logf("%s full syncs, %s errors on the replica", field(t, leader, "sync_full"), field(t, follower, "unexpected_error_replies"))
			})
		}
	}
}
