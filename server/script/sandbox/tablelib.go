package sandbox

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// slotSize is the memory that a value takes in a table.
const slotSize = 16

func tableFunctions() map[string]lua.LGFunction {
	return map[string]lua.LGFunction{
		"insert": tableInsert, "remove": tableRemove, "concat": tableConcat, "sort": tableSort,
		"maxn": tableMaxN, "foreach": tableForEach, "foreachi": tableForEachItem,
		"getn": func(l *lua.LState) int { return Return(l, lua.LNumber(checkTable(l, 1).Len())) },
		"setn": func(l *lua.LState) int { return Errorf(l, "'setn' is obsolete") },
	}
}

func writableTable(l *lua.LState) *lua.LTable {
	t := checkTable(l, 1)
	checkWritable(l, t, 0)
	return t
}

func tableInsert(l *lua.LState) int {
	t := writableTable(l)
	end := t.Len() + 1
	switch l.GetTop() {
	case 2:
		SetInt(t, end, l.Get(2))
	case 3:
		at := CheckInt(l, 2)
		for i := end; i > at; i-- {
			Spend(l, 1)
			SetInt(t, i, GetInt(t, i-1))
		}
		SetInt(t, at, l.Get(3))
	default:
		return Errorf(l, "wrong number of arguments to 'insert'")
	}
	return 0
}

func tableRemove(l *lua.LState) int {
	t := writableTable(l)
	n := t.Len()
	at := OptInt(l, 2, n)
	if at < 1 || at > n {
		return 0
	}
	Spend(l, (n-at)*slotSize/bytesPerStep)
	return Return(l, t.Remove(at))
}

func tableConcat(l *lua.LState) int {
	t, separator, out := checkTable(l, 1), "", NewBuffer(l)
	if l.Get(2) != lua.LNil {
		separator = CheckString(l, 2)
	}
	for i, last := OptInt(l, 3, 1), OptInt(l, 4, t.Len()); i <= last; i++ {
		Spend(l, 1)
		s, ok := ToString(GetInt(t, i))
		if !ok {
			return Errorf(l, "invalid value (%s) at index %d in table for 'concat'", GetInt(t, i).Type(), i)
		}
		if out.Add(s); i < last {
			out.Add(separator)
		}
	}
	return Return(l, out.Value())
}

func tableSort(l *lua.LState) int {
	t := writableTable(l)
	less := l.LessThan
	if l.Get(2) != lua.LNil {
		fn := checkFunction(l, 2)
		less = func(a, b lua.LValue) bool { return lua.LVAsBool(call(l, fn, a, b)) }
	}
	Reserve(l, t.Len()*slotSize)
	items := make([]lua.LValue, t.Len())
	for i := range items {
		items[i] = t.RawGetInt(i + 1)
	}
	// The sort only ever asks whether the result is negative.
	slices.SortFunc(items, func(a, b lua.LValue) int {
		if Spend(l, 1); less(a, b) {
			return -1
		}
		return 0
	})
	for i, v := range items {
		SetInt(t, i+1, v)
	}
	return 0
}

func tableMaxN(l *lua.LState) int {
	var most lua.LNumber
	for key := range All(checkTable(l, 1)) {
		Spend(l, 1)
		if n, ok := key.(lua.LNumber); ok {
			most = max(most, n)
		}
	}
	return Return(l, most)
}

func tableForEach(l *lua.LState) int {
	t, fn := checkTable(l, 1), checkFunction(l, 2)
	var tr traversal
	for key, value := tr.next(t, lua.LNil); key != lua.LNil; key, value = tr.next(t, key) {
		Spend(l, 1)
		if result := call(l, fn, key, value); result != lua.LNil {
			return Return(l, result)
		}
	}
	return 0
}

func tableForEachItem(l *lua.LState) int {
	t, fn := checkTable(l, 1), checkFunction(l, 2)
	for i := range t.Len() {
		Spend(l, 1)
		if result := call(l, fn, lua.LNumber(i+1), GetInt(t, i+1)); result != lua.LNil {
			return Return(l, result)
		}
	}
	return 0
}
