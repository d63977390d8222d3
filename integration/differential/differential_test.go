// Package differential sends the same random commands to picket and to real
// Redis and Valkey, and compares the replies.
package differential

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
)

var (
	seed     = flag.Uint64("seed", 1, "the seed of the random commands")
	requests = flag.Int("requests", 2000, "how many commands of each family go to each peer")
)

func TestMain(m *testing.M) { labtest.Main(m) }

// clockSlack is the seconds by which two servers' ideas of a relative time may differ.
const clockSlack = 100

type client struct {
	t    *testing.T
	conn net.Conn
	in   *resp.Reader
	// roughly makes contents leave out the times that a server has worked out itself.
	roughly bool
	// uncounted makes it leave out the counters that streams lacked before Redis 7.0.
	uncounted bool
}

func dial(t *testing.T, p *lab.Process, protocol int) *client {
	conn, err := lab.Loopback{}.Dial(t.Context(), "tcp", p.Addr.String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	c := &client{t: t, conn: conn, in: resp.NewReader(conn, 4096)}
	if err := c.do("HELLO", strconv.Itoa(protocol)).Err(); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *client) do(args ...string) (reply resp.Value) {
	err := c.conn.SetDeadline(time.Now().Add(lab.WaitLimit))
	if err == nil {
		_, err = c.conn.Write(resp.AppendCommand(nil, args...))
	}
	if err == nil {
		reply, err = c.in.ReadValue()
	}
	if err != nil {
		c.t.Fatalf("%.40q: %v", args, err)
	}
	return reply
}

type stored struct {
	value    string
	expireAt int64
}

func (s stored) String() string { return fmt.Sprintf("%.40q until %d", s.value, s.expireAt) }

// readers give a value of each type as text that is the same on every server.
var readers = map[string]func(c *client, key string) string{
	"none":   func(*client, string) string { return "" }, // it has just expired
	"string": func(c *client, key string) string { return c.do("GET", key).Text },
	"list":   readList,
	"set":    readSet,
	"hash":   readHash,
	"zset":   readSortedSet,

	"MBbloom--": func(c *client, key string) string { return c.do("DUMP", key).Text },
	"stream":    readStream,
}

// contents returns the live keys of every database.
func (c *client) contents() map[string]stored {
	all := map[string]stored{}
	for db := range keyspace.Databases {
		c.do("SELECT", strconv.Itoa(db))
		for _, key := range c.do("KEYS", "*").Elems {
			value := readers[c.do("TYPE", key.Text).Text](c, key.Text)
			all[fmt.Sprint(db, "/", key.Text)] = stored{value, c.do("PEXPIRETIME", key.Text).Int}
		}
	}
	return all
}

func near(a, b, slack int64) bool { return a == b || a > 0 && b > 0 && max(a-b, b-a) <= slack }

// agree compares two replies to args, apart from what clocks and chance decide.
func agree(args []string, got, want resp.Value) bool {
	if args[0] == "getex" && got.Kind == resp.KindNull && isBadTime(want) {
		return true // Valkey checks the time before the key; Redis and picket, after it.
	}
	if got.Kind != want.Kind || got.Kind == resp.KindError {
		return reflect.DeepEqual(got, want)
	}
	byText := func(a, b resp.Value) int { return strings.Compare(a.Text, b.Text) }
	switch args[0] {
	case "ttl", "expiretime":
		return near(got.Int, want.Int, clockSlack)
	case "pttl", "pexpiretime":
		return near(got.Int, want.Int, clockSlack*1000)
	case "randomkey":
		return true
	case "object":
		// Which other strings are embedded varies with the peer's version.
		return want.Text != "int" || got.Text == "int"
	case "keys":
		slices.SortFunc(got.Elems, byText)
		slices.SortFunc(want.Elems, byText)
	case "scan":
		slices.SortFunc(got.Elems[1].Elems, byText)
		slices.SortFunc(want.Elems[1].Elems, byText)
	}
	return reflect.DeepEqual(got, want)
}

func isBadTime(reply resp.Value) bool {
	return strings.HasPrefix(reply.Text, "ERR invalid expire time") || strings.HasPrefix(reply.Text, "ERR value is not an integer")
}

func show(v resp.Value) string {
	text := fmt.Sprintf("%c%.100q", v.Kind, v.Text)
	for _, elem := range v.Elems {
		text += " " + show(elem)
	}
	return text
}

var families = []*family{&stringFamily, &bitFamily, &sortedFamily, &geoFamily,
	&listFamily, &setFamily, &hashFamily, &fieldExpiryFamily, &sortFamily, &streamFamily, &scriptFamily,
}

func TestRepliesMatchPeers(t *testing.T) {
	forEachPeer(t, func(t *testing.T, name string, peer lab.System) {
		group, mixed := startPair(t, labtest.Picket(t)), startPair(t, peer)
		for _, f := range slices.Concat(families, newerFamilies) {
			if f.only != "" && f.only != name {
				continue
			}
			for _, protocol := range []int{2, 3} {
				t.Run(fmt.Sprint(f.name, "/RESP", protocol), func(t *testing.T) { compare(t, f, name, protocol, group, mixed) })
			}
		}
	})
}

// compare runs a family on the masters of two pairs, starting with no data. Each
// peer and protocol has commands of its own.
func compare(t *testing.T, f *family, peer string, protocol int, group, mixed *lab.Lab) {
	ours, theirs := dial(t, group.Servers[0], protocol), dial(t, mixed.Servers[0], protocol)
	ours.do("FLUSHALL")
	theirs.do("FLUSHALL")
	g := generator{Rand: rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE(fmt.Append(nil, peer, protocol))))), family: f}
	stages := max(len(f.settings), 1)
	for stage := range stages {
		if stage < len(f.settings) {
			configure(t, f.settings[stage], group, mixed)
		}
		for i := range *requests / 2 / stages {
			args := g.request()
			if got, want := ours.do(args...), theirs.do(args...); !agree(args, got, want) && (f.agree == nil || !f.agree(args, got, want)) {
				t.Fatalf("seed %d, stage %d, request %d: %.40q\n got %s\nwant %s", *seed, stage, i, args, show(got), show(want))
			}
		}
		wantSameData(t, group)
		wantSameData(t, mixed)
	}
	ours.roughly, theirs.roughly = true, true
	got, want := ours.contents(), theirs.contents()
	if !maps.EqualFunc(got, want, func(a, b stored) bool { return a.value == b.value && near(a.expireAt, b.expireAt, clockSlack*1000) }) {
		t.Errorf("seed %d: the data differs\n got %.80v\nwant %.80v", *seed, got, want)
	}
}

func configure(t *testing.T, settings string, pairs ...*lab.Lab) {
	for _, pair := range pairs {
		for _, server := range pair.Servers {
			if err := dial(t, server, 2).do(strings.Fields("CONFIG SET " + settings)...).Err(); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// Keys expire between commands here, on the master's clock alone.
func TestReplicaFollowsThroughExpiry(t *testing.T) {
	group := startPair(t, labtest.Picket(t))
	master := dial(t, group.Servers[0], 2)
	g := generator{Rand: rand.New(rand.NewPCG(*seed, 0)), family: &stringFamily, brief: true}
	for i := range *requests {
		if master.do(g.request()...); i%500 == 499 {
			wantSameData(t, group)
		}
	}
	if fields, err := group.Servers[0].Fields(t.Context()); err != nil || fields["expired_keys"] == "0" {
		t.Fatalf("no key expired: %v", err)
	}
}

// startPair runs a master of the given system, with a picket replica.
func startPair(t *testing.T, master lab.System) *lab.Lab {
	return labtest.Start(t, lab.Spec{Servers: []lab.Node{{Command: master.Server}, {Command: labtest.Picket(t).Server}}})
}

// wantSameData checks that the replica comes to hold what the master does, and
// by following its stream: a second full sync would hide a fault.
func wantSameData(t *testing.T, group *lab.Lab) {
	t.Helper()
	master, replica := dial(t, group.Servers[0], 2), dial(t, group.Servers[1], 2)
	err := lab.Wait(t.Context(), "the replica to match", func(context.Context) error {
		if got, want := replica.contents(), master.contents(); !maps.Equal(got, want) {
			return fmt.Errorf("it has %.80v, and the master %.80v", got, want)
		}
		return nil
	})
	if err != nil {
		t.Fatalf("seed %d: %v", *seed, err)
	}
	if fields, err := group.Servers[0].Fields(t.Context()); err != nil || fields["sync_full"] != "1" {
		t.Fatalf("seed %d: %s full syncs: %v", *seed, fields["sync_full"], err)
	}
}
