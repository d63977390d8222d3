package script

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/version"
	"github.com/picket-ha/picket/server/script/sandbox"
)

// The masks of redis.set_repl.
const (
	toAOF = 1 << iota
	toReplicas
)

// api returns the table redis.
func (s *Scripts) api() *lua.LTable {
	t := sandbox.Library(map[string]lua.LGFunction{
		"call":               func(l *lua.LState) int { return s.call(l, true) },
		"pcall":              func(l *lua.LState) int { return s.call(l, false) },
		"acl_check_cmd":      s.checkACL,
		"setresp":            s.setResp,
		"set_repl":           setRepl,
		"sha1hex":            sha1OfArgument,
		"error_reply":        replyMaker(func(text string) *lua.LTable { return errorTable(withCode(text)) }),
		"status_reply":       replyMaker(func(text string) *lua.LTable { return field(okField, lua.LString(text)) }),
		"replicate_commands": func(l *lua.LState) int { return sandbox.Return(l, lua.LTrue) },
		// These two speak to a debugger, and do nothing without one.
		"breakpoint": func(l *lua.LState) int { return sandbox.Return(l, lua.LFalse) },
		"debug":      func(*lua.LState) int { return 0 },
	})
	for mask, name := range []string{"NONE", toAOF: "AOF", toReplicas: "REPLICA", toAOF | toReplicas: "ALL"} {
		t.RawSetString("REPL_"+name, lua.LNumber(mask))
	}
	t.RawSetString("REPL_SLAVE", lua.LNumber(toReplicas))
	return s.withCommonAPI(t)
}

var logLevels = []string{"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"}

// withCommonAPI adds what may be used both in a run and while loading.
func (s *Scripts) withCommonAPI(t *lua.LTable) *lua.LTable {
	t.RawSetString("log", sandbox.Func(s.log))
	for level, name := range logLevels {
		t.RawSetString(name, lua.LNumber(level))
	}
	number := 0
	for part := range strings.SplitSeq(version.Redis, ".") {
		n, _ := strconv.Atoi(part)
		number = number<<8 | n
	}
	t.RawSetString("REDIS_VERSION", lua.LString(version.Redis))
	t.RawSetString("REDIS_VERSION_NUM", lua.LNumber(number))
	return t
}

// raise throws an error reply. It does not return.
func raise(l *lua.LState, problem string) int { return sandbox.Throw(l, errorTable("ERR "+problem)) }

// keptRoom is the most room for arguments that is kept between runs.
const keptRoom = 64 << 10

// callArguments is the memory in which the arguments of a call are laid out.
type callArguments struct {
	bytes []byte
	args  [][]byte
}

// take returns the running function's arguments, or what is wrong with them.
func (c *callArguments) take(l *lua.LState) (args [][]byte, problem string) {
	n := l.GetTop()
	if n == 0 {
		return nil, "Please specify at least one argument for this redis lib call"
	}
	// Where bytes moves as it grows, the earlier arguments stay in the old memory.
	c.bytes, c.args = c.bytes[:0], c.args[:0]
	for i := range n {
		start := len(c.bytes)
		switch v := l.Get(i + 1).(type) {
		case lua.LString:
			if start+len(v) > cap(c.bytes) {
				size := max(len(v), min(2*cap(c.bytes), keptRoom))
				sandbox.Reserve(l, size)
				c.bytes, start = make([]byte, 0, size), 0
			}
			c.bytes = append(c.bytes, v...)
		case lua.LNumber:
			c.bytes = resp.AppendDouble(c.bytes, float64(v))
		default:
			return nil, "Lua redis lib command arguments must be strings or integers"
		}
		c.args = append(c.args, c.bytes[start:len(c.bytes):len(c.bytes)])
	}
	return c.args, ""
}

func (c *callArguments) release() {
	const slotSize = 24
	if cap(c.bytes)+slotSize*cap(c.args) > keptRoom {
		*c = callArguments{}
	}
}

// callSteps is what a command counts as, so that few pass between two checks.
const callSteps = 32

func (s *Scripts) call(l *lua.LState, raises bool) int {
	sandbox.Spend(l, callSteps)
	var result lua.LValue
	args, problem := s.lua.call.take(l)
	failed := problem != ""
	if failed {
		result = errorTable("ERR " + problem)
	} else {
		s.inHost = true
		r := replyReader{l: l, rest: s.host.Call(s.run, args)}
		if s.inHost = false; !s.run.IsFunction {
			r.tables = &s.lua.tables
		}
		failed = r.rest[0] == '-'
		result = r.value()
	}
	if failed && raises {
		return sandbox.Throw(l, result)
	}
	l.Push(result)
	return 1
}

func (s *Scripts) checkACL(l *lua.LState) int {
	args, problem := s.lua.call.take(l)
	if problem != "" {
		return raise(l, problem)
	}
	allowed, known := s.host.Allows(args)
	if !known {
		return raise(l, "Invalid command passed to redis.acl_check_cmd()")
	}
	return sandbox.Return(l, lua.LBool(allowed))
}

func (s *Scripts) setResp(l *lua.LState) int {
	if l.GetTop() != 1 {
		return raise(l, "redis.setresp() requires one argument.")
	}
	protocol, _ := sandbox.ToNumber(l.Get(1))
	if protocol != 2 && protocol != 3 {
		return raise(l, "RESP version must be 2 or 3.")
	}
	s.run.RESP3 = protocol == 3
	return 0
}

// setRepl only checks its argument. A write that the replicas lacked would be an
// acknowledged write that a failover loses.
func setRepl(l *lua.LState) int {
	if l.GetTop() != 1 {
		return raise(l, "redis.set_repl() requires one argument.")
	}
	if mask, _ := sandbox.ToNumber(l.Get(1)); sandbox.Truncate(mask)&^(toAOF|toReplicas) != 0 {
		return raise(l, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return 0
}

func sha1OfArgument(l *lua.LState) int {
	if l.GetTop() != 1 {
		return raise(l, "wrong number of arguments")
	}
	text, _ := sandbox.ToString(l.Get(1))
	sandbox.Reserve(l, len(text))
	return sandbox.Return(l, lua.LString(sha1Hex([]byte(text))))
}

func replyMaker(reply func(text string) *lua.LTable) lua.LGFunction {
	return func(l *lua.LState) int {
		text, ok := l.Get(1).(lua.LString)
		if !ok || l.GetTop() != 1 {
			return sandbox.Return(l, errorTable("ERR wrong number or type of arguments"))
		}
		sandbox.Reserve(l, len(text))
		return sandbox.Return(l, reply(string(text)))
	}
}

// withCode gives a text of one word the code ERR.
func withCode(text string) string {
	code, message, found := strings.Cut(strings.TrimPrefix(text, "-"), " ")
	if !found {
		code, message = "ERR", code
	}
	return code + " " + strings.Trim(message, "\r\n")
}

// maxLogged bounds a message of redis.log.
const maxLogged = 1024

func (s *Scripts) log(l *lua.LState) int {
	level, ok := sandbox.ToNumber(l.Get(1))
	switch {
	case l.GetTop() < 2:
		return raise(l, "redis.log() requires two arguments or more.")
	case !ok:
		return raise(l, "First argument must be a number (log level).")
	case !(level >= 0 && level < float64(len(logLevels))):
		return raise(l, "Invalid debug level.")
	}
	var message string
	for i := 2; i <= l.GetTop() && len(message) < maxLogged; i++ {
		if text, ok := sandbox.ToString(l.Get(i)); ok {
			message += " " + text[:min(len(text), maxLogged-len(message))]
		}
	}
	s.host.Log(int(level), strings.TrimPrefix(message, " "))
	return 0
}
