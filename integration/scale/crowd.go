// Package scale puts sentinels under many groups and many clients. The
// integration tests judge what comes of it, and the scale benchmark times it.
package scale

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
)

const (
	quorum = 2
	// These keep the listing of all groups from being a load itself.
	surveyPause         = 500 * time.Millisecond
	surveyPausePerGroup = time.Millisecond / 2
	// startLimit allows for sentinels and thousands of nodes on the same few cores.
	startLimit = 3 * time.Minute
)

// Crowd is many groups of real servers under the same three sentinels.
type Crowd struct {
	*lab.Lab
	groups map[string][]*lab.Process // the first master is first
}

// CrowdSpec returns the lab that [BootCrowd] needs.
func CrowdSpec(system lab.System, groups, replicas int) lab.Spec {
	spec := system.Spec()
	spec.Servers = lab.Nodes(groups*(1+replicas), system.Server)
	for i := 1 + replicas; i < len(spec.Servers); i++ {
		spec.Servers[i].Standalone = true
	}
	return spec
}

// BootCrowd divides the servers of a new lab into groups, starts everything,
// and waits until every group is ready for a fault.
func BootCrowd(ctx context.Context, l *lab.Lab, replicas int) (*Crowd, error) {
	c := &Crowd{Lab: l, groups: map[string][]*lab.Process{lab.MasterName: l.Servers[:1+replicas]}}
	var errs []error
	for servers := range slices.Chunk(l.Servers[1+replicas:], 1+replicas) {
		name, master := "group-"+strconv.Itoa(len(c.groups)), servers[0].Addr
		c.groups[name] = servers
		for _, p := range servers[1:] {
			errs = append(errs, p.AppendConfig(fmt.Sprintf("replicaof %s %d", master.Host, master.Port)))
		}
		errs = append(errs, Monitor(l, name, master, l.Spec().DownAfter))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, p := range l.Servers {
		if err := p.Start(ctx); err != nil {
			return nil, err
		}
	}
	if err := c.awaitMasters(ctx, "the replicas to attach", func(i *group.Info) bool { return len(i.Replicas) == replicas }); err != nil {
		return nil, err
	}
	if err := StartSentinels(ctx, l, len(c.groups), replicas); err != nil {
		return nil, err
	}
	return c, c.awaitMasters(ctx, "the in-sync sets", func(i *group.Info) bool {
		return i.Picket == nil || i.Picket.Stance == group.StanceMaster && len(i.Picket.Set.Replicas) == replicas
	})
}

func (c *Crowd) awaitMasters(ctx context.Context, what string, ready func(*group.Info) bool) error {
	for name, servers := range c.groups {
		err := lab.Wait(ctx, what, func(ctx context.Context) error {
			info, err := servers[0].Info(ctx)
			if err == nil && !ready(info) {
				return fmt.Errorf("the master of %s is not ready", name)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Monitor adds a group to the config file of every sentinel. A downAfter of
// zero leaves the default.
func Monitor(l *lab.Lab, name string, master group.Addr, downAfter time.Duration) error {
	lines := []string{fmt.Sprintf("sentinel monitor %s %s %d %d", name, master.Host, master.Port, quorum)}
	if downAfter > 0 {
		lines = append(lines, fmt.Sprintf("sentinel down-after-milliseconds %s %d", name, downAfter.Milliseconds()))
	}
	var errs []error
	for _, s := range l.Sentinels {
		errs = append(errs, s.AppendConfig(lines...))
	}
	return errors.Join(errs...)
}

// StartSentinels starts the sentinels of a lab whose servers run, and waits
// until each has found every group whole.
func StartSentinels(ctx context.Context, l *lab.Lab, groups, replicas int) error {
	for _, s := range l.Sentinels {
		if err := s.Spawn(); err != nil {
			return err
		}
	}
	for _, s := range l.Sentinels {
		err := lab.WaitFor(ctx, startLimit, s.Name+" to know every group", func(ctx context.Context) error {
			err := Whole(ctx, s, groups, replicas)
			if err != nil {
				_ = lab.Sleep(ctx, max(surveyPause, time.Duration(groups)*surveyPausePerGroup)) // Wait notices the end of ctx
			}
			return errors.Join(err, l.Err())
		})
		if err != nil {
			return err
		}
	}
	_, err := l.WaitConverged(ctx)
	return err
}

// Whole checks that a sentinel lists so many healthy masters, each with its
// replicas and the two other sentinels.
func Whole(ctx context.Context, sentinel *lab.Process, groups, replicas int) error {
	client := redis.NewSentinelClient(sentinel.Options())
	defer client.Close()
	masters := redis.NewMapStringStringSliceCmd(ctx, "SENTINEL", "MASTERS")
	if err := client.Process(ctx, masters); err != nil {
		return err
	}
	for _, e := range masters.Val() {
		if e["flags"] != "master" || e["num-slaves"] != strconv.Itoa(replicas) || e["num-other-sentinels"] != "2" {
			return fmt.Errorf("%s lists %s as %s, with %s replicas and %s other sentinels",
				sentinel.Name, e["name"], e["flags"], e["num-slaves"], e["num-other-sentinels"])
		}
	}
	if listed := len(masters.Val()); listed != groups {
		return fmt.Errorf("%s lists %d of %d groups", sentinel.Name, listed, groups)
	}
	return nil
}

// Recovery is how long after the first kill a group was back.
type Recovery struct {
	// Writable is when a master that a sentinel had announced took a write.
	Writable time.Duration
	// Announced is when the last of the sentinels announced it.
	Announced time.Duration
}

// KillMasters sends kill -9 to every master at once. It returns the recoveries
// of the groups that came back, and an error if any did not.
func (c *Crowd) KillMasters(ctx context.Context) ([]Recovery, error) {
	ctx, cancel := context.WithTimeout(ctx, lab.WaitLimit)
	var reading sync.WaitGroup
	defer reading.Wait()
	defer cancel()

	var masters []*lab.Process
	var waiting errgroup.Group
	switches := map[string]chan lab.Event{}
	recoveries := make([]Recovery, len(c.groups))
	fault := time.Now()
	for name, servers := range c.groups {
		events, r := make(chan lab.Event, len(c.Sentinels)), &recoveries[len(masters)]
		masters, switches[name] = append(masters, servers[0]), events
		waiting.Go(func() (err error) {
			*r, err = c.awaitRecovery(ctx, name, fault, events)
			return err
		})
	}
	reading.Go(func() {
		for e := range c.Events.Stream(ctx, fault) {
			if name, _, _ := strings.Cut(e.Payload, " "); e.Channel == "+switch-master" {
				select {
				case switches[name] <- e:
				default: // it has had one from each sentinel
				}
			}
		}
	})
	lab.Kill(masters...)
	err := waiting.Wait()
	return slices.DeleteFunc(recoveries, func(r Recovery) bool { return r == Recovery{} }), err
}

func (c *Crowd) awaitRecovery(ctx context.Context, name string, fault time.Time, switches <-chan lab.Event) (Recovery, error) {
	var r Recovery
	var first lab.Event
	for told := range len(c.Sentinels) {
		var e lab.Event
		select {
		case e = <-switches:
		case <-ctx.Done():
			return Recovery{}, fmt.Errorf("%d sentinels announced a master for %s: %w", told, name, ctx.Err())
		}
		if told == 0 {
			if err := c.write(ctx, name, e); err != nil {
				return Recovery{}, err
			}
			first, r.Writable = e, time.Since(fault)
		}
		if e.Payload != first.Payload {
			return Recovery{}, fmt.Errorf("two masters were announced: %s, and %s", first, e)
		}
		r.Announced = e.At.Sub(fault)
	}
	return r, nil
}

// write waits until the master that a +switch-master names takes a write.
func (c *Crowd) write(ctx context.Context, name string, e lab.Event) error {
	for _, p := range c.groups[name] {
		if strings.HasSuffix(e.Payload, fmt.Sprintf(" %s %d", p.Addr.Host, p.Addr.Port)) {
			return lab.Wait(ctx, name+" to take a write", func(ctx context.Context) error {
				return p.Do(ctx, "SET", "back", name).Err()
			})
		}
	}
	return fmt.Errorf("%s names no server of its group", e)
}
