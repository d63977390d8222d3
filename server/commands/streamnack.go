package commands

import (
	"math"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/xstream"
)

func nackSpecs() []Spec {
	return []Spec{{Name: "xnack", Arity: -7, Flags: writeFast, Keys: oneKey.With(command.Writes), Handler: xnack,
		Summary: "Give pending entries back, to be claimed at once."}}
}

// nack is a request of XNACK.
type nack struct {
	silent bool  // the last delivery does not count
	count  int64 // the deliveries to record, unless negative
	force  bool
	ids    []xstream.ID
}

func (n *nack) parse(c *Context) (ok bool) {
	switch mode := c.Args[3]; {
	case command.Is(mode, "fatal"):
		n.count = math.MaxInt64
	case command.Is(mode, "silent"), command.Is(mode, "fail"):
		n.count, n.silent = -1, command.Is(mode, "silent")
	default:
		return c.refuse("ERR mode must be SILENT, FAIL, or FATAL")
	}
	var ids [][]byte
	for args := c.Args[4:]; len(args) > 0; args = args[1:] {
		switch word, more := args[0], len(args) > 1; {
		case more && command.Is(word, "ids"):
			size, ok := c.atLeast(args[1], 1, "ERR numids must be a positive integer")
			if !ok || size > int64(len(args)-2) && !c.refuse("ERR number of IDs doesn't match numids") {
				return false
			}
			ids, args = args[2:2+size], args[1+size:]
		case more && command.Is(word, "retrycount"):
			args = args[1:]
			if n.count, ok = c.notNegative(args[0], "ERR Invalid RETRYCOUNT value, must be >= 0"); !ok {
				return false
			}
		case !takeWord(word, "force", &n.force):
			return c.refuse("ERR Unrecognized XNACK option '" + command.Quoted(word) + "'")
		}
	}
	if ids == nil {
		return c.refuse("ERR syntax error, expected IDS keyword")
	}
	n.ids, ok = c.exactIDs(nil, ids)
	return ok
}

// xnack gives entries to the consumer with an empty name, as delivered at time
// 0, since only Redis 8.8 can be sent an entry that is pending for nobody. One
// that has been deleted is dropped, as its next claim would do.
func xnack(c *Context) {
	c.dialect()
	v, ok := c.claimant()
	var n nack
	if v.consumerName = nil; !ok || !n.parse(c) {
		return
	}
	var released int64
	for _, id := range n.ids {
		d, pending := v.group.Delivery(id)
		_, exists := v.stream.Get(id)
		if !pending && (!exists || !n.force) {
			continue
		}
		if released++; v.consumer == nil {
			v.enter()
		}
		switch {
		case !exists:
			v.drop(id)
		case n.count >= 0:
			v.assign(id, 0, n.count)
		case n.silent:
			v.assign(id, 0, max(d.Count-1, 0))
		default:
			v.assign(id, 0, d.Count)
		}
	}
	v.leave()
	c.Out.Int(released)
}
