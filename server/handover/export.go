package handover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/server/keyspace"
)

const (
	// The batches that the target has not confirmed have at most about window
	// bytes, and number at most maxUnconfirmed.
	window         = 2 * batchSize
	maxUnconfirmed = 64
	// snapshotStep is a turn's share of the snapshot, in bytes of keys and values.
	snapshotStep = 128 << 10
	// storePoll is how often the target is asked whether its files have the keys.
	storePoll = 5 * time.Millisecond
	// The slots are first frozen for at most firstFreeze. If the target takes longer to
	// confirm the seal, they are served until it has and for as long again, and the limit doubles.
	firstFreeze = 20 * time.Millisecond
	// A target is given up after silenceLimit, and a second more for each slowRate
	// bytes that it has been sent.
	silenceLimit = 10 * time.Second
	slowRate     = 4 << 20
)

var (
	checkpoint = resp.AppendCommand(nil, "PICKET", "CHECKPOINT")
	store      = resp.AppendCommand(nil, "PICKET", "CHECKPOINT", "STORE")
	seal       = resp.AppendCommand(nil, "PICKET", "CHECKPOINT", "SEAL")
)

type stage uint8

const (
	connecting stage = iota
	copying          // the snapshot is being taken
	draining         // what is left of it is being sent
	storing          // the target is putting it in its files; from here on, changes are sent as they come
	streaming
	sealing
	ready
	failed
)

// Export is one attempt to send slots. It belongs to the keyspace's owner.
type Export struct {
	Slots slot.Set

	stage   stage
	problem error
	link    *link

	snapshot      *keyspace.Snapshot
	keys, changes queue
	maxChanges    int64

	// unconfirmed has the sizes of the batches under way, and inFlight their sum.
	unconfirmed []int
	inFlight    int
	confirmed   int
	heardAt     time.Time

	// asked is what confirmed will be once the last STORE or SEAL is answered.
	asked int
	// until ends the present freeze, or the rest before the next STORE or SEAL.
	until  time.Time
	freeze time.Duration
}

// Host is what an export needs of its server.
type Host struct {
	// Go runs a function that the server waits for when it closes.
	Go func(func())
	// Wake has the owner call [Export.Tend] soon. Any goroutine may call it.
	Wake func()
	// MaxChanges bounds the bytes of changes that wait to be sent.
	MaxChanges int64
}

// Begin connects to the target. The export must be ended by [Export.Close].
func Begin(slots slot.Set, to Target, host Host, now time.Time) *Export {
	ctx, cancel := context.WithCancelCause(context.Background())
	l := &link{batches: make(chan batch, maxUnconfirmed), cancel: cancel, wake: host.Wake}
	host.Go(func() { l.run(ctx, to) })
	return &Export{Slots: slots, link: l, maxChanges: host.MaxChanges, heardAt: now, freeze: firstFreeze}
}

// Frozen reports whether the slots must not be served.
func (x *Export) Frozen() bool { return x.stage == sealing || x.stage == ready }

// Snapshotting reports whether the export has the keyspace's one snapshot.
func (x *Export) Snapshotting() bool { return x.stage == copying }

// Capturing reports whether each change to the slots must be passed to [Export.Changed].
func (x *Export) Capturing() bool { return x.stage > connecting && x.stage < ready }

// Changed takes a command that has changed the slots, as replicas get it.
func (x *Export) Changed(args [][]byte) { x.changes.command(args...) }

// State returns what to tell the sentinels, and for a failure the cause.
func (x *Export) State() (group.MoveState, error) {
	switch x.stage {
	case ready:
		return group.MoveReady, nil
	case failed:
		return group.MoveFailed, x.problem
	}
	return group.MoveBusy, nil
}

// Fail gives up, unless the export is ready: only the slot map can take that back.
func (x *Export) Fail(cause error) {
	if x.stage < ready {
		x.stage, x.problem = failed, cause
		x.Close()
	}
}

// Close lets go of the connection, the snapshot and the queues.
func (x *Export) Close() {
	x.link.cancel(nil)
	if x.snapshot != nil {
		x.snapshot.Cancel()
	}
	x.snapshot, x.keys, x.changes = nil, queue{}, queue{}
}

// Tend does a turn's share of the work, between two commands. maySnapshot says that
// nothing else has or awaits the keyspace's snapshot. It returns when to call it
// again, though nothing has happened, or zero for never.
func (x *Export) Tend(ks *keyspace.Keyspace, maySnapshot bool, now time.Time) time.Time {
	if x.stage >= ready {
		return time.Time{}
	}
	p := x.link.read()
	x.confirm(p, now)
	giveUp := x.heardAt.Add(silenceLimit + time.Duration(x.inFlight/slowRate)*time.Second)
	switch {
	case x.stage == sealing && len(x.unconfirmed) == 0:
		x.stage = ready
		x.Close()
	case p.err != nil:
		x.Fail(p.err)
	case !now.Before(giveUp):
		x.Fail(errors.New("the target has stopped answering"))
	case x.changes.size > x.maxChanges:
		x.Fail(fmt.Errorf("the slots change faster than the target takes the changes: %d bytes wait", x.changes.size))
	case x.stage == connecting && p.accepted && maySnapshot:
		x.beginSnapshot(ks)
	case x.stage == storing && p.stored:
		x.stage, x.until = streaming, time.Time{}
	}
	if x.advance(now) {
		return now
	}
	if now.Before(x.until) && x.until.Before(giveUp) {
		return x.until
	}
	return giveUp
}

func (x *Export) confirm(p progress, now time.Time) {
	if p.accepted && len(x.unconfirmed) == 0 {
		x.heardAt = now // it owes nothing
	}
	for ; x.confirmed < p.confirmed && len(x.unconfirmed) > 0; x.confirmed++ {
		x.inFlight, x.unconfirmed, x.heardAt = x.inFlight-x.unconfirmed[0], x.unconfirmed[1:], now
	}
}

func (x *Export) beginSnapshot(ks *keyspace.Keyspace) {
	snapshot, err := ks.Snapshot(x.keys.rebuild)
	if err != nil {
		x.Fail(err)
		return
	}
	snapshot.Only(&x.Slots)
	snapshot.LendTo(x.keys.borrow)
	x.stage, x.snapshot = copying, snapshot
}

// advance sends what it may, and reports whether there is more to do at once.
func (x *Export) advance(now time.Time) (more bool) {
	if x.stage == copying {
		if len(x.keys.full) == 0 && x.snapshot.Step(snapshotStep) {
			x.stage, x.snapshot = draining, nil
		}
		for len(x.keys.full) > 0 && x.hasRoom() {
			x.send(x.keys.take(), checkpoint)
		}
		return x.stage == draining || len(x.keys.full) == 0
	}
	if x.stage == draining && x.drain(&x.keys) {
		x.stage = storing
	}
	if x.stage == storing {
		x.ask(store, storePoll, now)
		x.drain(&x.changes)
	}
	if x.stage == sealing && !now.Before(x.until) {
		x.stage, x.until, x.freeze = streaming, now.Add(x.freeze), 2*x.freeze
	}
	if x.stage == streaming && x.drain(&x.changes) && x.ask(seal, x.freeze, now) {
		x.stage = sealing
	}
	return false
}

// ask sends a STORE or a SEAL, if the last has been answered and its time is over.
func (x *Export) ask(request []byte, lasts time.Duration, now time.Time) (sent bool) {
	if x.confirmed < x.asked || now.Before(x.until) || !x.hasRoom() {
		return false
	}
	x.send(batch{}, request)
	x.asked, x.until = x.confirmed+len(x.unconfirmed), now.Add(lasts)
	return true
}

// drain sends from q, and reports whether that was all.
func (x *Export) drain(q *queue) bool {
	for !q.isEmpty() && x.hasRoom() {
		x.send(q.take(), checkpoint)
	}
	return q.isEmpty()
}

func (x *Export) hasRoom() bool { return x.inFlight < window && len(x.unconfirmed) < maxUnconfirmed }

func (x *Export) send(b batch, last []byte) {
	b.add(last)
	x.unconfirmed, x.inFlight = append(x.unconfirmed, b.size), x.inFlight+b.size
	x.link.batches <- b
}
