package engine

import (
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/replication"
)

// maxHeldAcks bounds the acknowledgements that wait for the disk.
const maxHeldAcks = 64

// heldAcks is what a replica has yet to tell its master about its disk.
type heldAcks struct {
	link  *Client // the one that the rest is for
	queue []heldAck
	// told is the last offset reported as synced, and synced the log's position then.
	told   int64
	synced aof.Position
}

// heldAck waits whole, since to its master any acknowledgement shows that a
// replica keeps up.
type heldAck struct {
	insync.Ack
	position aof.Position
}

// syncedOffset returns how much of the stream a power cut would leave, or -1.
func (e *Engine) syncedOffset() int64 {
	switch a := &e.aof; {
	case !a.on || a.stale:
		return -1
	case a.changed <= a.progress.Synced:
		return e.stream.End()
	default:
		return a.progress.SyncedOffset
	}
}

// acksWait reports whether the node acknowledges only what is synced.
func (e *Engine) acksWait() bool { return e.aof.on && !e.aof.starting && e.strict() }

// withholdsAcks reports whether the node can acknowledge nothing until it has a
// new base. Its master sends nothing meanwhile.
func (e *Engine) withholdsAcks() bool { return e.aof.stale && e.acksWait() }

func (e *Engine) ackState() *heldAcks {
	h := &e.aof.acks
	if link := e.upstream.link; h.link != link {
		*h = heldAcks{link: link, told: -1}
	}
	return h
}

// writeAck acknowledges all that has been applied, or as much of it as may be.
func (e *Engine) writeAck() {
	u, a, h := e.upstream, &e.aof, e.ackState()
	switch ack := e.node.Ack(e.stream.End()); {
	case u.linked && e.acksWait():
		h.queue = append(h.queue[:min(len(h.queue), maxHeldAcks-1)], heldAck{ack, a.changed})
	case u.linked:
		h.queue = h.queue[:0]
		replication.WriteAck(u.link.out, ack)
	case !e.withholdsAcks():
		h.told = e.syncedOffset()
		replication.WritePlainAck(u.link.out, choose(e.acksWait(), max(h.told, 0), ack.Offset), h.told)
	}
}

// sendHeldAcks sends what the disk's progress allows.
func (e *Engine) sendHeldAcks() {
	u, a := e.upstream, &e.aof
	if u == nil || !u.up() {
		return
	}
	h, out := e.ackState(), u.link.out
	ready := slices.IndexFunc(h.queue, func(ack heldAck) bool { return e.acksWait() && (a.stale || ack.position > a.progress.Synced) })
	if ready = choose(ready < 0, len(h.queue), ready); ready > 0 {
		replication.WriteAck(out, h.queue[ready-1].Ack)
		h.queue = slices.Delete(h.queue, 0, ready)
	}
	switch offset := e.syncedOffset(); {
	case e.withholdsAcks() && e.now.Sub(u.lastAck) >= plainAckPeriod/2:
		out.Buf, u.lastAck = append(out.Buf, '\n'), e.now // only a sign of life
	case offset <= h.told || (h.told >= 0 && h.synced == a.progress.Synced):
	case u.linked:
		replication.WriteSynced(out, offset)
		h.told, h.synced = offset, a.progress.Synced
	default:
		e.writeAck()
		h.synced = a.progress.Synced
	}
	u.link.flush()
}

// noteSynced takes the FACK, if there is one, among the options of a replica's REPLCONF.
func (c *Client) noteSynced(options [][]byte) {
	for pair := range slices.Chunk(options, 2) {
		if offset, ok := resp.ParseInt(pair[1]); ok && command.Is(pair[0], "fack") && c.isReplica() && offset <= c.replica.cursor {
			c.replica.syncedNext = offset + 1
		}
	}
}

// replicasSynced counts the replicas that have offset on their disks.
func (e *Engine) replicasSynced(offset int64) (n int64) {
	for _, c := range e.feeds.replicas {
		if c.replica.state == online && c.replica.syncedNext > offset {
			n++
		}
	}
	return n
}

// waitAOF has the local file synced at once, whatever appendfsync says.
func waitAOF(c *Client, args [][]byte) {
	e := c.e
	local, localOK := resp.ParseInt(args[1])
	replicas, replicasOK := resp.ParseInt(args[2])
	switch {
	case !localOK || !replicasOK:
		c.out.Error(command.NotAnInteger)
		return
	case local < 0 || local > 1:
		c.out.Error("ERR value is out of range, value must between 0 and 1")
		return
	case replicas < 0:
		c.out.Error("ERR value is out of range, must be positive")
		return
	}
	timeout, ok := c.parseTimeout(args[3])
	switch {
	case !ok:
	case !e.isMaster():
		c.out.Error("ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and are not propagated.")
	case local == 1 && !e.cfg.AppendOnly:
		c.out.Error(noLocalFileError)
	default:
		if local == 1 {
			e.aof.wanted = e.aof.changed
		}
		c.await(copies{replicas: replicas, synced: true, local: local == 1}, timeout)
	}
}

const noLocalFileError = "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."
