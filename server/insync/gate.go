package insync

import "github.com/picket-ha/picket/internal/group"

// Gate is the condition for sending one reply. The zero gate is for replies
// that were never held.
type Gate struct {
	// Offset must be on every member.
	Offset int64
	// At is when a read ran. Every member must have granted a lease that
	// covers it.
	At Time
	// Stored is how much of the append-only file must have reached the disk. The
	// driver checks that itself, and clears it for [Node.Open].
	Stored int64
	// Flush is the number of a FLUSHALL whose save must have ended. It too is the
	// driver's to check and clear.
	Flush int64
}

// Merge returns a gate that opens once both g and h have.
func (g Gate) Merge(h Gate) Gate {
	return Gate{Offset: max(g.Offset, h.Offset), At: max(g.At, h.At), Stored: max(g.Stored, h.Stored), Flush: max(g.Flush, h.Flush)}
}

// Wrote notes a change of data that ends at offset in the stream, and returns
// the gate for whatever reveals it.
func (n *Node) Wrote(offset int64) Gate {
	if n.lead == nil {
		return Gate{}
	}
	n.lead.lastWrite = offset
	return Gate{Offset: offset}
}

// Read returns the gate for a command that only looked at the data. now must
// have been read from the clock after the command's bytes arrived: a time from
// before a pause would pass for one inside the lease.
func (n *Node) Read(now Time) Gate {
	if n.lead == nil {
		return Gate{}
	}
	n.lead.lastRead = now
	return Gate{Offset: n.lead.lastWrite, At: now}
}

// Open reports whether a reply behind g may be sent. Time alone never opens a
// gate.
func (n *Node) Open(g Gate) bool {
	if n.lead == nil {
		return g == Gate{} || n.stance == group.StanceFree
	}
	return g == Gate{} || g.Offset <= n.lead.committed && g.At <= n.lead.leasedUntil
}
