// Package modules holds the libraries that Redis adds to Lua: cjson, cmsgpack,
// struct and bit. They give the results and the errors of Redis's, and count
// their steps and memory as package sandbox asks.
package modules

import (
	"fmt"
	"math"
	"math/bits"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/server/script/sandbox"
)

// maxDepth bounds the nesting of what is encoded or decoded, whatever a script
// has configured, and so the Go stack.
const maxDepth = 4000

// Bit returns the library bit, which works on signed integers of 32 bits.
func Bit() *lua.LTable {
	unary := func(op func(uint32) uint32) lua.LGFunction {
		return func(l *lua.LState) int { return returnBits(l, op(checkBits(l, 1))) }
	}
	shift := func(op func(x uint32, by int) uint32) lua.LGFunction {
		return func(l *lua.LState) int { return returnBits(l, op(checkBits(l, 1), int(checkBits(l, 2)%32))) }
	}
	fold := func(op func(a, b uint32) uint32) lua.LGFunction {
		return func(l *lua.LState) int {
			x := checkBits(l, 1)
			for i := l.GetTop(); i > 1; i-- {
				x = op(x, checkBits(l, i))
			}
			return returnBits(l, x)
		}
	}
	return sandbox.Library(map[string]lua.LGFunction{
		"tobit":   unary(func(x uint32) uint32 { return x }),
		"bnot":    unary(func(x uint32) uint32 { return ^x }),
		"bswap":   unary(bits.ReverseBytes32),
		"band":    fold(func(a, b uint32) uint32 { return a & b }),
		"bor":     fold(func(a, b uint32) uint32 { return a | b }),
		"bxor":    fold(func(a, b uint32) uint32 { return a ^ b }),
		"lshift":  shift(func(x uint32, by int) uint32 { return x << by }),
		"rshift":  shift(func(x uint32, by int) uint32 { return x >> by }),
		"arshift": shift(func(x uint32, by int) uint32 { return uint32(int32(x) >> by) }),
		"rol":     shift(bits.RotateLeft32),
		"ror":     shift(func(x uint32, by int) uint32 { return bits.RotateLeft32(x, -by) }),
		"tohex":   toHex,
	})
}

// checkBits rounds an argument to the nearest integer, modulo 2^32. Adding
// 2^52 + 2^51 leaves that in the low bits of the sum.
func checkBits(l *lua.LState, n int) uint32 {
	return uint32(math.Float64bits(sandbox.CheckNumber(l, n) + (1<<52 + 1<<51)))
}

func returnBits(l *lua.LState, x uint32) int { return sandbox.Return(l, lua.LNumber(int32(x))) }

func toHex(l *lua.LState) int {
	text := fmt.Sprintf("%08x", checkBits(l, 1))
	digits := int64(len(text))
	if l.GetTop() > 1 {
		digits = int64(int32(checkBits(l, 2)))
	}
	if digits < 0 {
		text, digits = strings.ToUpper(text), -digits
	}
	return sandbox.Return(l, lua.LString(text[max(int64(len(text))-digits, 0):]))
}
