package commands

import (
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
)

// Redis 7.2 has no field expiry, so these arguments are read as Redis 8 reads
// them: options may come before or after "FIELDS n field ...".

// firstField is where the fields start in a command that has no options.
const firstField = 4

// fromMaster reports whether the request is part of a master's stream. Valkey
// passes on some that Redis would refuse, and a replica must apply those too.
func (c *Context) fromMaster() bool { return c.Keys.Expiry == keyspace.KeepExpired }

// onlyFields checks the arguments of such a command, or else replies with the error.
func (c *Context) onlyFields() bool {
	if !command.Is(c.Args[2], "fields") && !c.fromMaster() {
		return c.refuse("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	n, ok := c.atLeast(c.Args[3], 1, "ERR Number of fields must be a positive integer")
	return ok && (n == int64(len(c.Args)-firstField) || c.refuse("ERR The `numfields` parameter must match the number of arguments"))
}

// fieldRequest is the arguments of the HEXPIRE family, HGETEX or HSETEX.
type fieldRequest struct {
	fields [][]byte // with their values, for HSETEX
	at     int64    // 0 unless a time was given
	timed  bool     // a time, PERSIST or KEEPTTL was given
	when   condition
	// whenKey is Valkey's NX or XX for HSETEX.
	whenKey condition
}

// allowsExisting applies NX or XX to something that exists, or does not.
func (o *condition) allowsExisting(exists bool) bool { return exists && !o.nx || !exists && !o.xx }

// parseFields reads what follows the word FIELDS, and returns the rest.
func (r *fieldRequest) parseFields(c *Context, args [][]byte, width int, badCount string) ([][]byte, bool) {
	if r.fields != nil {
		return nil, c.refuse("ERR FIELDS keyword specified multiple times")
	}
	if len(args) == 0 {
		return nil, c.refuseArity()
	}
	n, ok := c.atLeast(args[0], 1, badCount)
	if !ok {
		return nil, false
	}
	if args = args[1:]; n > int64(len(args)/width) {
		return nil, c.refuse("ERR wrong number of arguments")
	}
	r.fields = args[:int(n)*width]
	return args[len(r.fields):], true
}

func (r *fieldRequest) parseTime(c *Context, arg []byte, unit timeUnit) bool {
	n, ok := c.integer(arg)
	switch origin := c.origin(unit); {
	case !ok:
		return false
	case n < 0:
		return c.refuse("ERR invalid expire time, must be >= 0")
	case n > (collection.LatestFieldExpiry-origin)/unit.millis:
		r.at = collection.LatestFieldExpiry
		return c.fromMaster() || c.refuseTime()
	default:
		r.at = max(origin+n*unit.millis, 1) // 0 would mean no expiry
		return true
	}
}

func (r *fieldRequest) complete(c *Context) bool {
	return r.fields != nil || c.refuse("ERR missing FIELDS argument")
}

func (c *Context) refuseArgument(arg []byte) bool {
	return c.refuse("ERR unknown argument: " + command.Quoted(arg))
}

// parseExpire reads the HEXPIRE family.
func (r *fieldRequest) parseExpire(c *Context, unit timeUnit) bool {
	ok, clash := r.parseTime(c, c.Args[2], unit), false
	for args := c.Args[3:]; ok && len(args) > 0; {
		word := args[0]
		args = args[1:]
		when := condition{nx: command.Is(word, "nx"), xx: command.Is(word, "xx"), gt: command.Is(word, "gt"), lt: command.Is(word, "lt")}
		switch {
		case command.Is(word, "fields") && len(args) < 2:
			ok = c.refuse("ERR FIELDS requires at least numfields and one field argument")
		case command.Is(word, "fields"):
			args, ok = r.parseFields(c, args, 1, "ERR Parameter `numFields` should be greater than 0")
		case when == condition{}:
			ok = c.refuseArgument(word)
		default:
			r.when = condition{r.when.nx || when.nx, r.when.xx || when.xx, r.when.gt || when.gt, r.when.lt || when.lt}
			clash = r.when != when && !c.fromMaster()
		}
	}
	return ok && r.complete(c) && (!clash || c.refuse("ERR Multiple condition flags specified"))
}

// parseAccess reads HGETEX, or HSETEX if it sets.
func (r *fieldRequest) parseAccess(c *Context, sets bool) bool {
	width, untimed, conflict := 1, "persist", "ERR Only one of EX, PX, EXAT, PXAT or PERSIST arguments can be specified"
	if sets {
		width, untimed, conflict = 2, "keepttl", "ERR Only one of EX, PX, EXAT, PXAT or KEEPTTL arguments can be specified"
	}
	ok := true
	for args := c.Args[2:]; ok && len(args) > 0; {
		word := args[0]
		args = args[1:]
		switch unit, isTime := unitNamed(word); {
		case command.Is(word, "fields"):
			args, ok = r.parseFields(c, args, width, "ERR invalid number of fields")
		case sets && (command.Is(word, "fnx") || command.Is(word, "fxx")):
			ok = r.when == condition{} || c.refuse("ERR Only one of FXX or FNX arguments can be specified")
			r.when = condition{nx: command.Is(word, "fnx"), xx: command.Is(word, "fxx")}
		case sets && (command.Is(word, "nx") || command.Is(word, "xx")):
			ok = r.whenKey == condition{} || c.refuse(errSyntax)
			r.whenKey = condition{nx: command.Is(word, "nx"), xx: command.Is(word, "xx")}
		case !isTime && !command.Is(word, untimed):
			ok = c.refuseArgument(word)
		case r.timed && !c.fromMaster():
			ok = c.refuse(conflict)
		case !isTime:
			r.timed = true
		case len(args) == 0:
			ok = c.refuse("ERR missing expire time")
		default:
			ok, r.timed, args = r.parseTime(c, args[0], unit), true, args[1:]
		}
	}
	return ok && r.complete(c)
}
