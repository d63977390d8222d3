package sandbox

import (
	"fmt"
	"reflect"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// thrown marks a value on its way through [lua.LState.Error], to tell it from
// the virtual machine's own errors, whose words are gopher-lua's.
type thrown struct{ lua.LValue }

// Throw raises an error with any value. It does not return; its result lets a
// library function end with it.
func Throw(l *lua.LState, value lua.LValue) int {
	l.Error(thrown{value}, 0)
	return 0
}

// Errorf raises a message that begins with the position of the running library
// function's caller. It does not return.
func Errorf(l *lua.LState, format string, args ...any) int {
	return Throw(l, lua.LString(frameAt(l, 1).position().prefix()+fmt.Sprintf(format, args...)))
}

func (p Position) prefix() string {
	if p.Source == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", p.Source, p.Line)
}

// unwind is each thread's Panic function. The error is on top of the stack.
func unwind(l *lua.LState) {
	top := frameAt(l, 0)
	at := top.position()
	if at.Source == "" {
		at = frameAt(l, 1).position()
	}
	vmOf(l).raisedAt = at
	value := l.Get(-1)
	if own, ok := value.(thrown); ok {
		value = own.LValue
	} else {
		value = lua.LString(top.position().prefix() + top.reword(strings.TrimSpace(strings.TrimPrefix(value.String(), at.prefix()))))
	}
	panic(&lua.ApiError{Type: lua.ApiErrorRun, Object: value, StackTrace: noTrace})
}

// frame is a call under way. fn is nil if there is no such call.
type frame struct {
	l     *lua.LState
	debug *lua.Debug
	fn    *lua.LFunction
}

func frameAt(l *lua.LState, level int) frame {
	f := frame{l: l}
	var ok bool
	if f.debug, ok = l.GetStack(level); ok {
		fn, _ := l.GetInfo("fl", f.debug, lua.LNil)
		f.fn, _ = fn.(*lua.LFunction)
	}
	return f
}

func (f frame) inLua() bool { return f.fn != nil && !f.fn.IsG }

func (f frame) position() Position {
	if !f.inLua() {
		return Position{}
	}
	return Position{f.fn.Proto.SourceName, f.debug.CurrentLine}
}

// pc returns the index of the instruction that is running. gopher-lua exports
// only its line.
func (f frame) pc() int {
	return max(int(reflect.ValueOf(f.debug).Elem().FieldByName("frame").Elem().FieldByName("Pc").Int())-1, 0)
}

// instruction is one of gopher-lua's, taken apart.
type instruction struct{ op, a, b, c, bx int }

// constantBit marks an operand that names a constant, and not a register.
const constantBit = 1 << 8

func (f frame) instruction(pc int) instruction {
	i := int(f.fn.Proto.Code[pc])
	return instruction{op: i >> 26, a: i >> 18 & 0xff, b: i & 0x1ff, c: i >> 9 & 0x1ff, bx: i & 0x3ffff}
}

func (f frame) operand(x int) lua.LValue {
	if x&constantBit != 0 {
		return f.fn.Proto.Constants[x&^constantBit]
	}
	if _, value := f.l.GetLocal(f.debug, x+1); value != nil {
		return value
	}
	return lua.LNil
}

// reword gives an error of the virtual machine the words of C Lua.
func (f frame) reword(message string) string {
	is := func(start string) bool { return strings.HasPrefix(message, start) }
	var a, b string
	if n, _ := fmt.Sscanf(message, "attempt to compare %s with %s", &a, &b); n == 2 && a == b {
		return "attempt to compare two " + a + " values"
	}
	if is("registry overflow") {
		return "stack overflow"
	}
	if !f.inLua() {
		if is("attempt to call") {
			return "attempt to call a " + f.l.Get(1).Type().String() + " value"
		}
		return message
	}
	blame := func(action string, x int) string { return misuse(action, f.name(x, f.pc()), f.operand(x)) }
	switch i := f.instruction(f.pc()); {
	case is("attempt to call") && i.op == lua.OP_TFORLOOP:
		return misuse("call", "", f.operand(i.a))
	case is("attempt to call") && (i.op == lua.OP_CALL || i.op == lua.OP_TAILCALL):
		return blame("call", i.a)
	case is("attempt to index") && i.op != lua.OP_GETGLOBAL:
		return blame("index", i.b)
	case is("__len"):
		return blame("get length of", i.b)
	case is("__unm"), is("cannot perform"):
		if _, ok := ToNumber(f.operand(i.b)); ok {
			return blame(arithmetic, i.c)
		}
		return blame(arithmetic, i.b)
	}
	return message
}

const arithmetic = "perform arithmetic on"

func misuse(action, name string, value lua.LValue) string {
	if name == "" {
		return fmt.Sprintf("attempt to %s a %s value", action, value.Type())
	}
	return fmt.Sprintf("attempt to %s %s (a %s value)", action, name, value.Type())
}

// misused raises the error for argument n of a helper, whose call stands for an
// operator.
func misused(l *lua.LState, action string, n int, value lua.LValue) int {
	name := ""
	if caller := frameAt(l, 1); caller.inLua() && value == l.Get(n) {
		switch i := caller.instruction(caller.pc()); {
		case i.op == lua.OP_CALL:
			name = caller.name(i.a+n, caller.pc())
		case n == 1:
			name = caller.name(i.b, caller.pc())
		default:
			name = caller.name(i.c, caller.pc())
		}
	}
	return Errorf(l, "%s", misuse(action, name, value))
}

// name says which variable a register holds at pc, such as "local 'x'", if that
// is known.
func (f frame) name(register, pc int) string {
	if register&constantBit != 0 {
		return ""
	}
	if local := f.local(register, pc); local != "" && local[0] != '(' {
		return "local '" + local + "'"
	}
	for pc--; pc >= 0; pc-- {
		i := f.instruction(pc)
		if i.a != register || i.op == lua.OP_JMP || i.op == lua.OP_NOP {
			continue
		}
		switch i.op {
		case lua.OP_MOVE, lua.OP_MOVEN:
			if i.b < register {
				return f.name(i.b, pc)
			}
		case lua.OP_GETGLOBAL:
			return "global '" + f.fn.Proto.Constants[i.bx].String() + "'"
		case lua.OP_GETUPVAL:
			return "upvalue '" + f.fn.Proto.DbgUpvalues[i.b] + "'"
		case lua.OP_GETTABLE, lua.OP_GETTABLEKS:
			return "field '" + f.keyName(i.c, pc) + "'"
		case lua.OP_SELF:
			return "method '" + f.keyName(i.c, pc) + "'"
		}
		break
	}
	return ""
}

// keyName returns operand x of the instruction at pc, if it is a constant string.
func (f frame) keyName(x, pc int) string {
	var key lua.LValue
	if x&constantBit != 0 {
		key = f.operand(x)
	} else if before := f.instruction(max(pc-1, 0)); before.op == lua.OP_LOADK && before.a == x {
		key = f.fn.Proto.Constants[before.bx]
	}
	if name, ok := key.(lua.LString); ok {
		return string(name)
	}
	return "?"
}

// local returns the name of the variable that has a register at pc, or "".
func (f frame) local(register, pc int) string {
	for _, v := range f.fn.Proto.DbgLocals {
		if v.StartPc <= pc && pc <= v.EndPc {
			if register == 0 {
				return v.Name
			}
			register--
		}
	}
	return ""
}
