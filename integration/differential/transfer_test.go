package differential

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

func forEachPeer(t *testing.T, test func(t *testing.T, name string, peer lab.System)) {
	t.Run("redis", func(t *testing.T) { test(t, "redis", labtest.Redis(t)) })
	t.Run("valkey", func(t *testing.T) { test(t, "valkey", labtest.Valkey(t)) })
}

// Replies are not compared here, so chance and the clock may play their part.
func TestCollectionsReplicateBothWays(t *testing.T) {
	popping := setFamily
	popping.forms, popping.chancy = append(slices.Clone(popping.forms), "spop <key>", "spop <key> <few>"), nil
	forEachPeer(t, func(t *testing.T, _ string, peer lab.System) {
		picket := labtest.Picket(t)
		toPeer := labtest.Start(t, lab.Spec{Servers: []lab.Node{{Command: picket.Server}, {Command: peer.Server}}})
		for _, pair := range []*lab.Lab{toPeer, startPair(t, peer), startPair(t, picket)} {
			master := dial(t, pair.Servers[0], 2)
			for i, f := range []*family{&listFamily, &popping, &hashFamily, &sortFamily, &fieldExpiryFamily, &fieldExpiryFamily, &bitFamily, &sortedFamily, &geoFamily} {
				master.do("SELECT", strconv.Itoa(i))
				g := generator{Rand: rand.New(rand.NewPCG(*seed, uint64(i))), family: f, brief: i == 5}
				for range *requests / 10 {
					master.do(g.request()...)
				}
			}
			wantSameData(t, pair)
		}
	})
}

// fillEncodings makes a list, set, hash, sorted set and HyperLogLog in each form that a server has.
func fillEncodings(c *client) {
	for _, n := range []int{3, 3000} {
		for kind, element := range map[string]func(int) string{
			"ints": func(i int) string { return strconv.Itoa((i - 1) * i * i * i * i) },
			"text": func(i int) string { return "e" + strconv.Itoa(i) },
			"long": func(i int) string { return strings.Repeat("x", 20000/(1+i*i)) + strconv.Itoa(i) },
		} {
			var elements []string
			for i := range 2 * n {
				elements = append(elements, element(i))
			}
			for _, add := range []string{"RPUSH", "SADD", "HSET", "PFADD"} {
				c.do(append([]string{add, add + kind + strconv.Itoa(n)}, elements...)...)
			}
			for i := 0; i < len(elements); i += 2 {
				elements[i] = strconv.FormatFloat(float64(i)/3, 'g', -1, 64)
			}
			c.do(append([]string{"ZADD", "ZADD" + kind + strconv.Itoa(n)}, elements...)...)
		}
	}
}

func giveFieldsTimes(c *client) {
	c.do("HPEXPIREAT", "HSETtext3", "4000000000123", "FIELDS", "2", "e0", "e4")
	c.do("HPEXPIREAT", "HSETtext3000", "4000000000123", "FIELDS", "1", "e0")
	c.do("HPEXPIREAT", "HSETtext3000", "5000000000000", "FIELDS", "1", "e8")
}

// transfer copies every key by DUMP and RESTORE, and returns how many were refused.
func transfer(from, to *client) (refused int) {
	from.do("SELECT", "0")
	to.do("SELECT", "0")
	to.do("FLUSHALL")
	for _, key := range from.do("KEYS", "*").Elems {
		if to.do("RESTORE", key.Text, "0", from.do("DUMP", key.Text).Text).Err() != nil {
			refused++
		}
	}
	return refused
}

func TestValuesMoveByDumpAndRestore(t *testing.T) {
	forEachPeer(t, func(t *testing.T, name string, peer lab.System) {
		ours, theirs := dial(t, labtest.Server(t, labtest.Picket(t)), 2), dial(t, labtest.Server(t, peer), 2)
		fillEncodings(theirs)
		giveFieldsTimes(theirs)
		want := theirs.contents()
		if refused := transfer(theirs, ours); refused > 0 || !maps.Equal(ours.contents(), want) {
			t.Fatalf("picket refused %d values, or changed some", refused)
		}
		if name == "valkey" { // it has no version 12
			delete(want, "0/HSETtext3")
			delete(want, "0/HSETtext3000")
		}
		if refused := transfer(ours, theirs); !maps.Equal(theirs.contents(), want) {
			t.Fatalf("the peer refused %d values, or changed some", refused)
		}
	})
}

func TestValuesMoveByFullSync(t *testing.T) {
	forEachPeer(t, func(t *testing.T, _ string, peer lab.System) {
		picket := labtest.Picket(t)
		for _, systems := range [][2]lab.System{{peer, picket}, {picket, peer}, {picket, picket}} {
			pair := &lab.Lab{Servers: []*lab.Process{labtest.Server(t, systems[0], "repl-diskless-sync-delay 0"), labtest.Server(t, systems[1])}}
			master, addr := dial(t, pair.Servers[0], 2), pair.Servers[0].Addr
			fillEncodings(master)
			giveFieldsTimes(master)
			dial(t, pair.Servers[1], 2).do("REPLICAOF", addr.Host, strconv.Itoa(addr.Port))
			wantSameData(t, pair)
		}
	})
}
