package engine

import (
	"fmt"

	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/rdb"
)

// logEnd is where the append-only file ends in the history of the data: at an offset
// of the stream id from least to most, depending on what the disk has kept.
//
// A snapshot that is saved while the file is off records that. It then has all that
// the file has and more, so a start that finds both must not take the file.
type logEnd struct {
	id          string
	least, most int64
}

func (l logEnd) encode() string {
	if l.id == "" {
		return ""
	}
	return fmt.Sprint(l.id, " ", l.least, " ", l.most)
}

// parseLogEnd returns zero for text that encode has not written.
func parseLogEnd(text string) (l logEnd) {
	if _, err := fmt.Sscan(text, &l.id, &l.least, &l.most); err != nil {
		return logEnd{}
	}
	return l
}

// noteLogEnd comes in each turn while the log is on.
func (e *Engine) noteLogEnd() {
	if a := &e.aof; !a.stale {
		a.end = logEnd{e.history.ID, a.progress.SyncedOffset, e.stream.End()}
	}
}

// leftLog returns what a snapshot of the present data says of the append-only file.
func (e *Engine) leftLog() logEnd { return choose(!e.aof.on || e.aof.starting, e.aof.end, logEnd{}) }

// dumpHead returns what the RDB file says of itself, or zero if it cannot be read.
func (e *Engine) dumpHead() rdb.Aux {
	file, err := e.openDumpFile()
	if err != nil {
		return rdb.Aux{}
	}
	defer file.Close()
	return rdb.ReadHead(file)
}

// noteIgnoredLog comes at a start with appendonly off. If the file that is there
// ends anywhere in the history of the data, it is where the snapshot says.
func (e *Engine) noteIgnoredLog() {
	layout := e.cfg.AppendLayout()
	if _, err := layout.ReadManifest(); err != nil {
		return
	}
	head := e.dumpHead()
	if e.aof.end = parseLogEnd(head.LogEnd); e.aof.end.id == "" {
		e.aof.end = logEnd{head.ReplID, head.ReplOffset, head.ReplOffset}
		e.log.Warn().Str("file", layout.ManifestPath()).Msg("appendonly is no, so this append-only file is not loaded, though it may have later writes")
	}
}

// dumpOutgrew reports whether the RDB file has grown from files that hold c.
func (e *Engine) dumpOutgrew(c *aof.Contents) bool {
	head, m := e.dumpHead(), c.Mark
	end := parseLogEnd(head.LogEnd)
	return m.ID != "" && m.ID == end.id && end.least <= m.Offset && m.Offset <= end.most && m.Offset != head.ReplOffset
}
