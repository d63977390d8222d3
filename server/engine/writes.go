package engine

import (
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/insync"
)

// noDB makes the next write select its database.
const noDB = -1

const (
	multiCommand  = "*1\r\n$5\r\nMULTI\r\n"
	execCommand   = "*1\r\n$4\r\nEXEC\r\n"
	pingCommand   = "*1\r\n$4\r\nPING\r\n"
	getAckCommand = "*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n"
)

// These spare each transaction two allocations.
var multiBytes, execBytes = []byte(multiCommand), []byte(execCommand)

// writes is the state of the stream's end.
type writes struct {
	// db is the database that is selected there.
	db int
	// changed says that a change of data was added since it was last cleared.
	changed bool
	// revealed says that a command not marked as a read has shown data.
	revealed bool
	// flush, unless 0, is the FLUSHALL whose save the running command's reply waits for.
	flush int64
	// end is where the last change of data ends.
	end   int64
	block blockState
	// ownBlock says that the block ends with the running data command.
	ownBlock bool
	scratch  resp.Writer
}

// blockState says whether writes are being wrapped in MULTI and EXEC.
type blockState uint8

const (
	noBlock        blockState = iota
	blockDue                  // MULTI goes before the next write
	blockOpen                 // MULTI is in the stream
	blockIfSeveral            // the next write waits in scratch, to see if another follows
	blockUndecided            // it is waiting
)

// streams reports whether the node may add to the stream on its own account.
func (e *Engine) streams() bool {
	return e.isMaster() && e.node.Streams() && e.pause.mode == notPaused && e.loading == nil
}

// propagate adds a change of data to the stream. A replica's stream is its
// master's, so what its own clients change stays out of it.
func (e *Engine) propagate(db int, args [][]byte) {
	switch {
	case e.isMaster():
		e.writes.changed = true
		if e.appendCommand(db, args); e.cluster != nil {
			e.capture(args)
		}
	case e.running != nil && !e.running.isMaster:
		e.aof.localWrites = true
	default:
		e.restate(db, args)
	}
}

// wrote follows the changes of one command, and returns the gate for whatever
// reveals them.
func (e *Engine) wrote() insync.Gate {
	e.writes.end = e.stream.End()
	gate := e.node.Wrote(e.writes.end)
	gate.Stored = e.logged()
	gate.Flush, e.writes.flush = e.writes.flush, 0
	return gate
}

// appendCommand copies the running request's bytes if args are its own.
func (e *Engine) appendCommand(db int, args [][]byte) {
	w := &e.writes
	if w.block == blockDue || w.block == blockUndecided {
		w.block = blockOpen
		e.stream.Append(multiBytes)
	}
	if db != w.db {
		w.selectDB(db)
	}
	r, waits := e.request, w.block == blockIfSeveral
	if waits {
		w.block = blockUndecided
	} else if len(w.scratch.Buf) > 0 {
		e.appendScratch()
	}
	switch own := r != nil && len(args) == len(r.args) && &args[0] == &r.args[0] && len(r.raw) > 0 && r.raw[0] == '*'; {
	case own && (!waits || e.stream.OnlyCounts()):
		e.stream.Append(r.raw)
	case own:
		w.scratch.Buf = append(w.scratch.Buf, r.raw...)
	case e.stream.OnlyCounts():
		e.stream.Count(resp.CommandSize(args))
	default:
		if w.scratch.Buf = resp.AppendCommand(w.scratch.Buf, args...); !waits {
			e.appendScratch()
		}
	}
}

// selectDB leaves its command in scratch.
func (w *writes) selectDB(db int) {
	w.db = db
	w.scratch.Array(2)
	w.scratch.BulkString("SELECT")
	w.scratch.BulkInt(int64(db))
}

func (e *Engine) appendScratch() {
	scratch := &e.writes.scratch
	e.stream.Append(scratch.Buf)
	scratch.Buf = recycle(scratch.Buf)
}

// beginOwnBlock wraps the writes of one data command, unless it is part of a transaction.
func (e *Engine) beginOwnBlock() {
	if w := &e.writes; w.block == noBlock {
		w.block, w.ownBlock = blockIfSeveral, true
	}
}

// endBlock closes the MULTI that a transaction's writes opened, if they did.
func (e *Engine) endBlock() {
	switch e.writes.block {
	case blockOpen:
		e.stream.Append(execBytes)
	case blockUndecided:
		e.appendScratch()
	}
	e.writes.block, e.writes.ownBlock = noBlock, false
}
