package server_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

func (n *node) id() string { return n.do("CLUSTER", "MYID") }

// endpoint is the node as CLUSTER SLOTS shows it.
func (n *node) endpoint() string {
	return fmt.Sprintf("[%s %d %s []]", n.addr.Host, n.addr.Port, n.id())
}

// line is the node as CLUSTER NODES shows it.
func (n *node) line(flags, master, rest string) string {
	return fmt.Sprintf("%s %s@%d %s %s 0 0 %s", n.id(), n.addr, n.addr.Port, flags, master, rest)
}

func (n *node) wantClusterInfo(fields ...string) {
	n.t.Helper()
	info := maps.Collect(group.InfoFields(n.do("CLUSTER", "INFO")))
	for _, field := range fields {
		if name, want, _ := strings.Cut(field, ":"); info["cluster_"+name] != want {
			n.t.Errorf("cluster_%s is %q, want %q", name, info["cluster_"+name], want)
		}
	}
}

func TestTopologyFollowsTheLayout(t *testing.T) {
	s := newShards(t)
	a, b, epoch := s.a, s.b, fmt.Sprint(s.a.record.Epoch)
	ofA, ofB := a.master.endpoint()+" "+a.replica.endpoint(), b.master.endpoint()+" "+b.replica.endpoint()
	s.begin(s.all()...)
	a.master.awaitMove(group.MoveReady)
	for _, n := range s.all() {
		n.want("CLUSTER SLOTS", fmt.Sprintf("[[0 8191 %s] [8192 16383 %s]]", ofA, ofB))
		n.wantClusterInfo("state:ok", "slots_assigned:16384", "slots_ok:16384", "known_nodes:4", "size:2")
	}
	s.decide(shard.Switched, s.all()...)
	a.replica.want("CLUSTER SLOTS", fmt.Sprintf("[[0 4095 %s] [4096 8191 %s] [8192 16383 %[1]s]]", ofB, ofA))
	if own := a.master.do("CLUSTER", "MYSHARDID"); len(own) != 40 || own != a.replica.do("CLUSTER", "MYSHARDID") || own == b.master.do("CLUSTER", "MYSHARDID") {
		t.Errorf("shard id %q is not the shard's own", own)
	}

	s.down = []*node{b.master, b.replica}
	s.show(a.replica)
	n, failedReplica := a.replica, b.replica.line("slave,fail", b.master.id(), epoch+" disconnected")
	n.wantClusterInfo("state:ok", "slots_assigned:16384", "slots_ok:4096", "slots_fail:12288")
	n.want("CLUSTER SLOTS", fmt.Sprintf("[[0 4095 %s] [4096 8191 %s] [8192 16383 %[1]s]]", b.master.endpoint(), ofA))
	n.want("CLUSTER NODES", strings.Join([]string{
		a.master.line("master", "-", epoch+" connected 4096-8191"), a.replica.line("myself,slave", a.master.id(), epoch+" connected"),
		b.master.line("master,fail", "-", epoch+" disconnected 0-4095 8192-16383"), failedReplica, "",
	}, "\n"))
	n.want("CLUSTER REPLICAS "+b.master.id(), "["+failedReplica+"]")
	n.want("CLUSTER SLAVES "+b.replica.id(), "-ERR The specified node is not a master")
	n.want("CLUSTER COUNT-FAILURE-REPORTS "+b.master.id(), "1")
	n.want("CLUSTER COUNT-FAILURE-REPORTS "+a.master.id(), "0")
	if shards := n.do("CLUSTER", "SHARDS"); strings.Count(shards, "health fail") != 2 || !strings.Contains(shards, "slots [0 4095 8192 16383]") {
		t.Errorf("CLUSTER SHARDS gave %s", shards)
	}
}

func TestNodeInNoCluster(t *testing.T) {
	n := start(t, "--cluster-enabled", "yes")
	n.wantClusterInfo("state:fail", "slots_assigned:0", "known_nodes:1", "size:0")
	n.want("CLUSTER NODES", n.line("myself,master", "-", "0 connected\n"))
	n.want("CLUSTER SLOTS", "[]")
	n.want("GET k", "-CLUSTERDOWN Hash slot not served")
	n.want("CLUSTER MEET 127.0.0.1 1", "-ERR CLUSTER MEET is not supported: use picket cluster create...")
	n.want("CLUSTER FAILOVER", "-ERR CLUSTER FAILOVER is not supported: use picket switchover")
	n.wantField("cluster_enabled", "1")
	n.wantField("redis_mode", "cluster")

	plain := start(t)
	for _, line := range []string{"CLUSTER SLOTS", "CLUSTER NONSENSE", "ASKING", "READONLY"} {
		plain.want(line, "-ERR This instance has cluster support disabled")
	}
}

func TestKeysInSlot(t *testing.T) {
	s := newShards(t)
	master := s.a.master
	master.fill(stays, 20_000, 0) // several turns' worth
	master.fill(goes, 3, 0)
	c := master.dial()
	c.want("CLUSTER COUNTKEYSINSLOT 3300", "3")
	names := func(line string) (all []string) {
		c.send(line)
		for _, name := range c.value().Elems {
			all = append(all, name.Text)
		}
		return slices.Compact(slices.Sorted(slices.Values(all)))
	}
	if got := names("CLUSTER GETKEYSINSLOT 3300 10"); !slices.Equal(got, []string{"{b}0", "{b}1", "{b}2"}) {
		t.Errorf("got %q", got)
	}
	for count, want := range map[string]int{"0": 0, "7": 7, "9223372036854775807": 20_000} {
		if got := names("CLUSTER GETKEYSINSLOT 7365 " + count); len(got) != want {
			t.Errorf("a count of %s gave %d keys, want %d", count, len(got), want)
		}
	}
	c.send("DEL {b}0 {b}1", "CLUSTER GETKEYSINSLOT 3300 5", "MULTI", "CLUSTER GETKEYSINSLOT 3300 5", "EXEC")
	c.expect("2", "[{b}2]", "OK", "QUEUED", "[[{b}2]]")

	s.begin(s.all()...)
	master.awaitMove(group.MoveReady)
	s.b.master.want("CLUSTER COUNTKEYSINSLOT 3300", "0")
	s.b.master.want("CLUSTER GETKEYSINSLOT 3300 5", "[]")
	s.decide(shard.Switched, s.all()...)
	s.b.master.want("CLUSTER GETKEYSINSLOT 3300 5", "[{b}2]")
}
