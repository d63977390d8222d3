package aof

import (
	"fmt"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/rdb"
	"github.com/picket-ha/picket/server/stream"
)

// place is a point in the replication stream.
type place struct {
	mark         *insync.Mark // the last one, or nil
	streamOffset int64
	db           int
	// foreign is set for good by anything that picket would not have written.
	foreign bool
}

func (p place) position() insync.Mark {
	if p.foreign || p.mark == nil {
		return insync.Mark{}
	}
	m := *p.mark
	m.Offset, m.DB = p.streamOffset, p.db
	return m
}

// tracker follows the replication stream through the files.
type tracker struct {
	place
	base     *rdb.Aux // nil if there is no snapshot
	tail     *stream.Stream
	tailSize int64
}

func (t *tracker) passMark(text []byte) error {
	m, err := insync.ParseMark(text)
	switch {
	case err != nil:
		return err
	case m.DB >= keyspace.Databases:
		return fmt.Errorf("a mark names database %d", m.DB)
	case t.mark != nil:
		t.foreign = t.foreign || m.Offset != t.streamOffset
	default:
		t.foreign = t.foreign || t.base == nil || t.base.ReplID != m.ID || t.base.ReplOffset != m.Offset
		t.tail.Reset(m.Offset)
	}
	if !m.Alone && t.tailSize > 0 {
		t.tail.Retain()
	}
	t.mark, t.streamOffset, t.db = &m, m.Offset, m.DB
	return nil
}

func (t *tracker) passGroup(offset int64) {
	t.foreign = t.foreign || t.mark == nil || offset != t.streamOffset
	t.tail.Trim(t.tail.End() - t.tailSize)
}

func (t *tracker) passSkip(text []byte) {
	n, _ := resp.ParseInt(text)
	if n < 1 || n > maxSeq-t.streamOffset {
		t.foreign = true
		return
	}
	t.streamOffset += n
	t.tail.Reset(t.streamOffset)
}

func (t *tracker) passCommand(args [][]byte, raw []byte, inGroup bool) {
	selects := len(args) == 2 && command.Is(args[0], "select")
	if t.foreign = t.foreign || (!inGroup && !selects); t.foreign || !inGroup {
		return
	}
	if selects {
		db, _ := resp.ParseInt(args[1])
		t.db, t.foreign = int(db), db < 0 || db >= keyspace.Databases
	}
	t.streamOffset += int64(len(raw))
	t.tail.Append(raw)
}
