package sandbox

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// The names under which compiled code finds the helpers. No script can spell them.
const (
	concatHelper    = "(concat)"
	getHelper       = "(get)"
	setHelper       = "(set)"
	setGlobalHelper = "(setglobal)"
	keyHelper       = "(key)"
	settleHelper    = "(settle)"
	boundHelper     = "(bound)"
)

var helpers = []struct {
	name string
	run  lua.LGFunction
}{
	{concatHelper, concat}, {getHelper, getIndex}, {setHelper, setIndex}, {setGlobalHelper, setGlobal},
	{keyHelper, constructorKey}, {settleHelper, settle}, {boundHelper, loopBound},
}

// maxMetaChain bounds a chain of __index or __newindex tables.
const maxMetaChain = 100

// concat is a chain of .. operators.
func concat(l *lua.LState) int {
	var room [8]string
	for top := l.GetTop(); top > 1; top = l.GetTop() {
		parts, size := room[:0], 0 // from right to left
		for i := top; i > 0; i-- {
			s, ok := ToString(l.Get(i))
			if !ok {
				break
			}
			parts, size = append(parts, s), size+len(s)
		}
		if len(parts) < 2 {
			l.Replace(top-1, concatByMetamethod(l, top-1))
			l.Pop(1)
			continue
		}
		Reserve(l, size)
		var joined strings.Builder
		joined.Grow(size)
		for i := range parts {
			joined.WriteString(parts[len(parts)-1-i])
		}
		l.SetTop(top - len(parts))
		l.Push(lua.LString(joined.String()))
	}
	return 1
}

func concatByMetamethod(l *lua.LState, at int) lua.LValue {
	left, right := l.Get(at), l.Get(at+1)
	for _, operand := range []lua.LValue{left, right} {
		if method := metamethod(operand, "__concat"); !isNil(method) {
			return call(l, method, left, right)
		}
	}
	if lua.LVCanConvToString(left) {
		at++
	}
	misused(l, "concatenate", at, l.Get(at))
	return nil
}

// getIndex is object[key].
func getIndex(l *lua.LState) int { return Return(l, lookUp(l, l.Get(1), l.Get(2))) }

func lookUp(l *lua.LState, object, key lua.LValue) lua.LValue {
	for range maxMetaChain {
		t, isTable := object.(*lua.LTable)
		if isTable {
			if v := Get(t, key); !isNil(v) || isNil(t.Metatable) {
				return v
			}
		} else if object.Type() == lua.LTString {
			return l.GetTable(object, key)
		}
		switch handler := metamethod(object, "__index"); {
		case isNil(handler) && isTable:
			return lua.LNil
		case isNil(handler):
			misused(l, "index", 1, object)
		case handler.Type() == lua.LTFunction:
			return call(l, handler, object, key)
		default:
			object = handler
		}
	}
	Errorf(l, "loop in gettable")
	return nil
}

// setIndex is object[key] = value.
func setIndex(l *lua.LState) int { return assign(l, l.Get(1), l.Get(2), l.Get(3)) }

// setGlobal is name = value.
func setGlobal(l *lua.LState) int { return assign(l, frameAt(l, 1).fn.Env, l.Get(1), l.Get(2)) }

func assign(l *lua.LState, object, key, value lua.LValue) int {
	for range maxMetaChain {
		handler := metamethod(object, "__newindex")
		if t, ok := object.(*lua.LTable); ok {
			checkWritable(l, t, 1)
			if isNil(handler) || !isNil(Get(t, key)) {
				Set(l, t, key, value)
				return 0
			}
		}
		switch handler.Type() {
		case lua.LTNil:
			return misused(l, "index", 1, object)
		case lua.LTFunction:
			call(l, handler, object, key, value)
			return 0
		}
		object = handler
	}
	return Errorf(l, "loop in settable")
}

// constructorKey is the key of a [key] = value field in a table constructor.
func constructorKey(l *lua.LState) int {
	if i, ok := index(l.Get(1)); ok && i > alwaysDense {
		l.Replace(1, sparseKey(i))
	}
	return 1
}

// settle follows a constructor that used constructorKey, and moves the keys that
// turned out not to be sparse. Any further arguments are a place, and the items
// from there on.
func settle(l *lua.LState) int {
	t := l.Get(1).(*lua.LTable)
	for i := alwaysDense + 1; i <= t.Len(); i++ {
		if !isNil(t.RawGetH(sparseKey(i))) {
			t.RawSetH(sparseKey(i), lua.LNil) // an item takes the place of a field
		}
	}
	absorb(t, t.Len()+1)
	for i := 3; i <= l.GetTop(); i++ {
		SetInt(t, CheckInt(l, 2)+i-3, l.Get(i))
	}
	l.SetTop(1)
	return 1
}

// loopBound is a bound of a numeric for, which may be a string.
func loopBound(l *lua.LState) int {
	bound := l.Get(2)
	if bound.Type() == lua.LTNumber {
		return 1
	}
	f, ok := ToNumber(bound)
	if !ok {
		return Errorf(l, "'for' %s must be a number", l.Get(1))
	}
	return Return(l, lua.LNumber(f))
}
