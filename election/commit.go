package election

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

const (
	// requestTimeout bounds a request whose context does not end sooner.
	requestTimeout = 5 * time.Second
	retryInterval  = 50 * time.Millisecond
	// MaxRecordSize bounds a record's JSON.
	MaxRecordSize = 256 << 10
)

// The ways in which a request can fail. Only after ErrUnknown may it have
// taken effect, or still do so.
var (
	ErrConflict  = errors.New("the record has changed meanwhile")
	ErrNoLeader  = errors.New("the sentinels have no leader")
	ErrNotLeader = errors.New("this sentinel is not the leader")
	ErrUnknown   = errors.New("the sentinels' leader did not confirm the change, which may or may not take effect")
	ErrNoMember  = errors.New("no such sentinel")
	ErrAlive     = errors.New("that sentinel is alive")
)

// request is something that only the leader can do: one of its fields is set.
type request struct {
	Write  *write           `json:"write,omitempty"`
	Slots  *shard.Change    `json:"slots,omitempty"`
	Forget group.SentinelID `json:"forget,omitempty"`
}

type verdict string

const (
	done     verdict = "done"
	conflict verdict = "conflict"
	noMember verdict = "no-member"
	alive    verdict = "alive"
	again    verdict = "again" // nothing was done: ask whoever leads next
	unknown  verdict = "unknown"
)

// result answers a request. Index is the entry that shows its verdict.
type result struct {
	Verdict verdict `json:"verdict"`
	Index   uint64  `json:"index,omitempty"`
}

func (v verdict) err() error {
	switch v {
	case done:
		return nil
	case conflict:
		return ErrConflict
	case noMember:
		return ErrNoMember
	case alive:
		return ErrAlive
	default:
		return ErrUnknown
	}
}

// Record returns the last committed record that this node knows, or nil. It
// needs no majority. The record is shared: edit a clone.
func (n *Node) Record(name string) *group.Record { return n.fsm.record(name) }

// Records returns every [Node.Record], sorted by name.
func (n *Node) Records() []*group.Record { return n.fsm.records() }

// Commit stores r if r.Version is still the current version, 0 for a new group,
// and returns a copy with its new version. Any member may call it; it waits for
// a leader, for at most 5 s. Concurrent commits share disk writes.
//
// After success, and as a rule after [ErrConflict], [Node.Record] is at least
// as new as the outcome. The other errors are [ErrNoLeader] and [ErrUnknown].
func (n *Node) Commit(ctx context.Context, r *group.Record) (*group.Record, error) {
	err := checkRecord(r)
	if err != nil {
		return nil, err
	}
	stored := r.Clone()
	if stored.Version, err = n.submit(ctx, request{Write: &write{Name: r.Name, Version: r.Version, Record: r}}); err != nil {
		return nil, err
	}
	return stored, nil
}

func checkRecord(r *group.Record) error {
	// JSON would store other text in the place of any that is not UTF-8.
	if r.Name == "" || !utf8.ValidString(r.Name) {
		return fmt.Errorf("group name %q is empty or not UTF-8", r.Name)
	}
	if !utf8.ValidString(r.Settings.AuthUser) || !utf8.ValidString(r.Settings.AuthPass) {
		return fmt.Errorf("the auth-user or auth-pass of group %q is not UTF-8", r.Name)
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if len(data) > MaxRecordSize {
		return fmt.Errorf("the record takes %d bytes, and the limit is %d", len(data), MaxRecordSize)
	}
	// An entry that cannot be read back would stop every member, at every start.
	if err := json.Unmarshal(data, new(group.Record)); err != nil {
		return fmt.Errorf("the record of group %q is not valid: %w", r.Name, err)
	}
	return nil
}

// Delete removes a record that is no shard's, on the same terms as [Node.Commit].
func (n *Node) Delete(ctx context.Context, name string, version uint64) error {
	_, err := n.submit(ctx, request{Write: &write{Name: name, Version: version}})
	return err
}

// submit has the leader carry out req, and waits until the outcome shows here.
func (n *Node) submit(ctx context.Context, req request) (uint64, error) {
	ctx, cancel := n.tasks.bound(ctx, requestTimeout)
	defer cancel()
	// A version means nothing in the log of a cluster that replaces this one.
	self := n.ID()
	for ctx.Err() == nil {
		changed := n.changed.next()
		c := n.cluster.Load()
		if n.ID() != self {
			return 0, ErrConflict
		}
		res := result{Verdict: again}
		if c != nil {
			res = c.route(ctx, req)
		}
		if res.Verdict == again {
			pause(ctx, changed, retryInterval)
			continue
		}
		shown := n.until(ctx, func() bool { return n.fsm.applied().Index >= res.Index })
		if res.Verdict == done && (!shown || n.ID() != self) {
			return 0, ErrUnknown
		}
		return res.Index, res.Verdict.err()
	}
	return 0, ErrNoLeader
}

func (c *cluster) route(ctx context.Context, req request) result {
	leader := c.leader()
	if leader == c.self {
		return c.execute(ctx, req)
	}
	if l := c.link(leader); l != nil {
		return l.call(ctx, req)
	}
	return result{Verdict: again}
}

// execute carries out a request, if this node leads.
func (c *cluster) execute(ctx context.Context, req request) result {
	ctx, cancel := c.tasks.bound(ctx, requestTimeout)
	defer cancel()
	// A new leader is a barrier away from ready: that is sooner than a retry.
	c.node.until(ctx, func() bool {
		s := c.status()
		return s.Leading || s.Leader != c.self
	})
	if !c.status().Leading || c.transferring.Load() {
		return result{Verdict: again}
	}
	c.proposals.Add(1)
	defer func() {
		if c.proposals.Add(-1) == 0 && c.transferring.Load() {
			c.node.changed.notify()
		}
	}()
	// A transfer that began just now may not have counted this request.
	if c.transferring.Load() {
		return result{Verdict: again}
	}
	if req.Slots != nil {
		return c.propose(ctx, command{Slots: req.Slots})
	}
	if req.Write == nil {
		return c.forget(ctx, req.Forget)
	}
	// Versions only grow, so this conflict is certain and needs no log entry.
	if current := versionOf(c.node.fsm.record(req.Write.Name)); current > req.Write.Version {
		return result{Verdict: conflict, Index: current}
	}
	return c.propose(ctx, command{Write: req.Write})
}

// propose commits one entry. Raft writes all that are waiting in one batch.
func (c *cluster) propose(ctx context.Context, cmd command) result {
	if cmd.Format = plainFormat; cmd.Slots != nil {
		cmd.Format = mapFormat
	}
	data, err := json.Marshal(cmd)
	if err != nil {
		return result{Verdict: unknown}
	}
	future, err := await(ctx, func() raft.ApplyFuture { return c.raft.Apply(data, requestTimeout) })
	if err != nil {
		return failure(err)
	}
	v, _ := future.Response().(verdict)
	return result{Verdict: v, Index: future.Index()}
}

// failure says what an error from Raft leaves known.
func failure(err error) result {
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrEnqueueTimeout) {
		return result{Verdict: again}
	}
	return result{Verdict: unknown}
}

// await gives a Raft operation the deadline that it lacks. The goroutine ends
// when Raft answers, which it does on losing leadership too. Nobody waits for
// it, because a Raft that shuts down may drop the future.
func await[F raft.Future](ctx context.Context, start func() F) (F, error) {
	answered := make(chan F, 1)
	go func() {
		future := start()
		_ = future.Error() // kept in the future
		answered <- future
	}()
	select {
	case future := <-answered:
		return future, future.Error()
	case <-ctx.Done():
		var none F
		return none, ctx.Err()
	}
}
