package sandbox

import (
	"iter"
	"math"
	"reflect"

	lua "github.com/yuin/gopher-lua"
)

// gopher-lua keeps every positive integer key in a slice, and fills the gap
// before it, so t[5e7]=1 would take 800 MB. Here only the keys up to alwaysDense,
// and those that continue them without a gap, are in the slice. Any other is
// hashed as a sparseKey. All access by a number must go through this file.
const alwaysDense = 16

// sparseKey is an integer key that lies more than one beyond its table's length.
// Scripts never see it.
type sparseKey int

func (k sparseKey) String() string       { return lua.LNumber(k).String() }
func (k sparseKey) Type() lua.LValueType { return lua.LTNumber }

// NewTable returns a table with room for that many items and fields.
func NewTable(items, fields int) *lua.LTable { return (*lua.LState)(nil).CreateTable(items, fields) }

// isNil is v == lua.LNil without the call that comparing interfaces takes.
func isNil(v lua.LValue) bool {
	_, is := v.(*lua.LNilType)
	return is
}

// index reports whether gopher-lua would keep a key in the slice.
func index(key lua.LValue) (int, bool) {
	n, ok := key.(lua.LNumber)
	if !ok || !(n >= 1 && n < lua.LNumber(lua.MaxArrayIndex)) {
		return 0, false
	}
	return int(n), lua.LNumber(int(n)) == n
}

// Get is rawget.
func Get(t *lua.LTable, key lua.LValue) lua.LValue {
	if i, ok := index(key); ok {
		return GetInt(t, i)
	}
	return t.RawGet(key)
}

// GetInt is [Get] for an integer.
func GetInt(t *lua.LTable, i int) lua.LValue {
	if i < 1 || i >= lua.MaxArrayIndex {
		return t.RawGetH(lua.LNumber(i))
	}
	if v := t.RawGetInt(i); !isNil(v) || i <= alwaysDense {
		return v
	}
	return t.RawGetH(sparseKey(i))
}

// Set is rawset for a table that is not frozen.
func Set(l *lua.LState, t *lua.LTable, key, value lua.LValue) {
	if i, ok := index(key); ok {
		SetInt(t, i, value)
		return
	}
	if isNil(key) {
		Errorf(l, "table index is nil")
	}
	if n, ok := key.(lua.LNumber); ok && math.IsNaN(float64(n)) {
		Errorf(l, "table index is NaN")
	}
	t.RawSet(key, value)
}

// SetInt is [Set] for an integer.
func SetInt(t *lua.LTable, i int, value lua.LValue) {
	switch n := t.Len(); {
	case i < 1 || i >= lua.MaxArrayIndex:
		t.RawSetH(lua.LNumber(i), value)
	case i == n && isNil(value):
		// Len would otherwise have to step over the nils each time.
		for ; i > 0 && (i == n || isNil(t.RawGetInt(i))); i-- {
			t.Remove(i)
		}
	case i <= n:
		t.RawSetInt(i, value)
	case i > max(n+1, alwaysDense):
		t.RawSetH(sparseKey(i), value)
	case !isNil(value):
		if i > alwaysDense && !isNil(t.RawGetH(sparseKey(i))) {
			t.RawSetH(sparseKey(i), lua.LNil)
		}
		t.RawSetInt(i, value)
		absorb(t, i+1)
	}
}

// absorb moves the sparse keys that continue the slice at i into it.
func absorb(t *lua.LTable, i int) {
	for ; i > alwaysDense; i++ {
		v := t.RawGetH(sparseKey(i))
		if isNil(v) {
			return
		}
		t.RawSetH(sparseKey(i), lua.LNil)
		t.RawSetInt(i, v)
	}
}

// traversal is a place among a table's entries: a key as the table holds it.
type traversal struct{ at lua.LValue }

// next is Lua's. The entry at key may have been cleared since it was returned.
func (tr *traversal) next(t *lua.LTable, key lua.LValue) (lua.LValue, lua.LValue) {
	if i, ok := index(key); ok && i > t.Len() {
		switch {
		case tr.at == sparseKey(i), tr.at != key && i > alwaysDense && wasSparse(t, i):
			key = sparseKey(i)
		case t.Len() == 0:
			key = lua.LNil
		default:
			key = lua.LNumber(t.Len())
		}
	}
	key, value := t.Next(key)
	tr.at = key
	return visible(key), value
}

func (tr *traversal) step(l *lua.LState) int {
	key, value := tr.next(checkTable(l, 1), l.Get(2))
	if isNil(key) {
		return Return(l, lua.LNil)
	}
	return Return(l, key, value)
}

// wasSparse reports whether key i, which lies beyond the slice, is or was hashed.
// gopher-lua keeps a cleared key's place in the order of traversal, but has no
// method that tells.
func wasSparse(t *lua.LTable, i int) bool {
	return !isNil(t.RawGetH(sparseKey(i))) ||
		reflect.ValueOf(t).Elem().FieldByName("k2i").MapIndex(reflect.ValueOf(sparseKey(i))).IsValid()
}

func visible(key lua.LValue) lua.LValue {
	if i, ok := key.(sparseKey); ok {
		return lua.LNumber(i)
	}
	return key
}

// All yields a table's entries: the sequence, and then the rest in the order in
// which they were first set. The table must not change meanwhile.
func All(t *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, value lua.LValue) bool) {
		for key, value := t.Next(lua.LNil); !isNil(key) && yield(visible(key), value); {
			key, value = t.Next(key)
		}
	}
}

// metamethod returns a field of a table's or userdata's metatable.
func metamethod(v lua.LValue, event string) lua.LValue {
	var meta lua.LValue
	switch v := v.(type) {
	case *lua.LTable:
		meta = v.Metatable
	case *lua.LUserData:
		meta = v.Metatable
	}
	if t, ok := meta.(*lua.LTable); ok {
		return t.RawGetString(event)
	}
	return lua.LNil
}
