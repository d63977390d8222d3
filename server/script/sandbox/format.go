package sandbox

import (
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// directive is one conversion of C's printf.
type directive struct {
	flags     string
	width     int
	precision int // negative if absent
	verb      byte
}

// format is string.format.
func format(l *lua.LState) int {
	template, out := CheckString(l, 1), NewBuffer(l)
	for arg := 1; ; {
		Spend(l, 1)
		plain, rest, found := strings.Cut(template, "%")
		if out.Add(plain); !found {
			return Return(l, out.Value())
		}
		if byteAt(rest, 0) == '%' {
			out.Add("%")
			template = rest[1:]
			continue
		}
		if arg++; arg > l.GetTop() {
			return ArgError(l, arg, "no value")
		}
		var d directive
		template = d.parse(l, rest)
		d.write(l, out, arg)
	}
}

// parse reads what follows a %, and returns the rest.
func (d *directive) parse(l *lua.LState, s string) string {
	const flags = "-+ #0"
	rest := strings.TrimLeft(s, flags)
	if d.flags = s[:len(s)-len(rest)]; len(d.flags) > len(flags) {
		Errorf(l, "invalid format (repeated flags)")
	}
	twoDigits := func() (n int) {
		for i := 0; i < 2 && isDigit(byteAt(rest, 0)); i++ {
			n, rest = 10*n+int(rest[0]-'0'), rest[1:]
		}
		return n
	}
	d.width, d.precision = twoDigits(), -1
	if byteAt(rest, 0) == '.' {
		rest = rest[1:]
		d.precision = twoDigits()
	}
	if d.verb = byteAt(rest, 0); isDigit(d.verb) {
		Errorf(l, "invalid format (width or precision too long)")
	}
	return rest[min(1, len(rest)):]
}

func (d *directive) write(l *lua.LState, out *Buffer, arg int) {
	switch d.verb {
	case 'd', 'i':
		n := Truncate(CheckNumber(l, arg))
		if d.flags == "" && d.width == 0 && d.precision < 0 {
			out.Add(strconv.FormatInt(n, 10))
		} else {
			out.Add(fmt.Sprintf(d.goFormat('d'), n))
		}
	case 'u', 'o', 'x', 'X':
		n := Unsigned(CheckNumber(l, arg))
		d.dropFlags("+ ")
		if n == 0 {
			d.dropFlags("#")
		}
		out.Add(fmt.Sprintf(strings.Replace(d.goFormat(d.verb), "u", "d", 1), n))
	case 'e', 'E', 'f', 'g', 'G':
		d.writeFloat(out, CheckNumber(l, arg))
	case 'c':
		d.pad(out, strings.TrimSuffix(string([]byte{byte(CheckInt(l, arg))}), "\x00"))
	case 's':
		d.writeString(out, CheckString(l, arg))
	case 'q':
		quote(out, CheckString(l, arg))
	default:
		Errorf(l, "invalid option '%%%s' to 'format'", strings.TrimSuffix(string([]byte{d.verb}), "\x00"))
	}
}

func (d *directive) dropFlags(these string) {
	for _, flag := range these {
		d.flags = strings.ReplaceAll(d.flags, string(flag), "")
	}
}

func (d *directive) goFormat(verb byte) string {
	f := "%" + d.flags
	if d.width > 0 {
		f += strconv.Itoa(d.width)
	}
	if d.precision >= 0 {
		f += "." + strconv.Itoa(d.precision)
	}
	return f + string(rune(verb))
}

func (d *directive) writeFloat(out *Buffer, f float64) {
	name := nonFinite(f)
	if name == "" {
		if d.precision < 0 {
			d.precision = 6
		}
		out.Add(fmt.Sprintf(d.goFormat(d.verb), f))
		return
	}
	if name[0] != '-' && strings.Contains(d.flags, "+") {
		name = "+" + name
	}
	if d.verb < 'a' {
		name = strings.ToUpper(name)
	}
	d.pad(out, name)
}

// writeString ends a short string at a zero byte, since Lua 5.1 hands those to C.
func (d *directive) writeString(out *Buffer, s string) {
	const passedWhole = 100
	if d.precision >= 0 {
		s = s[:min(len(s), d.precision)]
	}
	if len(s) < passedWhole {
		s, _, _ = strings.Cut(s, "\x00")
	}
	d.pad(out, s)
}

func (d *directive) pad(out *Buffer, s string) {
	padding := strings.Repeat(" ", max(d.width-len(s), 0))
	if strings.Contains(d.flags, "-") {
		s, padding = padding, s
	}
	out.Add(padding)
	out.Add(s)
}

func quote(out *Buffer, s string) {
	out.Add(`"`)
	for i := range len(s) {
		switch c := s[i]; c {
		case '"', '\\', '\n':
			out.AddBytes('\\', c)
		case '\r':
			out.Add(`\r`)
		case 0:
			out.Add(`\000`)
		default:
			out.AddBytes(c)
		}
	}
	out.Add(`"`)
}
