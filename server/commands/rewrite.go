package commands

import (
	"slices"

	"github.com/picket-ha/picket/server/listpack"
)

// rewrite gathers a command of any length, to be replicated in a request's place.
type rewrite struct {
	args   [][]byte
	copies []byte
}

// The most that a rewrite keeps between commands.
const (
	maxKeptArgs   = 2048
	maxKeptCopies = 64 << 10
)

func (r *rewrite) begin(args ...[]byte) { r.args, r.copies = append(r.args[:0], args...), r.copies[:0] }

func (r *rewrite) add(args ...[]byte) { r.args = append(r.args, args...) }

// addCopy adds an element that is about to be removed.
func (r *rewrite) addCopy(e listpack.Entry) { r.add(r.keep(e)) }

// keep returns a copy of e that lasts until the rewrite is replicated.
func (r *rewrite) keep(e listpack.Entry) []byte {
	var room listpack.Digits
	start := len(r.copies)
	r.copies = append(r.copies, e.Bytes(&room)...)
	return r.copies[start:]
}

// propagateRewrite replicates the command that c.rewrite has gathered.
func (c *Context) propagateRewrite() {
	r := &c.rewrite
	c.Host.Propagate(c.DB, r.args)
	if clear(r.args); cap(r.args) > maxKeptArgs || cap(r.copies) > maxKeptCopies {
		*r = rewrite{}
	}
}

// head puts words in place of the first n arguments, which were left blank.
func (r *rewrite) head(n int, words ...[]byte) { r.args = slices.Replace(r.args, 0, n, words...) }
