package integration

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/operator"
	"github.com/picket-ha/picket/internal/slot"
)

// spreadKeys is how many keys spread writes.
const spreadKeys = 100

func spreadKey(i int) string { return "key" + strconv.Itoa(i) }

// spread writes keys all over the slots.
func (r rig) spread() {
	r.t.Helper()
	shards, err := r.WaitCluster(r.ctx)
	must(r.t, err)
	for _, s := range shards {
		for i := range spreadKeys {
			if s.Slots.Has(slot.Of([]byte(spreadKey(i)))) {
				r.do(s.Master, "SET", spreadKey(i), i)
			}
		}
	}
}

// wantSpread waits for a cluster of count shards. Each master must hold the keys
// of its slots, but for the lost ones, and no others.
func (r rig) wantSpread(count int, lost slot.Set) []lab.Shard {
	r.t.Helper()
	var shards []lab.Shard
	must(r.t, lab.Wait(r.ctx, "the cluster to converge", func(ctx context.Context) (err error) {
		if shards, err = r.ClusterConverged(ctx); err == nil && len(shards) != count {
			return fmt.Errorf("there are %d shards, want %d", len(shards), count)
		}
		return err
	}))
	for _, s := range shards {
		var want int64
		for i := range spreadKeys {
			if n := slot.Of([]byte(spreadKey(i))); s.Slots.Has(n) && !lost.Has(n) {
				if want++; r.do(s.Master, "GET", spreadKey(i)) != strconv.Itoa(i) {
					r.t.Errorf("%s has the wrong value for %s", s.Name, spreadKey(i))
				}
			}
		}
		if got := r.do(s.Master, "DBSIZE"); got != want {
			r.t.Errorf("%s has %d keys, want %d", s.Name, got, want)
		}
	}
	return shards
}

func (r rig) wantRefusal(p *lab.Process, text string, args ...any) {
	r.t.Helper()
	if err := p.Do(r.ctx, args...).Err(); err == nil || !strings.Contains(err.Error(), text) {
		r.t.Errorf("%v: got %v, want %q", args, err, text)
	}
}

func TestShardsAreWatchedForAsLongAsTheMapHasThem(t *testing.T) {
	t.Parallel()
	r := start(t, labtest.Picket(t).ClusterSpec(2, 0, 0))
	r.spread()
	since, leader := time.Now(), r.leader()
	newcomer := lab.Except(r.Sentinels, leader)[0]
	must(t, newcomer.RestartWiped(r.ctx))
	shards := r.wantSpread(2, slot.Set{})
	kept, dead := shards[0], shards[1]
	must(t, lab.Wait(r.ctx, "the newcomer to watch", func(ctx context.Context) error {
		return newcomer.Do(ctx, "SENTINEL", "MASTER", dead.Name).Err()
	}))
	r.wantRefusal(newcomer, "picket cluster remove", "SENTINEL", "REMOVE", dead.Name)
	r.wantRefusal(newcomer, "picket cluster remove", "SENTINEL", "SET", dead.Name, "durability", "async")
	r.do(newcomer, "SENTINEL", "SET", dead.Name, "rename-command", "CONFIG", "OTHER")

	// A shard that is gone for good is drained the way that the reason says, by another leader.
	dead.Master.Kill()
	r.do(newcomer, "PICKET", "CLUSTER", `{"action":"remove","names":["`+dead.Name+`"]}`)
	leader.Kill()
	must(t, lab.Wait(r.ctx, "the way out", func(ctx context.Context) error {
		m, err := r.SlotMap(ctx)
		if err == nil && !strings.Contains(fmt.Sprint(m.Moves), "FAILOVER "+dead.Name+" FORCE") {
			return fmt.Errorf("the moves are %+v", m.Moves)
		}
		return err
	}))
	must(t, dead.Master.RestartWiped(r.ctx))
	must(t, lab.Wait(r.ctx, "a forced failover", func(ctx context.Context) error {
		return newcomer.Do(ctx, "SENTINEL", "FAILOVER", dead.Name, "FORCE").Err()
	}))
	r.wantSpread(1, dead.Slots)
	for _, channel := range []string{"+move", "+switch-slots", "-shard"} {
		r.event(since, channel, newcomer)
	}

	// Neither one that was away nor one with options of its own brings the group back.
	r.up(leader)
	must(t, newcomer.Restart(r.ctx))
	must(t, lab.Wait(r.ctx, "the group to end", func(ctx context.Context) error {
		for _, s := range r.Sentinels {
			if role, err := s.Do(ctx, "ROLE").Result(); fmt.Sprint(role) != "[sentinel ["+kept.Name+"]]" {
				return fmt.Errorf("%s says %v: %w", s, role, err)
			}
		}
		info, err := dead.Master.Info(ctx)
		if err == nil && info.Picket.Stance != group.StanceFree {
			return fmt.Errorf("the node is still %s", info.Picket.Stance)
		}
		return err
	}))
}

func TestTheSlotMapOutlastsTheSentinels(t *testing.T) {
	t.Parallel()
	r := start(t, labtest.Picket(t).ClusterSpec(2, 0, 1))
	r.spread()
	first := r.wantSpread(2, slot.Set{})[0]

	// The survivor knows neither the shard that came, nor that another went.
	survivor := lab.Except(r.Sentinels, r.leader())[0]
	survivor.Kill()
	must(t, r.AddShard(r.ctx, r.Servers[2]))
	must(t, r.RemoveShard(r.ctx, first.Name))
	lab.Kill(lab.Live(r.Sentinels)...)
	if out, err := command(t, "recover", survivor.ConfigFile()).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	r.up(survivor)
	for _, s := range lab.Except(r.Sentinels, survivor) {
		must(t, s.RestartWiped(r.ctx))
	}
	var shards []lab.Shard
	must(t, lab.Wait(r.ctx, "the newer map", func(ctx context.Context) (err error) {
		if shards, err = r.ClusterConverged(ctx); err == nil && shards[0].Name == first.Name {
			return fmt.Errorf("%s is still a shard", first.Name)
		}
		return err
	}))
	r.wantSpread(2, slot.Set{})

	// With no survivor, a node is asked. PICKET RELEASE saves waiting for a minute.
	lab.Kill(r.Sentinels...)
	for _, s := range r.Sentinels {
		must(t, s.RestartWiped(r.ctx))
	}
	for _, s := range shards {
		r.do(s.Master, "PICKET", "RELEASE")
	}
	r.leader()
	must(t, r.Operate(io.Discard, func(tool *operator.Tool) error {
		return tool.AdoptCluster(r.ctx, shards[0].Master.Addr, group.DefaultSettings(0), operator.ClusterOptions{Wait: lab.WaitLimit})
	}))
	r.wantSpread(2, slot.Set{})
	must(t, r.RemoveShard(r.ctx, shards[0].Name))
	r.wantSpread(1, slot.Set{})
}
