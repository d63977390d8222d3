package modules

import (
	"cmp"
	"math"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/server/script/sandbox"
)

const (
	maxIntSize   = 32
	maxAlignment = 8
)

// Struct returns the library struct, with the sizes and the byte order of amd64
// on every machine.
func Struct() *lua.LTable {
	return sandbox.Library(map[string]lua.LGFunction{"pack": structPack, "unpack": structUnpack, "size": structSize})
}

// layout reads a format, one field at a time.
type layout struct {
	l         *lua.LState
	rest      string
	bigEndian bool
	alignment int

	kind byte
	size int
}

func newLayout(l *lua.LState) *layout {
	format, _, _ := strings.Cut(sandbox.CheckString(l, 1), "\x00")
	return &layout{l: l, rest: format, alignment: 1}
}

var fixedSizes = map[byte]int{'b': 1, 'B': 1, 'x': 1, 'h': 2, 'H': 2, 'f': 4, 'l': 8, 'L': 8, 'T': 8, 'd': 8, 's': 0}

// next moves to the next field, and reports whether there is one.
func (f *layout) next() bool {
	for f.rest != "" {
		sandbox.Spend(f.l, 1)
		f.kind, f.rest = f.rest[0], f.rest[1:]
		switch f.kind {
		case ' ':
		case '<', '>':
			f.bigEndian = f.kind == '>'
		case '!':
			if f.alignment = f.number(maxAlignment); f.alignment == 0 || f.alignment&(f.alignment-1) != 0 {
				sandbox.Errorf(f.l, "alignment %d is not a power of 2", f.alignment)
			}
		case 'c':
			f.size = f.number(1)
			return true
		case 'i', 'I':
			if f.size = f.number(4); f.size > maxIntSize {
				sandbox.Errorf(f.l, "integral size %d is larger than limit of %d", f.size, maxIntSize)
			}
			return true
		default:
			var known bool
			if f.size, known = fixedSizes[f.kind]; !known {
				sandbox.ArgError(f.l, 1, "invalid format option '"+string([]byte{f.kind})+"'")
			}
			return true
		}
	}
	return false
}

func (f *layout) number(otherwise int) (n int) {
	rest := strings.TrimLeft(f.rest, "0123456789")
	if len(rest) == len(f.rest) {
		return otherwise
	}
	for _, digit := range f.rest[:len(f.rest)-len(rest)] {
		if n = 10*n + int(digit-'0'); n > math.MaxInt32 {
			sandbox.Errorf(f.l, "integral size overflow")
		}
	}
	f.rest = rest
	return n
}

// padding returns how many bytes go before the field if it would begin at offset.
func (f *layout) padding(offset int) int {
	if f.size == 0 || f.kind == 'c' {
		return 0
	}
	unit := min(f.size, f.alignment)
	return (unit - offset&(unit-1)) & (unit - 1)
}

func (f *layout) write(out *sandbox.Buffer, n uint64) {
	var room [maxIntSize]byte
	b := room[:f.size]
	for i := range b {
		b[i] = byte(n >> (8 * i))
	}
	if f.bigEndian {
		slices.Reverse(b)
	}
	out.AddBytes(b...)
}

func (f *layout) read(data string) (n uint64) {
	for i := range f.size {
		if !f.bigEndian {
			i = f.size - 1 - i
		}
		n = n<<8 | uint64(data[i])
	}
	return n
}

func structPack(l *lua.LState) int {
	f, out := newLayout(l), sandbox.NewBuffer(l)
	l.Push(lua.LNil) // so a missing value reads "nil" in errors, as in Redis
	for arg := 2; f.next(); arg++ {
		out.Add(strings.Repeat("\x00", f.padding(out.Len())))
		switch f.kind {
		case 'x':
			out.AddBytes(0)
			arg--
		case 'f':
			f.write(out, uint64(math.Float32bits(float32(sandbox.CheckNumber(l, arg)))))
		case 'd':
			f.write(out, math.Float64bits(sandbox.CheckNumber(l, arg)))
		case 's':
			out.Add(sandbox.CheckString(l, arg))
			out.AddBytes(0)
		case 'c':
			s := sandbox.CheckString(l, arg)
			if len(s) < f.size {
				return sandbox.ArgError(l, arg+1, "string too short")
			}
			out.Add(s[:cmp.Or(f.size, len(s))])
		default:
			f.write(out, sandbox.Unsigned(sandbox.CheckNumber(l, arg)))
		}
	}
	return sandbox.Return(l, out.Value())
}

func structUnpack(l *lua.LState) int {
	f, data, at := newLayout(l), sandbox.CheckString(l, 2), sandbox.OptInt(l, 3, 1)-1
	if at < 0 {
		return sandbox.ArgError(l, 3, "offset must be 1 or greater")
	}
	l.SetTop(0)
	for ; f.next(); at += f.size {
		if l.GetTop() >= sandbox.MaxResults {
			return sandbox.Errorf(l, "stack overflow (too many results)")
		}
		if f.kind == 'c' && f.size == 0 {
			size, ok := sandbox.ToNumber(l.Get(-1))
			if !ok {
				return sandbox.Errorf(l, "format 'c0' needs a previous size")
			}
			l.Pop(1)
			f.size = int(min(sandbox.Unsigned(size), uint64(len(data)+1)))
		}
		if at += f.padding(at); at+f.size > len(data) {
			return sandbox.ArgError(l, 2, "data string too short")
		}
		if f.kind != 'x' {
			l.Push(f.value(data[at:]))
		}
	}
	l.Push(lua.LNumber(at + 1))
	return l.GetTop()
}

// value reads the field at the start of data. It sets the size of a string.
func (f *layout) value(data string) lua.LValue {
	switch f.kind {
	case 'c':
		return lua.LString(data[:f.size])
	case 's':
		s, _, found := strings.Cut(data, "\x00")
		if !found {
			sandbox.Errorf(f.l, "unfinished string in data")
		}
		f.size = len(s) + 1
		return lua.LString(s)
	case 'f':
		return lua.LNumber(math.Float32frombits(uint32(f.read(data))))
	case 'd':
		return lua.LNumber(math.Float64frombits(f.read(data)))
	case 'b', 'h', 'i', 'l':
		return lua.LNumber(signExtend(f.read(data), f.size))
	}
	return lua.LNumber(f.read(data))
}

func structSize(l *lua.LState) int {
	size := 0
	for f := newLayout(l); f.next(); size += f.padding(size) + f.size {
		if f.kind == 's' {
			return sandbox.ArgError(l, 1, "option 's' has no fixed size")
		}
		if f.kind == 'c' && f.size == 0 {
			return sandbox.ArgError(l, 1, "option 'c0' has no fixed size")
		}
	}
	return sandbox.Return(l, lua.LNumber(size))
}
