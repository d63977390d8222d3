package commands

import (
	"math"
	"math/big"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
)

// Wait is what a blocking command that has found nothing waits for.
//
// The command is run again, from its start, when one of Keys has changed and
// holds a value of Type. If it blocks again it keeps its place in line and its
// first deadline. When the time is up, the reply is a null array.
type Wait struct {
	Keys [][]byte
	Type keyspace.Type
	// Timeout is zero for no limit.
	Timeout time.Duration
	// EndsWithKey also runs the command again when a key is deleted or takes
	// another type, as XREADGROUP needs.
	EndsWithKey bool
	// Args, unless nil, stand for the request's from now on, as when XREAD has
	// turned $ into an id.
	Args [][]byte
}

// Block ends a handler that has written no reply. Where nothing may block (see
// [Context.CanBlock]) it replies at once, as if the time were up. What w points
// to need only last for the call.
func (c *Context) Block(w Wait) {
	if c.CanBlock {
		c.OnBlock(w)
	} else {
		c.Out.NullArray()
	}
}

// Signal runs again the commands that are blocked on a key of the current
// database. A change of the key does so anyway: this is for what WATCH does not
// count as one, such as XGROUP DESTROY.
func (c *Context) Signal(key []byte) {
	if c.OnSignal != nil {
		c.OnSignal(c.DB, key)
	}
}

// longestTimeout is over a century, and can still be added to a time.
const longestTimeout = math.MaxInt64 / 2 / int64(time.Millisecond)

const errTimeoutRange = "ERR timeout is out of range"

// TimeoutSeconds parses a timeout as BLPOP takes it, or else replies with the error.
func (c *Context) TimeoutSeconds(arg []byte) (time.Duration, bool) {
	if whole, ok := resp.ParseInt(arg); ok && fitsInt32(whole) { // the usual case needs no big.Float
		return timeoutOf(c.Out, whole*1000, c.Keys.Now())
	}
	seconds, ok := parseExtended(arg)
	if !ok {
		return 0, c.refuse("ERR timeout is not a float or out of range")
	}
	f := seconds.big()
	ms, accuracy := f.Mul(f, big.NewFloat(1000)).Int64()
	if accuracy == big.Below && ms < math.MaxInt64 {
		ms++
	}
	return timeoutOf(c.Out, ms, c.Keys.Now())
}

// TimeoutMillis parses a timeout as XREAD takes it, or else replies with the error.
func (c *Context) TimeoutMillis(arg []byte) (time.Duration, bool) {
	return ParseTimeout(c.Out, arg, c.Keys.Now())
}

// ParseTimeout is [Context.TimeoutMillis] for a caller without a Context. now
// is in Unix milliseconds.
func ParseTimeout(out *resp.Writer, arg []byte, now int64) (time.Duration, bool) {
	ms, ok := resp.ParseInt(arg)
	if !ok {
		out.Error("ERR timeout is not an integer or out of range")
		return 0, false
	}
	return timeoutOf(out, ms, now)
}

func timeoutOf(out *resp.Writer, ms, now int64) (time.Duration, bool) {
	switch {
	case ms < 0:
		out.Error("ERR timeout is negative")
	case ms > math.MaxInt64-now:
		out.Error(errTimeoutRange)
	default:
		return time.Duration(min(ms, longestTimeout)) * time.Millisecond, true
	}
	return 0, false
}
