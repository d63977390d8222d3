package differential

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/resp"
)

// No id comes from the clock, and no entry is idle for longer than <idle> asks.
var streamFamily = family{
	name: "streams",
	forms: lines(strings.Repeat("xadd <key> <next> <fields>\n", 10) + `xadd <key> <trim> <next> <fields>
xadd <key> nomkstream <trim>... <id> <fields>
xtrim <key> <trim>
xdel <key> <id> <id>...
xdel <key> <recent> <recent>...
xlen <key>
xrange <key> <start> <end> <count>...
xrevrange <key> <end> <start> <count>...
xread <count>... streams <key> <from>
xread <read>... STREAMS <key> <key> <from> <from>
xgroup create <key> <group> <from> <create>...
xgroup create <key> <group> 0
xgroup <manage>
xreadgroup group <group> <who> <read>... streams <key> <new>
xreadgroup group <group> <who> count 2 streams <key> <new>
xreadgroup group <group> <who> <count>... streams <key> <key> <from> <from>
xack <key> <group> <recent> <id>...
xpending <key> <group>
xpending <key> <group> <only>... <start> <end> <number> <who>...
xclaim <key> <group> <who> <idle> <recent> <id>... <claim>...
xautoclaim <key> <group> <who> <idle> <start> <auto>...
xinfo stream <key> <full>...
xinfo groups <key>
xinfo consumers <key> <group>
<rare>`),
	pools: map[string]string{
		"key":    "a,a,a,b,b,c",
		"group":  "g,g,g,h,",
		"who":    "ann,bob,cy",
		"fields": "f <value>,f <text>,f <int> g <text>,f <int> g <text>,<value> <value> 7 <int>",
		"id":     "<recent>,<recent>,<recent>,<recent>,<recent>,<recent>,0,0-0,1-1,01-+1,0-*,5-,-5,x,1-2-3,18446744073709551616,",
		"start":  "-,-,0,<id>,<id>,<open>,+,(18446744073709551615-18446744073709551615",
		"end":    "+,+,+,<id>,<open>,-,(0-0,(+",
		"from":   "0,0,<id>,<id>,$,<new>",
		"number": "0,1,2,3,10,100,100,-1,x",
		"count":  "count <number>",
		"read":   "<count>,<count>,noack,block x,block -1",
		"trim":   "maxlen <length>,MAXLEN = <length>,maxlen ~ <length>,maxlen ~ <length> limit <number>,minid <old>,minid ~ <old>,limit 1",
		"length": "20,40,60,200,200,200,0,-1,x",
		"create": "mkstream,entriesread 0,entriesread -1,entriesread -2",
		"manage": "setid <key> <group> <from>,setid <key> <group> - entriesread 0,destroy <key> h,createconsumer <key> <group> <who>," +
			"delconsumer <key> <group> <who>,nosuch <key>",
		"idle":  "0,0,0,-5,9000000000000,x",
		"only":  "idle <idle>",
		"claim": "force,FORCE,justid,idle 5000,time 1000,time x,retrycount <number>,lastid <id>",
		"auto":  "justid,<count>",
		"full":  "full,full,full count <number>",
		"rare": "xlen a,type <key>,object encoding a,copy a c replace,set c v,del c,del c,del <key>,xsetid <key> <recent> <setid>...," +
			"xsetid <key> <recent>,xadd c 18446744073709551615-18446744073709551615 f v",
		"setid": "entriesadded 100000,entriesadded -1,maxdeletedid <id>",
	},
	invent: map[string]func(*generator) string{
		"next": func(g *generator) string {
			g.times += g.IntN(2)
			return fmt.Sprint(g.times, []string{"-*", "-*", "-*", "-2", ""}[g.IntN(5)])
		},
		"recent": recentID,
		"new":    func(*generator) string { return ">" },
		"open":   func(g *generator) string { return "(" + recentID(g) },
		"old":    func(g *generator) string { return fmt.Sprint(max(g.times-g.IntN(80), 0)) },
	},
	settings: []string{
		"stream-node-max-entries 4 stream-node-max-bytes 0",
		"stream-node-max-entries 0 stream-node-max-bytes 300",
		"stream-node-max-entries 100 stream-node-max-bytes 4096",
	},
	agree: streamsAgree,
}

func recentID(g *generator) string { return fmt.Sprint(max(g.times-g.IntN(12), 0), "-", g.IntN(4)/3) }

// Fields of XINFO that clocks decide, or that differ between versions. Both
// peers have changed how lag is estimated since Redis 7.2.
var (
	timeFields    = strings.Fields("idle inactive seen-time active-time")
	versionFields = strings.Fields(`radix-tree-nodes entries-read lag nacked-count
		idmp-duration idmp-maxsize pids-tracked iids-tracked iids-added iids-duplicates`)
)

// withoutFields shows a reply of XINFO, less some fields and the times of deliveries.
func withoutFields(v resp.Value, omit []string) string {
	text := fmt.Sprintf("%q(", v.Text)
	for i := 0; i < len(v.Elems); i++ {
		switch name := v.Elems[i].Text; {
		case slices.Contains(omit, name):
			i++
		case name == "pending":
			for _, delivery := range v.Elems[i+1].Elems {
				delivery.Elems[len(delivery.Elems)-2] = resp.Value{}
			}
		default:
			text += withoutFields(v.Elems[i], omit)
		}
	}
	return text + ")"
}

func streamsAgree(args []string, got, want resp.Value) bool {
	if got.Kind != want.Kind {
		return false
	}
	switch {
	case got.Kind == resp.KindError:
		// Redis 8 also offers XREAD's +.
		return strings.Contains(got.Text, "Unbalanced") && strings.Contains(want.Text, "Unbalanced")
	case args[0] == "xpending" && len(args) > 3:
		for _, delivery := range slices.Concat(got.Elems, want.Elems) {
			delivery.Elems[2] = resp.Value{}
		}
	case args[0] != "xinfo":
		return false
	}
	omit := slices.Concat(timeFields, versionFields)
	return withoutFields(got, omit) == withoutFields(want, omit)
}

// readStream leaves out what a stock master does not replicate: counts of
// deliveries, and consumers with nothing pending.
func readStream(c *client, key string) string {
	omit := slices.Concat(versionFields, []string{"radix-tree-keys", "consumers"})
	if c.uncounted {
		omit = append(omit, "max-deleted-entry-id", "entries-added")
	}
	text := withoutFields(c.do("XINFO", "STREAM", key), omit) + withoutFields(c.do("XRANGE", key, "-", "+"), nil)
	for _, group := range c.do("XINFO", "GROUPS", key).Elems {
		text += withoutFields(group, omit)
		for _, delivery := range c.do("XPENDING", key, group.Elems[1].Text, "-", "+", "100000").Elems {
			text += show(delivery.Elems[0]) + show(delivery.Elems[1])
		}
	}
	return text
}

// Each replica starts from a snapshot, follows the stream, and ends by handing
// its copy back through DUMP. Ids come from the clock here, and nodes differ.
func TestStreamsReachEveryKindOfReplica(t *testing.T) {
	for name, find := range map[string]func(testing.TB) lab.System{"picket": labtest.Picket, "redis": labtest.Redis, "valkey": labtest.Valkey} {
		t.Run(name, func(t *testing.T) {
			replica := dial(t, labtest.Server(t, find(t)), 2)
			server := labtest.Server(t, labtest.Picket(t), "stream-node-max-entries 3")
			master := dial(t, server, 2)
			g := generator{Rand: rand.New(rand.NewPCG(*seed, 1)), family: &streamFamily}
			for i := range *requests {
				if master.do(g.request()...); i%50 == 0 {
					master.do("XADD", "timed", "MINID", "~", "99999999999999", "LIMIT", "3", "*", "f", "v")
				}
				if i == *requests/2 {
					replica.do("REPLICAOF", server.Addr.Host, fmt.Sprint(server.Addr.Port))
					awaitSameStreams(t, master, replica)
				}
			}
			awaitSameStreams(t, master, replica)
			for _, key := range master.do("KEYS", "*").Elems {
				master.do("RESTORE", "copy", "0", replica.do("DUMP", key.Text).Text, "REPLACE")
				if got, want := wholeStream(master, "copy"), wholeStream(master, key.Text); got != want {
					t.Errorf("seed %d: %s came back as\n%s\nnot\n%s", *seed, key.Text, got, want)
				}
			}
			if fields, err := server.Fields(t.Context()); err != nil || fields["sync_full"] != "1" {
				t.Errorf("seed %d: %s full syncs: %v", *seed, fields["sync_full"], err)
			}
		})
	}
}

func wholeStream(c *client, key string) string {
	return withoutFields(c.do("XINFO", "STREAM", key, "FULL", "COUNT", "0"), slices.Concat(timeFields, versionFields, []string{"radix-tree-keys"}))
}

func awaitSameStreams(t *testing.T, master, replica *client) {
	t.Helper()
	err := lab.Wait(t.Context(), "the replica to match", func(context.Context) error {
		for _, key := range []string{"a", "b", "c", "timed"} {
			if got, want := wholeStream(replica, key), wholeStream(master, key); got != want {
				return fmt.Errorf("at %s it has\n%s\nand the master\n%s", key, got, want)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatalf("seed %d: %v", *seed, err)
	}
}
