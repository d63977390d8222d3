package modules

import (
	"fmt"
	"math"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/server/script/sandbox"
)

// JSON is an instance of the library cjson, which has settings.
type JSON struct {
	null *lua.LUserData
	jsonSettings
}

// jsonSettings holds a switch as 0 or 1.
type jsonSettings struct {
	sparseConvert, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth               int
	precision, keepBuffer                  int
	encodeInvalid, decodeInvalid           int
}

// invalidAsNull is the third state of encodeInvalid.
const invalidAsNull = 2

// NewJSON returns an instance with the default settings.
func NewJSON() *JSON {
	j := &JSON{null: &lua.LUserData{Metatable: lua.LNil}}
	j.Reset()
	return j
}

// Reset undoes what scripts have set.
func (j *JSON) Reset() {
	j.jsonSettings = jsonSettings{
		sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000,
		precision: sandbox.Digits, keepBuffer: 1, decodeInvalid: 1,
	}
}

// Table returns the library.
func (j *JSON) Table() *lua.LTable {
	t := sandbox.Library(map[string]lua.LGFunction{
		"encode": j.encode,
		"decode": j.decode,
		"new": func(l *lua.LState) int {
			other := &JSON{null: j.null}
			other.Reset()
			return sandbox.Return(l, other.Table())
		},
		"encode_sparse_array":     settings(choice(&j.sparseConvert), number(&j.sparseRatio, 0, math.MaxInt32), number(&j.sparseSafe, 0, math.MaxInt32)),
		"encode_max_depth":        settings(number(&j.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":        settings(number(&j.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision": settings(number(&j.precision, 1, sandbox.Digits)),
		"encode_keep_buffer":      settings(choice(&j.keepBuffer)),
		"encode_invalid_numbers":  settings(choice(&j.encodeInvalid, "null")),
		"decode_invalid_numbers":  settings(choice(&j.decodeInvalid)),
	})
	t.RawSetString("null", j.null)
	t.RawSetString("_NAME", lua.LString("cjson"))
	t.RawSetString("_VERSION", lua.LString("2.1.0"))
	return t
}

// setting takes its value from argument n, unless that is nil, and returns it.
type setting func(l *lua.LState, n int) lua.LValue

func settings(all ...setting) lua.LGFunction {
	return func(l *lua.LState) int {
		if l.GetTop() > len(all) {
			return sandbox.ArgError(l, len(all)+1, "found too many arguments")
		}
		l.SetTop(len(all))
		for i, s := range all {
			l.Replace(i+1, s(l, i+1))
		}
		return len(all)
	}
}

func number(field *int, least, most int) setting {
	return func(l *lua.LState, n int) lua.LValue {
		value := sandbox.OptInt(l, n, *field)
		if value < least || value > most {
			sandbox.ArgError(l, 1, fmt.Sprintf("expected integer between %d and %d", least, most))
		}
		*field = value
		return lua.LNumber(value)
	}
}

func choice(field *int, more ...string) setting {
	names := append([]string{"off", "on"}, more...)
	return func(l *lua.LState, n int) lua.LValue {
		switch l.Get(n) {
		case lua.LNil:
		case lua.LFalse:
			*field = 0
		case lua.LTrue:
			*field = 1
		default:
			name := sandbox.CheckString(l, n)
			i := slices.Index(names, name)
			if i < 0 {
				sandbox.ArgError(l, n, fmt.Sprintf("invalid option '%.80s'", name))
			}
			*field = i
		}
		if *field > 1 {
			return lua.LString(names[*field])
		}
		return lua.LBool(*field == 1)
	}
}

func checkOneArgument(l *lua.LState) {
	if l.GetTop() != 1 {
		sandbox.ArgError(l, 1, "expected 1 argument")
	}
}

type jsonEncoder struct {
	*JSON
	l   *lua.LState
	out *sandbox.Buffer
}

func (j *JSON) encode(l *lua.LState) int {
	checkOneArgument(l)
	e := jsonEncoder{JSON: j, l: l, out: sandbox.NewBuffer(l)}
	e.value(l.Get(1), 1)
	return sandbox.Return(l, e.out.Value())
}

func (e *jsonEncoder) refuse(v lua.LValue, why string) {
	sandbox.Errorf(e.l, "Cannot serialise %s: %s", v.Type(), why)
}

func (e *jsonEncoder) value(value lua.LValue, depth int) {
	sandbox.Spend(e.l, 1)
	switch v := value.(type) {
	case lua.LString:
		e.string(string(v))
	case lua.LNumber:
		e.number(v)
	case lua.LBool:
		e.out.Add(v.String())
	case *lua.LTable:
		if depth > min(e.encodeDepth, maxDepth) {
			sandbox.Errorf(e.l, "Cannot serialise, excessive nesting (%d)", depth)
		}
		if n := e.arrayLength(v); n > 0 {
			e.array(v, n, depth)
		} else {
			e.object(v, depth)
		}
	default:
		if v != lua.LNil && v != e.null {
			e.refuse(v, "type not supported")
		}
		e.out.Add("null")
	}
}

// arrayLength returns the greatest key of a table that is to be an array, or 0.
func (e *jsonEncoder) arrayLength(t *lua.LTable) int {
	items, last := 0, 0
	for key := range sandbox.All(t) {
		i, ok := position(key)
		if !ok {
			return 0
		}
		items, last = items+1, max(last, i)
	}
	if e.sparseRatio > 0 && last > items*e.sparseRatio && last > e.sparseSafe {
		if e.sparseConvert == 0 {
			e.refuse(t, "excessively sparse array")
		}
		return 0
	}
	return last
}

// position reports whether a key could be a place in an array.
func position(key lua.LValue) (int, bool) {
	n, _ := key.(lua.LNumber)
	return int(n), n >= 1 && n <= math.MaxInt32 && lua.LNumber(int(n)) == n
}

func (e *jsonEncoder) array(t *lua.LTable, n, depth int) {
	separator := "["
	for i := range n {
		e.out.Add(separator)
		e.value(sandbox.GetInt(t, i+1), depth+1)
		separator = ","
	}
	e.out.Add("]")
}

func (e *jsonEncoder) object(t *lua.LTable, depth int) {
	e.out.Add("{")
	separator := ""
	for key, value := range sandbox.All(t) {
		e.out.Add(separator)
		switch key := key.(type) {
		case lua.LString:
			e.string(string(key))
		case lua.LNumber:
			e.out.Add(`"`)
			e.number(key)
			e.out.Add(`"`)
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.out.Add(":")
		e.value(value, depth+1)
		separator = ","
	}
	e.out.Add("}")
}

func (e *jsonEncoder) number(n lua.LNumber) {
	f := float64(n)
	invalid := math.IsNaN(f) || math.IsInf(f, 0)
	switch {
	case invalid && e.encodeInvalid == 0:
		e.refuse(n, "must not be NaN or Inf")
	case invalid && e.encodeInvalid == invalidAsNull:
		e.out.Add("null")
	case math.IsNaN(f):
		e.out.Add("nan")
	default:
		var room [32]byte
		e.out.AddBytes(sandbox.AppendNumber(room[:0], f, e.precision)...)
	}
}

// The characters that have a short escape, and the letters of those escapes.
const (
	escapedCharacters = "\"\\/\b\f\n\r\t"
	escapeLetters     = `"\/bfnrt`
)

func (e *jsonEncoder) string(s string) {
	const hex = "0123456789abcdef"
	e.out.Add(`"`)
	plain := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' && c != '/' && c != 0x7f {
			continue
		}
		e.out.Add(s[plain:i])
		plain = i + 1
		if short := strings.IndexByte(escapedCharacters, c); short >= 0 {
			e.out.AddBytes('\\', escapeLetters[short])
		} else {
			e.out.AddBytes('\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	e.out.Add(s[plain:])
	e.out.Add(`"`)
}
