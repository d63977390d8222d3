package chaos

import (
	"context"

	"github.com/picket-ha/picket/internal/chaos/fault"
	"github.com/picket-ha/picket/internal/chaos/workload"
	"github.com/picket-ha/picket/internal/lab"
)

// single is the [shape] of one master with its replicas.
type single struct {
	group *group
	// master is the master as of the latest convergence.
	master *lab.Process
}

func (s *single) String() string { return s.master.String() }
func (*single) describe(*judge)  {}
func (*single) emptied()         {}

func (s *single) converged(ctx context.Context) error {
	master, err := s.group.lab.Converged(ctx)
	if err == nil {
		s.master = master
	}
	return err
}

func (s *single) aim(ctx context.Context, _ fault.Fault, t *fault.Target) (err error) {
	if !whole(ctx, s.master) {
		err = s.group.recover(ctx)
	}
	t.Crew = fault.Crew{Name: lab.MasterName, Master: s.master, Servers: s.group.lab.Servers}
	return err
}

// whole reports whether a master still has both replicas, and on picket has
// them in its in-sync set.
func whole(ctx context.Context, master *lab.Process) bool {
	info, err := master.Info(ctx)
	if err != nil || info.IsReplica || len(info.Replicas) != hosts-1 {
		return false
	}
	status := info.Picket
	return status == nil || status.Cluster == "" || status.Want == nil && len(status.Set.Replicas) == hosts-1
}

// follow turns to the master that the sentinels name, unless they name none.
func (s *single) follow(ctx context.Context) {
	if named, err := s.group.lab.Master(ctx); err == nil {
		s.master = named
	}
}

func (s *single) read(ctx context.Context, accounts []account) ([]string, error) {
	s.follow(ctx)
	return fetch(ctx, s.master, workload.RefuseReplica, accounts)
}

func (s *single) agree(ctx context.Context, accounts []account) error {
	s.follow(ctx)
	return agree(ctx, s.master, s.group.lab.Replicas(s.master), nil, accounts)
}
