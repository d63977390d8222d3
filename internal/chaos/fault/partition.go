package fault

import (
	"context"
	"errors"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/netns"
)

func (t *trial) hosts(procs ...*lab.Process) []*netns.Host {
	var hosts []*netns.Host
	for _, p := range procs {
		hosts = append(hosts, t.Fabric.Host(p.Seat))
	}
	return hosts
}

// withClients is like hosts, but each server brings the clients beside it. A
// cluster's clients are beside no server, and reach both sides of a cut.
func (t *trial) withClients(procs ...*lab.Process) []*netns.Host {
	hosts := t.hosts(procs...)
	for _, p := range procs {
		if !p.Sentinel && t.Other == nil {
			hosts = append(hosts, t.Fabric.Clients(p.Seat))
		}
	}
	return hosts
}

func (t *trial) namesWithClients(procs ...*lab.Process) string {
	if t.Other != nil {
		return t.names(procs...)
	}
	return t.names(procs...) + ", with clients,"
}

func (t *trial) separate(a, b []*netns.Host) error {
	return errors.Join(t.Fabric.Drop(a, b), t.Fabric.Drop(b, a))
}

func (t *trial) partition(context.Context) error {
	server := t.victim()
	side := []*lab.Process{server, t.any(t.Lab.Sentinels)}
	if t.sometimes() {
		side = append(side, t.any(lab.Except(t.Servers, server)))
	}
	t.Step("cut " + t.namesWithClients(side...) + " from the rest")
	return t.separate(t.withClients(side...), t.withClients(lab.Except(t.Lab.Processes(), side...)...))
}

func (t *trial) partitionOneWay(context.Context) error {
	server := t.victim()
	rest := t.hosts(lab.Except(t.Lab.Processes(), server)...)
	if t.rng.IntN(2) == 0 {
		t.Step("drop what " + t.names(server) + " sends to servers and sentinels")
		return t.Fabric.Drop(t.hosts(server), rest)
	}
	t.Step("drop what servers and sentinels send to " + t.names(server))
	return t.Fabric.Drop(rest, t.hosts(server))
}

func (t *trial) partitionReplicas(context.Context) error {
	replicas := t.replicas()
	if t.sometimes() {
		replicas = t.shuffled(replicas)[:1]
	}
	t.Step("cut " + t.names(t.Master) + " from " + t.names(replicas...))
	return t.separate(t.hosts(t.Master), t.hosts(replicas...))
}

// partitionSentinels keeps the master's clients from hearing of a failover.
func (t *trial) partitionSentinels(context.Context) error {
	t.Step("cut " + t.namesWithClients(t.Master) + " from the sentinels")
	return t.separate(t.withClients(t.Master), t.hosts(t.Lab.Sentinels...))
}

func (t *trial) partitionLeader(ctx context.Context) error {
	leader := t.leader(ctx)
	t.Step("cut " + t.names(leader) + " from the other sentinels")
	return t.separate(t.hosts(leader), t.hosts(lab.Except(t.Lab.Sentinels, leader)...))
}
