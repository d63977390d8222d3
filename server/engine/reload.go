package engine

import (
	"errors"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/rdb"
	"github.com/picket-ha/picket/server/replication"
)

// debugReload with NOSAVE loads data that the stream has not built, so it starts
// a new history. Only a master that no sentinel has enrolled may do that.
func debugReload(c *Client, args [][]byte) {
	e, saves := c.e, len(args) == 2
	switch {
	case len(args) > 3 || (!saves && !command.Is(args[2], "nosave")):
		c.out.Error("ERR DEBUG RELOAD only supports the NOSAVE option.")
	case e.loading != nil:
		c.out.Error(loadingError)
	case e.writes.block == blockOpen || e.writes.block == blockUndecided:
		c.out.Error("ERR DEBUG RELOAD cannot follow a write in a transaction or script")
	case e.feeds.snapshot != nil:
		c.out.Error(savingError)
	case !saves && (!e.isMaster() || e.node.Enrolled()):
		c.out.Error("ERR DEBUG RELOAD NOSAVE needs a master that no sentinel has enrolled")
	case saves:
		err := e.saveNow(false)
		if err == nil {
			err = e.reload()
		}
		c.replyWith(err)
	default:
		err := e.reload()
		if err == nil {
			e.dropReplicas()
			e.history = replication.History{ID: replication.NewID()}
			e.detachLog()
			e.markChanged()
		}
		c.replyWith(err)
	}
}

func (e *Engine) reload() error {
	file, err := e.openDumpFile()
	if err != nil {
		return err
	}
	keys, aux, err := rdb.Load(file, e.cfg.Packing)
	if err = errors.Join(err, file.Close()); err == nil {
		_, err = e.install(keys, aux)
	}
	e.late = true
	return err
}
