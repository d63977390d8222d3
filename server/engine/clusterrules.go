package engine

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/server/cluster"
	"github.com/picket-ha/picket/server/commands"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/script"
)

const nonLocalError = "ERR Script attempted to access a non local key in a cluster node"

// adaptToCluster changes the commands that differ in cluster mode. That is done
// once, to the table, so that they cost other servers nothing.
func (e *Engine) adaptToCluster() {
	e.scripts.InCluster = true
	for _, s := range e.table.All() {
		switch s.FullName {
		case "select":
			s.Handler = unless(selectsOther, s.Handler)
		case "move", "swapdb":
			problem := "ERR " + strings.ToUpper(s.Name) + " is not allowed in cluster mode"
			s.Handler = unless(func([][]byte) string { return problem }, s.Handler)
		case "copy":
			s.Handler = unless(copiesToOther, s.Handler)
		case "sort", "sort_ro":
			s.Handler = unless(commands.SortsAcrossSlots, s.Handler)
		case "publish":
			s.Handler = acrossCluster(s.Handler)
		case "spublish":
			s.LastChannel = 1
		case "ssubscribe", "sunsubscribe":
			s.LastChannel = -1
		}
		if runsScript(s) {
			s.Handler = notingSlot(s.Handler)
		}
	}
}

// unless refuses the calls for which check has an error. What a master or a file
// holds is never refused: that would drop writes, or put them in the wrong database.
func unless(check func(args [][]byte) string, h handler) handler {
	return func(c *Client, args [][]byte) {
		if problem := check(args); problem != "" && !c.isMaster {
			c.out.Error(problem)
		} else {
			h(c, args)
		}
	}
}

func isOtherDB(arg []byte) bool {
	db, ok := resp.ParseInt(arg)
	return ok && db != 0
}

func selectsOther(args [][]byte) string {
	return choose(isOtherDB(args[1]), "ERR SELECT is not allowed in cluster mode", "")
}

func copiesToOther(args [][]byte) string {
	for i := 3; i+1 < len(args); i++ {
		if command.Is(args[i], "db") && isOtherDB(args[i+1]) {
			return "ERR Copying to another database is not allowed in cluster mode"
		}
	}
	return ""
}

// checkDatabases returns an error for loaded keys that cluster mode would put out of reach.
func (e *Engine) checkDatabases() error {
	for db := 1; e.cluster != nil && db < keyspace.Databases; db++ {
		if n := e.keys.DB(db).Len(); n > 0 {
			return fmt.Errorf("the data files have %d keys in database %d, and cluster mode has only database 0: "+
				"start with cluster-enabled no, and move or delete those keys", n, db)
		}
	}
	return nil
}

// servesKey reports whether a key that routing has not seen may be written.
func (e *Engine) servesKey(name []byte) bool {
	if e.layout() == nil {
		return true
	}
	n := slot.Of(name)
	return e.cluster.view.Owned.Has(n) && !e.cluster.held.Has(n)
}

// notingSlot has a script start out in the slot of the keys that it declares.
func notingSlot(h handler) handler {
	return func(c *Client, args [][]byte) {
		r := &c.e.cluster.scriptReach
		if r.slot, r.spread = slotOf(c.e.request); r.spread == noSlot {
			*r = c.multi.reach
		}
		h(c, args)
	}
}

// slotRefusalInScript is given what [Engine.refusal] says of a script's call. No
// redirection may come out of a script: a client would run it again, whatever it had done.
func (e *Engine) slotRefusalInScript(run *script.Run, r *request, problem string) string {
	switch {
	case problem == cluster.CrossSlot:
		return "ERR Command '" + r.spec.FullName + "' in script attempted to access keys that don't hash to the same slot"
	case isRedirection(problem) && !e.isMaster() && r.spec.Flags&command.Write != 0:
		return cmp.Or(e.roleRefusal(r.spec.Flags), nonLocalError)
	case strings.HasPrefix(problem, "CLUSTERDOWN"):
		return "ERR Script attempted to access a key while the cluster is down"
	case isRedirection(problem):
		return nonLocalError
	case problem != "" || run.CrossesSlots || e.scripts.caller.isMaster:
		return problem
	}
	if n, spread := slotOf(r); spread == oneSlot {
		so := e.cluster.scriptReach
		if so.add(n); so.spread == manySlots {
			return "ERR Script attempted to access keys that do not hash to the same slot"
		}
		e.cluster.scriptReach = so
	}
	return ""
}
