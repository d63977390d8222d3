package modules

import (
	"encoding/binary"
	"math"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/server/script/sandbox"
)

// packDepth is the nesting at which pack writes nil in place of a table, so that
// one that holds itself can be packed.
const packDepth = 16

// The first bytes of MessagePack's forms. Where there are several sizes, this is
// the smallest, and each of the following bytes doubles it.
const (
	mpShortMap    = 0x80
	mpShortArray  = 0x90
	mpShortString = 0xa0
	mpNil         = 0xc0
	mpFalse       = 0xc2
	mpTrue        = 0xc3
	mpFloat32     = 0xca
	mpFloat64     = 0xcb
	mpUint8       = 0xcc
	mpInt8        = 0xd0
	mpString8     = 0xd9
	mpArray16     = 0xdc
	mpMap16       = 0xde
	mpNegative    = 0xe0
)

// MessagePack returns the library cmsgpack.
func MessagePack() *lua.LTable {
	t := sandbox.Library(map[string]lua.LGFunction{
		"pack":       pack,
		"unpack":     func(l *lua.LState) int { return unpack(l, 0, 0) },
		"unpack_one": func(l *lua.LState) int { return unpack(l, 1, sandbox.OptInt(l, 2, 0)) },
		"unpack_limit": func(l *lua.LState) int {
			return unpack(l, sandbox.CheckInt(l, 2), sandbox.OptInt(l, 3, 0))
		},
	})
	t.RawSetString("_NAME", lua.LString("cmsgpack"))
	t.RawSetString("_VERSION", lua.LString("lua-cmsgpack 0.4.0"))
	return t
}

type packer struct {
	l   *lua.LState
	out *sandbox.Buffer
}

func pack(l *lua.LState) int {
	if l.GetTop() == 0 {
		return sandbox.ArgError(l, 0, "MessagePack pack needs input.")
	}
	p := packer{l, sandbox.NewBuffer(l)}
	for i := range l.GetTop() {
		p.value(l.Get(i+1), 0)
	}
	return sandbox.Return(l, p.out.Value())
}

func (p packer) value(value lua.LValue, depth int) {
	sandbox.Spend(p.l, 1)
	switch v := value.(type) {
	case lua.LString:
		if len(v) < 32 {
			p.out.AddBytes(mpShortString | byte(len(v)))
		} else {
			p.unsigned(mpString8, 1, uint64(len(v)))
		}
		p.out.Add(string(v))
	case lua.LNumber:
		p.number(float64(v))
	case lua.LBool:
		if v {
			p.out.AddBytes(mpTrue)
		} else {
			p.out.AddBytes(mpFalse)
		}
	default:
		if t, ok := v.(*lua.LTable); ok && depth < packDepth {
			p.table(t, depth)
		} else {
			p.out.AddBytes(mpNil)
		}
	}
}

// fixed writes a first byte and then n in size bytes.
func (p packer) fixed(first byte, size int, n uint64) {
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], n)
	p.out.AddBytes(first)
	p.out.AddBytes(b[8-size:]...)
}

// unsigned writes n in the smallest form of a family that holds it.
func (p packer) unsigned(first byte, size int, n uint64) {
	for ; n>>(8*size) != 0; size *= 2 {
		first++
	}
	p.fixed(first, size, n)
}

func (p packer) number(f float64) {
	switch n := sandbox.Truncate(f); {
	case float64(n) != f && float64(float32(f)) == f:
		p.fixed(mpFloat32, 4, uint64(math.Float32bits(float32(f))))
	case float64(n) != f:
		p.fixed(mpFloat64, 8, math.Float64bits(f))
	case n >= -32 && n <= math.MaxInt8:
		p.out.AddBytes(byte(n))
	case n > 0:
		p.unsigned(mpUint8, 1, uint64(n))
	default:
		first, size := byte(mpInt8), 1
		for ; n>>(8*size-1) != -1; size *= 2 {
			first++
		}
		p.fixed(first, size, uint64(n))
	}
}

func (p packer) table(t *lua.LTable, depth int) {
	count, last, isArray := 0, 0, true
	for key := range sandbox.All(t) {
		i, ok := position(key)
		count, last, isArray = count+1, max(last, i), isArray && ok
	}
	if isArray && last == count {
		p.header(mpShortArray, mpArray16, count)
		for i := range count {
			p.value(sandbox.GetInt(t, i+1), depth+1)
		}
		return
	}
	p.header(mpShortMap, mpMap16, count)
	for key, value := range sandbox.All(t) {
		p.value(key, depth+1)
		p.value(value, depth+1)
	}
}

func (p packer) header(short, long byte, count int) {
	if count < 16 {
		p.out.AddBytes(short | byte(count))
	} else {
		p.unsigned(long, 2, uint64(count))
	}
}

type unpacker struct {
	l     *lua.LState
	rest  string
	depth int
}

// unpack returns all the values if limit and offset are 0. Otherwise it returns
// the next offset, or -1 at the end, and then at most limit values.
func unpack(l *lua.LState, limit, offset int) int {
	data := sandbox.CheckString(l, 1)
	switch {
	case offset < 0 || limit < 0:
		return sandbox.Errorf(l, "Invalid request to unpack with offset of %d and limit of %d.", offset, len(data))
	case offset > len(data):
		return sandbox.Errorf(l, "Start offset %d greater than input length %d.", offset, len(data))
	}
	all := limit == 0 && offset == 0
	u := unpacker{l: l, rest: data[offset:]}
	l.SetTop(1)
	for u.rest != "" && (all || l.GetTop() <= limit) {
		if l.GetTop() >= sandbox.MaxResults {
			u.overflow()
		}
		l.Push(u.value())
	}
	switch {
	case all:
		return l.GetTop() - 1
	case u.rest == "":
		l.Replace(1, lua.LNumber(-1))
	default:
		l.Replace(1, lua.LNumber(len(data)-len(u.rest)))
	}
	return l.GetTop()
}

func (u *unpacker) overflow() {
	sandbox.Errorf(u.l, "stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
}

func (u *unpacker) take(n uint64) (taken string) {
	if n > uint64(len(u.rest)) {
		sandbox.Errorf(u.l, "Missing bytes in input.")
	}
	taken, u.rest = u.rest[:n], u.rest[n:]
	return taken
}

func (u *unpacker) unsigned(size uint64) (n uint64) {
	for _, b := range []byte(u.take(size)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (u *unpacker) value() lua.LValue {
	sandbox.Spend(u.l, 1)
	switch b := u.unsigned(1); {
	case b < mpShortMap || b >= mpNegative:
		return lua.LNumber(int8(b))
	case b < mpShortArray:
		return u.table(b-mpShortMap, true)
	case b < mpShortString:
		return u.table(b-mpShortArray, false)
	case b < mpNil:
		return lua.LString(u.take(b - mpShortString))
	case b == mpNil:
		return lua.LNil
	case b == mpFalse || b == mpTrue:
		return lua.LBool(b == mpTrue)
	case b == mpFloat32:
		return lua.LNumber(math.Float32frombits(uint32(u.unsigned(4))))
	case b == mpFloat64:
		return lua.LNumber(math.Float64frombits(u.unsigned(8)))
	case b-mpUint8 < 4:
		return lua.LNumber(int64(u.unsigned(1 << (b - mpUint8))))
	case b-mpInt8 < 4:
		size := uint64(1) << (b - mpInt8)
		return lua.LNumber(signExtend(u.unsigned(size), int(size)))
	case b-mpString8 < 3:
		return lua.LString(u.take(u.unsigned(1 << (b - mpString8))))
	case b >= mpArray16:
		return u.table(u.unsigned(2<<(b%2)), b >= mpMap16)
	}
	sandbox.Errorf(u.l, "Bad data format in input.")
	return nil
}

func signExtend(n uint64, size int) int64 {
	unused := 64 - 8*min(size, 8)
	return int64(n) << unused >> unused
}

func (u *unpacker) table(count uint64, isMap bool) lua.LValue {
	if u.depth++; u.depth > maxDepth {
		u.overflow()
	}
	const mostAhead = 16 // a count allocates no more than this ahead of its bytes
	items, fields := int(min(count, mostAhead)), 0
	if isMap {
		items, fields = 0, items
	}
	t := sandbox.NewTable(items, fields)
	for i := range count {
		if isMap {
			key := u.value()
			sandbox.Set(u.l, t, key, u.value())
		} else {
			sandbox.SetInt(t, int(i+1), u.value())
		}
	}
	u.depth--
	return t
}
