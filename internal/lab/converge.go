package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/picket-ha/picket/internal/group"
)

// WaitConverged waits for [Lab.Converged], and returns the master.
func (l *Lab) WaitConverged(ctx context.Context) (master *Process, err error) {
	ctx, done := Reusing(ctx)
	defer done()
	err = Wait(ctx, "the group to converge", func(ctx context.Context) error {
		master, err = l.Converged(ctx)
		return err
	})
	return master, err
}

// Converged returns the master if the group is at rest and ready for a fault,
// and otherwise says why not. Only [Running] processes count:
//   - all sentinels name the same master, and it has that role;
//   - every replica is linked to it;
//   - each sentinel lists every replica and every other sentinel as healthy;
//   - picket sentinels have a Raft leader, and all are voters;
//   - under picket sentinels, a picket master has exactly the picket replicas
//     in its in-sync set, unless the spec says Async.
func (l *Lab) Converged(ctx context.Context) (*Process, error) {
	if err := l.Err(); err != nil {
		return nil, err
	}
	master, err := l.Master(ctx)
	if err != nil {
		return nil, err
	}
	infos, err := l.replicating(ctx, master)
	if err != nil {
		return nil, err
	}
	for _, s := range Live(l.Sentinels) {
		if err := l.informed(ctx, s, master); err != nil {
			return nil, err
		}
	}
	leader, err := l.Leader(ctx)
	switch {
	case errors.Is(err, ErrNoRaft):
		return master, nil
	case err != nil:
		return nil, err
	}
	if err := l.allVote(ctx, leader); err != nil {
		return nil, err
	}
	if !l.spec.Async {
		if err := inSync(master, infos); err != nil {
			return nil, err
		}
	}
	return master, nil
}

// Err reports the processes that have ended by themselves.
func (l *Lab) Err() error {
	var errs []error
	for _, p := range l.Processes() {
		errs = append(errs, p.Err())
	}
	return errors.Join(errs...)
}

// Master returns the server that all running sentinels name. With none
// running, it is the first running server that has the role.
func (l *Lab) Master(ctx context.Context) (*Process, error) {
	sentinels := Live(l.Sentinels)
	if len(sentinels) == 0 {
		return l.masterByRole(ctx)
	}
	var master *Process
	for _, s := range sentinels {
		named, err := s.NamedMaster(ctx)
		if err != nil {
			return nil, err
		}
		if master != nil && named != master {
			return nil, fmt.Errorf("%s names %s, but %s names %s", sentinels[0].Name, master, s.Name, named)
		}
		master = named
	}
	return master, nil
}

func (l *Lab) masterByRole(ctx context.Context) (*Process, error) {
	for _, p := range Live(l.Servers) {
		info, err := p.Info(ctx)
		if err != nil {
			return nil, err
		}
		if !info.IsReplica {
			return p, nil
		}
	}
	return nil, errors.New("no running server is a master")
}

// Replicas returns the running servers of the group other than master.
func (l *Lab) Replicas(master *Process) []*Process {
	return slices.DeleteFunc(Live(l.Servers), func(p *Process) bool { return p == master || p.node.Standalone })
}

// replicating checks that all replicas are linked to master, and returns what
// each of these servers said.
func (l *Lab) replicating(ctx context.Context, master *Process) (map[*Process]*group.Info, error) {
	return linked(ctx, master, l.Replicas(master))
}

func linked(ctx context.Context, master *Process, replicas []*Process) (map[*Process]*group.Info, error) {
	if state := master.State(); state != Running {
		return nil, errors.Join(fmt.Errorf("the master, %s, is %s", master, state), master.Err())
	}
	own, err := master.Info(ctx)
	if err != nil {
		return nil, err
	}
	if own.IsReplica {
		return nil, fmt.Errorf("the master, %s, says that it is a replica of %s", master, own.Master)
	}
	infos := map[*Process]*group.Info{master: own}
	for _, p := range replicas {
		info, err := p.Info(ctx)
		switch {
		case err != nil:
			return nil, err
		case !info.IsReplica:
			return nil, fmt.Errorf("%s says that it is a master, beside %s", p, master)
		case info.Master != master.Addr:
			return nil, fmt.Errorf("%s follows %s, not %s", p, info.Master, master)
		case !info.LinkUp || !slices.Contains(own.Replicas, p.Addr):
			return nil, fmt.Errorf("the link from %s to %s is not up", p, master)
		case info.Offset < own.Offset:
			return nil, fmt.Errorf("%s is %d bytes behind %s", p, own.Offset-info.Offset, master)
		}
		infos[p] = info
	}
	return infos, nil
}

// informed checks that sentinel s sees the group as it is.
func (l *Lab) informed(ctx context.Context, s, master *Process) error {
	unfit := []string{"s_down", "o_down", "disconnected", "failover_in_progress"}
	entry, err := s.MasterEntry(ctx)
	if err != nil {
		return err
	}
	if entry.Flagged(unfit...) {
		return fmt.Errorf("%s flags the master as %s", s, entry["flags"])
	}
	lists := map[string][]*Process{"REPLICAS": l.Replicas(master), "SENTINELS": Except(Live(l.Sentinels), s)}
	for subcommand, want := range lists {
		entries, err := s.Entries(ctx, subcommand)
		if err != nil {
			return err
		}
		for _, p := range want {
			switch entry, ok := entries[p.Addr]; {
			case !ok:
				return fmt.Errorf("%s does not list %s", s, p)
			case entry.Flagged(unfit...):
				return fmt.Errorf("%s flags %s as %s", s, p, entry["flags"])
			}
		}
	}
	if !l.Events.listening(s) {
		return fmt.Errorf("the events of %s are not being recorded", s)
	}
	return nil
}

// ErrNoRaft is [Lab.Leader]'s answer when no picket sentinel is running.
var ErrNoRaft = errors.New("no picket sentinel is running")

// Leader returns the Raft leader, if all running picket sentinels agree on one.
func (l *Lab) Leader(ctx context.Context) (*Process, error) {
	var leader *Process
	var named []string
	for _, s := range Live(l.Sentinels) {
		fields, err := s.Fields(ctx)
		if err != nil {
			return nil, err
		}
		switch role := fields["picket_raft_role"]; role {
		case "":
			continue
		case "leader":
			leader = s
		case "follower":
		default:
			return nil, fmt.Errorf("the Raft role of %s is %s", s, role)
		}
		named = append(named, fields["picket_raft_leader"])
	}
	switch {
	case named == nil:
		return nil, ErrNoRaft
	case leader == nil || len(slices.Compact(slices.Clone(named))) > 1:
		return nil, fmt.Errorf("the sentinels have no agreed, running Raft leader: they name %q", named)
	}
	return leader, nil
}

// allVote checks that no running picket sentinel still waits for its vote.
func (l *Lab) allVote(ctx context.Context, leader *Process) error {
	want, got := 0, 0
	for _, s := range Live(l.Sentinels) {
		fields, err := s.Fields(ctx)
		if err != nil {
			return err
		}
		if fields["picket_raft_role"] != "" {
			want++
		}
		if s == leader {
			if got, err = strconv.Atoi(fields["picket_raft_voters"]); err != nil {
				return fmt.Errorf("%s: picket_raft_voters: %w", s, err)
			}
		}
	}
	if got < want || got > len(l.Sentinels) {
		return fmt.Errorf("%s leads %d voters, with %d of %d sentinels running", leader, got, want, len(l.Sentinels))
	}
	return nil
}

// inSync checks that a picket master's in-sync set holds the picket replicas
// among infos, and no others.
func inSync(master *Process, infos map[*Process]*group.Info) error {
	status := infos[master].Picket
	if status == nil {
		return nil
	}
	members := 0
	for p, info := range infos {
		if p == master || info.Picket == nil {
			continue
		}
		if !status.Set.Has(info.Run) {
			return fmt.Errorf("%s is not in the in-sync set of %s", p, master)
		}
		members++
	}
	switch {
	case members == 0 && status.Stance == group.StanceFree:
		return nil // its replicas are all stock ones
	case status.Stance != group.StanceMaster:
		return fmt.Errorf("the stance of the master, %s, is %s", master, status.Stance)
	case status.Want != nil:
		return fmt.Errorf("%s is asking for another in-sync set", master)
	case len(status.Set.Replicas) != members:
		return fmt.Errorf("the in-sync set of %s has %d replicas, but %d are running", master, len(status.Set.Replicas), members)
	}
	return nil
}
