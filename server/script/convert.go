package script

import (
	"bytes"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/script/sandbox"
)

// The fields by which a table stands for a type of reply.
const (
	errField       = "err"
	okField        = "ok"
	doubleField    = "double"
	bigNumberField = "big_number"
	verbatimField  = "verbatim_string"
	mapField       = "map"
	setField       = "set"
	// relayedField marks an error that a command gave, and that has been counted.
	relayedField = "ignore_error_stats_update"
)

const (
	// maxReplyDepth bounds the nesting of a script's reply.
	maxReplyDepth = 1000
	// maxLine bounds an error or a status.
	maxLine = 64 << 10
)

func field(name string, value lua.LValue) *lua.LTable {
	t := sandbox.NewTable(0, 1)
	t.RawSetString(name, value)
	return t
}

func errorTable(text string) *lua.LTable { return field(errField, lua.LString(text)) }

func isRelayed(v lua.LValue) bool {
	t, ok := v.(*lua.LTable)
	return ok && t.RawGetString(relayedField) == lua.LTrue
}

// oneLine cuts a text where Redis, which holds it as a C string, would.
func oneLine(text string) string {
	text, _, _ = strings.Cut(text[:min(len(text), maxLine)], "\x00")
	return text
}

// replyReader turns a command's reply into a Lua value. The reply is this
// server's own, and so well formed.
type replyReader struct {
	l      *lua.LState
	rest   []byte
	tables *evalTables // or nil
}

func (r *replyReader) value() lua.LValue {
	end := bytes.IndexByte(r.rest, '\r')
	kind, line := r.rest[0], r.rest[1:end]
	r.rest = r.rest[end+2:]
	switch kind {
	case '+':
		if r.tables != nil && string(line) == "OK" {
			return r.tables.ok()
		}
		return field(okField, lua.LString(line))
	case '-':
		t := errorTable(string(line))
		t.RawSetString(relayedField, lua.LTrue)
		return t
	case '_':
		return lua.LNil
	case '#':
		return lua.LBool(line[0] == 't')
	case ',':
		f, _ := sandbox.ParseNumber(string(line))
		return field(doubleField, lua.LNumber(f))
	case '(':
		return field(bigNumberField, lua.LString(line))
	}
	n, _ := resp.ParseInt(line)
	switch {
	case kind == ':':
		return lua.LNumber(n)
	case n < 0:
		return lua.LFalse
	}
	return r.sized(kind, int(n))
}

// sized reads what follows a length.
func (r *replyReader) sized(kind byte, n int) lua.LValue {
	switch kind {
	case '$':
		return r.text(n)
	case '=':
		format, text, _ := strings.Cut(string(r.text(n)), ":")
		t := field("string", lua.LString(text))
		t.RawSetString("format", lua.LString(format))
		return field(verbatimField, t)
	case '%':
		return field(mapField, r.entries(n, r.value))
	case '~':
		return field(setField, r.entries(n, func() lua.LValue { return lua.LTrue }))
	case '|':
		r.entries(n, r.value) // scripts do not see attributes
		return r.value()
	}
	sandbox.Reserve(r.l, n*valueSize)
	t := sandbox.NewTable(n, 0)
	for i := range n {
		t.RawSetInt(i+1, r.value())
	}
	return t
}

// valueSize is about what a value takes beyond its bytes, in Lua or in a reply.
const valueSize = 32

func (r *replyReader) text(n int) lua.LString {
	sandbox.Reserve(r.l, n)
	text := lua.LString(r.rest[:n])
	r.rest = r.rest[n+2:]
	return text
}

func (r *replyReader) entries(n int, value func() lua.LValue) *lua.LTable {
	sandbox.Reserve(r.l, n*valueSize)
	t := sandbox.NewTable(0, n)
	for range n {
		key := r.value()
		sandbox.Set(r.l, t, key, value())
	}
	return t
}

// replier writes a Lua value as a reply. It calls no metamethod.
type replier struct {
	l *lua.LState
	w *resp.Writer
	// bools says that the script has chosen RESP3, which has booleans.
	bools bool
}

// room makes sure that the run can afford a value of that size.
func (r *replier) room(size int) {
	sandbox.Spend(r.l, 1)
	if size += valueSize; cap(r.w.Buf)-len(r.w.Buf) < size {
		size = max(size, len(r.w.Buf))
		sandbox.Reserve(r.l, len(r.w.Buf)+size)
		r.w.Buf = slices.Grow(r.w.Buf, size)
	}
}

func (r *replier) value(value lua.LValue, depth int) {
	text, _ := value.(lua.LString)
	r.room(len(text))
	switch v := value.(type) {
	case lua.LString:
		r.w.BulkString(string(v))
	case lua.LNumber:
		r.w.Int(sandbox.Truncate(float64(v)))
	case *lua.LTable:
		if depth >= maxReplyDepth {
			r.w.Error("ERR reached lua stack limit")
		} else if !r.scalar(v) {
			r.aggregate(v, depth+1)
		}
	case lua.LBool:
		switch {
		case r.bools:
			r.w.Bool(bool(v))
		case bool(v):
			r.w.Int(1)
		default:
			r.w.Null()
		}
	default:
		r.w.Null()
	}
}

func (r *replier) text(t *lua.LTable, name string) (string, bool) {
	s, ok := t.RawGetString(name).(lua.LString)
	if ok {
		r.room(len(s))
	}
	return string(s), ok
}

// scalar writes a table that stands for a single value, and reports whether it does.
func (r *replier) scalar(t *lua.LTable) bool {
	if text, ok := r.text(t, errField); ok {
		r.w.Error(strings.TrimRight(oneLine(text), "\r\n"))
	} else if text, ok := r.text(t, okField); ok {
		r.w.Status(oneLine(text))
	} else if f, ok := t.RawGetString(doubleField).(lua.LNumber); ok {
		r.w.Double(float64(f))
	} else if digits, ok := r.text(t, bigNumberField); ok {
		r.w.BigNumber(digits)
	} else {
		verbatim, ok := t.RawGetString(verbatimField).(*lua.LTable)
		return ok && r.verbatim(verbatim)
	}
	return true
}

func (r *replier) verbatim(t *lua.LTable) bool {
	format, hasFormat := r.text(t, "format")
	text, hasText := r.text(t, "string")
	if hasFormat && hasText {
		r.w.VerbatimAs(format, text)
	}
	return hasFormat && hasText
}

func (r *replier) aggregate(t *lua.LTable, depth int) {
	if entries, ok := t.RawGetString(mapField).(*lua.LTable); ok {
		r.w.Map(count(entries))
		for key, value := range sandbox.All(entries) {
			r.value(key, depth)
			r.value(value, depth)
		}
		return
	}
	if members, ok := t.RawGetString(setField).(*lua.LTable); ok {
		r.w.Set(count(members))
		for member := range sandbox.All(members) {
			r.value(member, depth)
		}
		return
	}
	n := 0
	for t.RawGetInt(n+1) != lua.LNil {
		n++
	}
	r.w.Array(n)
	for i := range n {
		r.value(t.RawGetInt(i+1), depth)
	}
}

func count(t *lua.LTable) (n int) {
	for range sandbox.All(t) {
		n++
	}
	return n
}
