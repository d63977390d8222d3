package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/chaos/fault"
	"github.com/picket-ha/picket/internal/chaos/workload"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/routed"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/notify"
)

const (
	// tagsPerMove is how many of the clients' hash tags a move carries, on average.
	tagsPerMove = 2
	// Ballast is keys that no client touches, which make a move last long enough to be hit.
	ballastTags, ballastPerTag, ballastSize = 96, 400, 200
)

// cluster is the [shape] of several shards, with the servers for one more.
type cluster struct {
	group *group
	// shards are as of the latest convergence.
	shards []lab.Shard
	// ballast has the keys of each tag, and loaded says that they should be there.
	ballast [][]string
	loaded  bool
	// hit is where the latest fault struck.
	hit hit
}

func newCluster(g *group) *cluster {
	c := &cluster{group: g}
	for _, tag := range routed.Tags(ballastTags) {
		keys := make([]string, ballastPerTag)
		for i := range keys {
			keys[i] = "ballast:" + tag + strconv.Itoa(i)
		}
		c.ballast = append(c.ballast, keys)
	}
	return c
}

func (c *cluster) String() string {
	var masters []string
	for _, s := range c.shards {
		masters = append(masters, fmt.Sprintf("%s for %s (%d slots)", s.Master.Name, s.Name, s.Slots.Len()))
	}
	return strings.Join(masters, ", ")
}

func (c *cluster) emptied() { c.loaded = false }

func (c *cluster) converged(ctx context.Context) error {
	shards, err := c.group.lab.ClusterConverged(ctx)
	if err == nil {
		c.shards = shards
	}
	return err
}

// follow turns to the shards as the sentinels have them now, unless they do not say.
func (c *cluster) follow(ctx context.Context) {
	if shards, err := c.group.lab.Shards(ctx); err == nil {
		c.shards = shards
	}
}

func (c *cluster) shard(name string) lab.Shard {
	return c.shards[slices.IndexFunc(c.shards, func(s lab.Shard) bool { return s.Name == name })]
}

func crewOf(s lab.Shard) fault.Crew {
	servers := s.Nodes()
	slices.SortFunc(servers, func(a, b *lab.Process) int { return a.Host - b.Host })
	return fault.Crew{Name: s.Name, Master: s.Master, Servers: servers}
}

// ballastOf returns the keys of each tag in slots.
func (c *cluster) ballastOf(slots slot.Set) [][]string {
	return slices.DeleteFunc(slices.Clone(c.ballast), func(keys []string) bool { return !slots.Has(routed.SlotOf(keys[0])) })
}

func (c *cluster) loadBallast(ctx context.Context) error {
	c.follow(ctx)
	value := strings.Repeat("b", ballastSize)
	for _, s := range c.shards {
		for _, keys := range c.ballastOf(s.Slots) {
			args := []any{"MSET"}
			for _, key := range keys {
				args = append(args, key, value)
			}
			if err := s.Master.Do(ctx, args...).Err(); err != nil {
				return fmt.Errorf("%s: %w", s.Master, err)
			}
		}
	}
	c.loaded = true
	return nil
}

// describe counts the moves, and narrows the gap to the slots that the fault met:
// those of the move, and the others of the shard that it struck.
func (c *cluster) describe(j *judge) {
	r := j.result
	r.Side, r.Phase = c.hit.side, c.hit.phase
	r.MovesFinished, r.MovesUndone = c.announced(j, notify.MoveSwitched), c.announced(j, notify.MoveUndone)
	for _, slots := range []slot.Set{c.hit.moving, c.hit.staying} {
		writes := slices.DeleteFunc(slices.Clone(j.writes), func(w workload.Write) bool { return !slots.Has(w.Slot) })
		if len(writes) > 0 {
			r.Gap = max(r.Gap, longestGap(writes, j.start, j.since))
		}
	}
	c.hit = hit{}
}

// announced counts an event by the sentinel that was heard to publish it most often.
func (c *cluster) announced(j *judge, event notify.Type) (most int) {
	counts := map[*lab.Process]int{}
	for _, e := range c.group.lab.Events.Since(j.start, string(event)) {
		counts[e.Sentinel]++
		most = max(most, counts[e.Sentinel])
	}
	return most
}

// accountsIn returns the accounts whose keys are in slots, and their places among all.
func accountsIn(slots slot.Set, all []account) (accounts []account, places []int) {
	for i, a := range all {
		if slots.Has(routed.SlotOf(a.Key)) {
			accounts, places = append(accounts, a), append(places, i)
		}
	}
	return accounts, places
}

func (c *cluster) read(ctx context.Context, all []account) ([]string, error) {
	c.follow(ctx)
	values := make([]string, len(all))
	for _, s := range c.shards {
		accounts, places := accountsIn(s.Slots, all)
		found, err := fetch(ctx, s.Master, workload.RefuseReplica, accounts)
		if err != nil {
			return nil, err
		}
		for i, place := range places {
			values[place] = found[i]
		}
	}
	return values, nil
}

func readOnly(ctx context.Context, conn *redis.Conn) error { return conn.ReadOnly(ctx).Err() }

func (c *cluster) agree(ctx context.Context, all []account) error {
	c.follow(ctx)
	var owned slot.Set
	spares := c.group.lab.Servers
	for _, s := range c.shards {
		if owned.Overlaps(s.Slots) {
			return fmt.Errorf("%s has slots of another shard", s.Name)
		}
		owned, spares = owned.Union(s.Slots), lab.Except(spares, s.Nodes()...)
		accounts, _ := accountsIn(s.Slots, all)
		errs := []error{agree(ctx, s.Master, s.Replicas, readOnly, accounts)}
		for _, p := range s.Nodes() {
			errs = append(errs, keepsNoStrays(ctx, p, true), c.holdsAndRedirects(ctx, p, s))
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
	if owned.Len() != slot.Count {
		return errors.New("some slots have no shard")
	}
	for _, p := range spares {
		if err := keepsNoStrays(ctx, p, false); err != nil {
			return err
		}
	}
	return nil
}

// keepsNoStrays fails if a server has keys outside its shard's slots, or is in no shard and has any.
func keepsNoStrays(ctx context.Context, p *lab.Process, inShard bool) error {
	info, err := p.Info(ctx)
	if err != nil {
		return err
	}
	strays := info.Keys
	if inShard {
		strays = foreignKeys(info)
	}
	if strays > 0 {
		return fmt.Errorf("%s keeps %d keys of slots that it does not own", p, strays)
	}
	return nil
}

// holdsAndRedirects fails unless a node of own has all of that shard's ballast, and
// sends those who ask for any other to its owner.
func (c *cluster) holdsAndRedirects(ctx context.Context, p *lab.Process, own lab.Shard) error {
	opt := p.Options()
	opt.OnConnect = readOnly
	client := redis.NewClient(opt)
	defer client.Close()
	pipe, wants := client.Pipeline(), []string{}
	for _, s := range c.shards {
		for _, keys := range c.ballastOf(s.Slots) {
			if s.Name != own.Name {
				pipe.Exists(ctx, keys[0])
				wants = append(wants, fmt.Sprintf("MOVED %d %s", routed.SlotOf(keys[0]), s.Master.Addr))
			} else if c.loaded {
				pipe.Exists(ctx, keys...)
				wants = append(wants, strconv.Itoa(len(keys)))
			}
		}
	}
	replies, _ := pipe.Exec(ctx) // each has its own error
	for i, reply := range replies {
		got := strconv.FormatInt(reply.(*redis.IntCmd).Val(), 10)
		if reply.Err() != nil {
			got = reply.Err().Error()
		}
		if got != wants[i] {
			return fmt.Errorf("%s answers EXISTS %s ... with %q, not %q", p, reply.Args()[1], got, wants[i])
		}
	}
	return nil
}
