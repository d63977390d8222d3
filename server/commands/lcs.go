package commands

import (
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
)

type lcsOptions struct {
	length, indexes, withLength bool
	minLength                   int64
}

func (o *lcsOptions) parse(c *Context) (ok bool) {
	for i := 3; i < len(c.Args); i++ {
		switch arg := c.Args[i]; {
		case command.Is(arg, "len"):
			o.length = true
		case command.Is(arg, "idx"):
			o.indexes = true
		case command.Is(arg, "withmatchlen"):
			o.withLength = true
		case command.Is(arg, "minmatchlen") && i+1 < len(c.Args):
			i++
			if o.minLength, ok = c.integer(c.Args[i]); !ok {
				return false
			}
		default:
			return c.refuse(errSyntax)
		}
	}
	return !o.length || !o.indexes || c.refuse("ERR If you want both the length and indexes, please just use IDX.")
}

func lcs(c *Context) {
	var values [2][]byte
	for i := range values {
		it, found := c.db().Get(c.key(i + 1))
		if c.counted(found) && it.Type != keyspace.String {
			c.Out.Error("ERR The specified keys must contain string values")
			return
		}
		values[i] = it.Value
	}
	var opt lcsOptions
	if !opt.parse(c) {
		return
	}
	a, b := values[0], values[1]
	// The limit is Redis's, whose table has four bytes for each pair of positions.
	if int64(len(a)+1) > c.maxBulk()/4/int64(len(b)+1) {
		c.Out.Error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
		return
	}
	runs, total := commonRuns(a, b)
	switch {
	case opt.length:
		c.Out.Int(int64(total))
	case opt.indexes:
		c.replyRuns(runs, total, &opt)
	default:
		text := make([]byte, 0, total)
		for _, r := range slices.Backward(runs) {
			text = append(text, a[r.a:r.a+r.length]...)
		}
		c.Out.Bulk(text)
	}
}

func (c *Context) replyRuns(runs []run, total int, opt *lcsOptions) {
	runs = slices.DeleteFunc(runs, func(r run) bool { return int64(r.length) < opt.minLength })
	c.Out.Map(2)
	c.Out.BulkString("matches")
	c.Out.Array(len(runs))
	for _, r := range runs {
		if opt.withLength {
			c.Out.Array(3)
		} else {
			c.Out.Array(2)
		}
		for _, start := range [...]int{r.a, r.b} {
			c.Out.Array(2)
			c.Out.Int(int64(start))
			c.Out.Int(int64(start + r.length - 1))
		}
		if opt.withLength {
			c.Out.Int(int64(r.length))
		}
	}
	c.Out.BulkString("len")
	c.Out.Int(int64(total))
}

// run is a stretch of a common subsequence that is unbroken in both strings.
type run struct{ a, b, length int }

// commonRuns returns a longest common subsequence, last run first, and its
// length. Among equally long ones it picks the one that Redis does. It keeps one
// row of lengths, and for the way back a bit for each pair of positions.
func commonRuns(a, b []byte) (runs []run, total int) {
	dropsA := make([]uint64, len(a)*len(b)/64+1)
	row := make([]uint32, len(b))
	for i, x := range a {
		var diagonal, left uint32
		for j, y := range b {
			above := row[j]
			if x == y {
				left = diagonal + 1
			} else if above > left {
				bit := i*len(b) + j
				dropsA[bit/64] |= 1 << (bit % 64)
				left = above
			}
			diagonal, row[j] = above, left
		}
	}
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		switch bit := i*len(b) + j; {
		case a[i] == b[j]:
			if n := len(runs) - 1; n >= 0 && runs[n].a == i+1 && runs[n].b == j+1 {
				runs[n] = run{i, j, runs[n].length + 1}
			} else {
				runs = append(runs, run{i, j, 1})
			}
			i, j, total = i-1, j-1, total+1
		case dropsA[bit/64]>>(bit%64)&1 != 0:
			i--
		default:
			j--
		}
	}
	return runs, total
}
