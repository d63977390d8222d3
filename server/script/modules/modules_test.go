package modules

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/server/script/sandbox"
)

// compile returns a function that runs a script, and gives its result or its error.
func compile(t testing.TB, source string) func(t testing.TB, args ...string) (text string, ok bool) {
	vm := sandbox.New()
	vm.Globals = vm.NewGlobals()
	for name, library := range map[string]*lua.LTable{"cjson": NewJSON().Table(), "cmsgpack": MessagePack(), "struct": Struct()} {
		vm.Globals.RawSetString(name, library)
	}
	fn, err := vm.Compile(source, "s", vm.Globals)
	if err != nil {
		t.Fatal(err)
	}
	limits := sandbox.Limits{Memory: 16 << 20, Check: func(elapsed time.Duration) error {
		if elapsed > time.Minute {
			return errors.New("it takes too long")
		}
		return nil
	}}
	return func(t testing.TB, args ...string) (string, bool) {
		var values []lua.LValue
		for _, arg := range args {
			values = append(values, lua.LString(arg))
		}
		result, failure := vm.Run(&limits, fn, values...)
		if failure == nil {
			return sandbox.Describe(result), true
		}
		text := sandbox.Describe(failure.Value)
		if strings.HasPrefix(text, "internal error") {
			t.Fatal(text)
		}
		return text, false
	}
}

func TestLimits(t *testing.T) {
	const wide = "local t = {('x'):rep(100)} for i = 1, 15 do t = {t, t, t, t, t, t, t, t} end "
	for script, want := range map[string]string{
		"cjson.decode_max_depth(2^31 - 1) cjson.decode(('['):rep(1e6))":          "too many nested",
		"cjson.encode_max_depth(2^31 - 1) local t = {} t[1] = t cjson.encode(t)": "excessive nesting",
		"cjson.encode_sparse_array(false, 0) cjson.encode({[2e9] = 1})":          "not enough memory",
		"cjson.decode('[' .. ('{},'):rep(1e6) .. '1]')":                          "not enough memory",
		wide + "cjson.encode(t)":                        "not enough memory",
		wide + "cmsgpack.pack(t)":                       "not enough memory",
		`cmsgpack.unpack(('\145'):rep(1e6))`:            "stack overflow",
		`cmsgpack.unpack(('\1'):rep(1e6))`:              "stack overflow",
		`cmsgpack.unpack('\221\255\255\255\255')`:       "Missing bytes",
		"struct.unpack(('b'):rep(1e5), ('x'):rep(1e5))": "stack overflow",
		"struct.size('c99999999999')":                   "overflow",
		`struct.unpack('bc0', '\255')`:                  "too short",
	} {
		if got, ok := compile(t, script)(t); ok || !strings.Contains(got, want) {
			t.Errorf("%s\n got %.100s, want an error with %q", script, got, want)
		}
	}
}

// sameJSON compares as far as cjson keeps things: an empty array becomes an object,
// and numbers have 14 digits.
func sameJSON(got, want any) bool {
	switch want := want.(type) {
	case float64:
		digits := func(f float64) string { return string(sandbox.AppendNumber(nil, f, sandbox.Digits)) }
		f, ok := got.(float64)
		return ok && digits(f) == digits(want)
	case []any:
		if len(want) == 0 {
			return reflect.DeepEqual(got, map[string]any{})
		}
		items, _ := got.([]any)
		return slices.EqualFunc(items, want, sameJSON)
	case map[string]any:
		fields, ok := got.(map[string]any)
		return ok && maps.EqualFunc(fields, want, sameJSON)
	}
	return got == want
}

// What encoding/json reads, cjson must read alike.
func FuzzJSON(f *testing.F) {
	f.Add(`{"a": [1, -2.5e3, 0, true, null, [], {}], "b\u00e9\n": "\ud83d\ude00/"}`)
	f.Add(`[0x1f, +1, nan, 007, "\x"]`)
	again := compile(f, "return cjson.encode(cjson.decode(...))")
	f.Fuzz(func(t *testing.T, text string) {
		encoded, ok := again(t, text)
		var got, want any
		if json.Unmarshal([]byte(text), &want) != nil || !utf8.ValidString(text) {
			return
		}
		if !ok && (strings.Contains(encoded, "unicode escape") || strings.Contains(encoded, "nested")) {
			return // half a surrogate pair, or past the limit
		}
		if err := json.Unmarshal([]byte(encoded), &got); err != nil || !sameJSON(got, want) {
			t.Fatalf("%q became %q", text, encoded)
		}
	})
}

// Whatever can be unpacked comes to a fixed point once it has been packed. The
// first round may drop what lies too deep, and the second the keys that this left nil.
func FuzzMessagePack(f *testing.F) {
	f.Add("\x94\x01\xc0\xa1a\x82\xa1k\xcb\x3f\xb9\x99\x99\x99\x99\x99\x9a\x14\xd1\xff\x00")
	f.Add("\xdd\xff\xff\xff\xff\xc3")
	again := compile(f, "return cmsgpack.pack(cmsgpack.unpack(...))")
	f.Fuzz(func(t *testing.T, data string) {
		for round := 0; ; round++ {
			packed, ok := again(t, data)
			switch {
			case ok && packed == data, !ok && (round == 0 || strings.Contains(packed, "index is nil")):
				return
			case !ok || round == 3:
				t.Fatalf("round %d: %q became %q", round, data, packed)
			}
			data = packed
		}
	})
}

// A format of a fixed size reads and writes that many bytes.
func FuzzStruct(f *testing.F) {
	f.Add(">!4bi3xHdc2 <lf", strings.Repeat("\x81", 64))
	f.Add("Bc0s", "\x02abcd\x00")
	check := compile(f, `local format, data = ...
		local values = {struct.unpack(format, data)}
		local read = table.remove(values) - 1
		local written = #struct.pack(format, unpack(values))
		return read == struct.size(format) and written == read`)
	f.Fuzz(func(t *testing.T, format, data string) {
		if got, ok := check(t, format, data); ok && got != "true" {
			t.Fatalf("the sizes of %q disagree", format)
		}
	})
}
