package engine

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/session"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/server/handover"
)

// intake is a move of which this node is the target. It outlasts its connection,
// for a move has one attempt. Package handover has the protocol.
type intake struct {
	client *Client
	slots  slot.Set
	// sealed says that the source has stopped serving the slots.
	sealed bool
	// toStore is where the data stood at the first CHECKPOINT STORE, or nil.
	toStore *storePoint
}

// storePoint is a state of the data, as the append-only file and the snapshots count.
type storePoint struct{ offset, changes int64 }

// refuse ends the connection, with a reason that the source passes on to the sentinels.
func (in *intake) refuse(problem string) {
	if c := in.client; !c.closing {
		c.out.Error(problem)
		c.finish()
	}
}

// incoming returns the move with this id, if the node may receive it.
func (e *Engine) incoming(id uint64) *shard.Move {
	v := e.cluster.view
	moves := v.Moves()
	if i := slices.IndexFunc(moves, func(m shard.Move) bool { return m.ID == id && m.To == v.Name() && v.Live(&m) }); i >= 0 {
		return &moves[i]
	}
	return nil
}

// settleIntakes ends the connections of the moves that are over or doomed.
func (e *Engine) settleIntakes() {
	for id, in := range e.cluster.intakes {
		if e.incoming(id) != nil {
			continue
		}
		in.client.close()
		in.sealed = false
		if l := e.layout(); l == nil || !slices.ContainsFunc(l.Map.Moves, func(m shard.Move) bool { return m.ID == id }) {
			delete(e.cluster.intakes, id)
		}
	}
}

func picketImport(c *Client, args [][]byte) {
	e := c.e
	id, _ := strconv.ParseUint(string(args[3]), 10, 64) // no move has the id 0
	switch move := e.incoming(id); {
	case move == nil || e.layout().Map.ID != string(args[2]):
		c.out.Error("TRYAGAIN This node is not the target of that move")
	case e.cluster.intakes[id] != nil || c.intake != nil || c.kind() != session.Normal || c.monitors || c.tracking.on || c.replica != nil:
		c.out.Error("ERR PICKET IMPORT comes once for a move, on a connection of its own")
	case e.slotted().InSlots(&move.Slots) > 0:
		c.out.Error("TRYAGAIN This node is still discarding earlier keys of those slots")
	default:
		c.intake = &intake{client: c, slots: move.Slots}
		e.cluster.intakes[id] = c.intake
		e.settleDiscards()
		e.log.Info().Str("from", move.From).Int("slots", move.Slots.Len()).Msg("receiving slots")
		c.out.OK()
	}
}

func picketCheckpoint(c *Client, args [][]byte) {
	e := c.e
	has := func(option string) bool { return len(args) == 3 && command.Is(args[2], option) }
	switch {
	case c.intake == nil:
		c.out.Error("ERR PICKET CHECKPOINT needs PICKET IMPORT first")
	case len(args) > 2 && !has("seal") && !has("store"):
		c.out.Error(command.SyntaxError)
	case has("store") && e.diskRefusal() != "":
		c.out.Error(e.diskRefusal())
	default:
		e.setSealed(c.intake, has("seal"))
		e.writes.revealed = true // so the reply waits for the in-sync set
		c.out.Status(choose(has("store") && e.storeIntake(c.intake), handover.Stored, "OK"))
	}
}

// storeIntake works towards having the snapshot of a move in the node's files, and
// reports whether there is nothing more to wait for.
func (e *Engine) storeIntake(in *intake) (done bool) {
	if in.toStore == nil {
		in.toStore = &storePoint{offset: in.client.wrote, changes: e.data.Changes}
	}
	switch a, s := &e.aof, &e.saves; {
	case in.toStore.offset == 0:
		return true
	case a.on && !a.starting:
		a.wanted = a.changed
		return e.syncedOffset() >= in.toStore.offset
	case !e.cfg.Saves() || s.changes >= in.toStore.changes, s.failure != nil && !e.cfg.StopWrites:
		return true
	case s.background == nil:
		e.saveInBackground()
	}
	return false
}

func (e *Engine) setSealed(in *intake, sealed bool) {
	if in.sealed != sealed {
		in.sealed = sealed
		e.settleHolds()
	}
}

// changesData marks the commands that the source of a move may send. PFCOUNT is one.
const changesData = command.Write | command.MayReplicate

// takeIn runs a request from the source of a move. A write has no reply and causes
// no keyspace event, and one that fails ends the move.
func (e *Engine) takeIn(c *Client, r *request, flags command.Flags) {
	if r.spec == nil { // it may have been renamed here
		r.spec, r.err = e.table.ResolveOriginal(r.args)
		r.hashKey()
		flags = e.flagsOf(c, r)
	}
	if flags&changesData == 0 {
		e.execute(c, r, flags)
		return
	}
	e.setSealed(c.intake, false)
	from, events, onCreate := len(c.out.Buf), e.data.Events, e.keys.OnCreate
	e.data.Events, e.keys.OnCreate = 0, nil
	e.execute(c, r, flags)
	if e.data.Events, e.keys.OnCreate = events, onCreate; !c.closing {
		c.out.Buf = c.out.Buf[:from]
	}
}

// intakeRefusal is refusal for the source of a move. Like a master, it needs no
// rights to the keys, but it can only write those of the move's slots.
func (e *Engine) intakeRefusal(c *Client, r *request, flags command.Flags) string {
	if r.spec.FullName == "picket|checkpoint" {
		return ""
	}
	n, spread := slotOf(r)
	switch {
	case flags&changesData == 0 || flags&(command.Blocking|command.PubSub) != 0 || runsScript(r.spec) || r.spec.Name == "migrate",
		spread != oneSlot || !c.intake.slots.Has(n):
		return fmt.Sprintf("ERR %s is not a write to the slots being moved", r.spec.FullName)
	case e.full && flags&command.DenyOOM != 0:
		return oomError
	}
	return e.roleRefusal(flags)
}
