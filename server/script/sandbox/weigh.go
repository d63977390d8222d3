package sandbox

import lua "github.com/yuin/gopher-lua"

// What gopher-lua takes for each of these, roughly.
const (
	objectSize = 128
	fieldSize  = 128
)

// Weigh estimates the bytes that values keep alive, apart from frozen tables and
// compiled code. A string counts each time that it is held.
func (vm *VM) Weigh(values []lua.LValue) (size int) {
	seen := map[lua.LValue]bool{}
	var pending []lua.LValue
	reach := func(value lua.LValue) {
		switch v := value.(type) {
		case lua.LString:
			size += slotSize + len(v)
		case *lua.LTable, *lua.LFunction, *coroutine:
			if !seen[v] {
				seen[v], pending, size = true, append(pending, v), size+objectSize
			}
		}
	}
	for t := range vm.frozen {
		seen[t] = true
	}
	for _, v := range values {
		reach(v)
	}
	for len(pending) > 0 {
		object := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		switch object := object.(type) {
		case *lua.LTable:
			for key, value := range All(object) {
				if _, ok := index(key); ok {
					size += 2 * slotSize
				} else {
					size += fieldSize
				}
				reach(key)
				reach(value)
			}
			reach(object.Metatable)
		case *lua.LFunction:
			for _, upvalue := range object.Upvalues {
				reach(upvalue.Value())
			}
			if !object.IsG {
				reach(object.Env)
			}
		case *coroutine:
			for _, v := range append(object.passed, object.body, object.thrown) {
				reach(v)
			}
		}
	}
	return size
}
