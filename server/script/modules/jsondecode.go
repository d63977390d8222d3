package modules

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/server/script/sandbox"
)

// token is a kind of token under the name that errors give it, or else what is
// wrong with the text.
type token string

const (
	objectBegin  token = "T_OBJ_BEGIN"
	objectEnd    token = "T_OBJ_END"
	arrayBegin   token = "T_ARR_BEGIN"
	arrayEnd     token = "T_ARR_END"
	colon        token = "T_COLON"
	comma        token = "T_COMMA"
	endOfText    token = "T_END"
	stringToken  token = "T_STRING"
	numberToken  token = "T_NUMBER"
	booleanToken token = "T_BOOLEAN"
	nullToken    token = "T_NULL"
)

var punctuation = [...]token{0: endOfText, '{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ':': colon, ',': comma}

type jsonDecoder struct {
	*JSON
	l     *lua.LState
	text  string
	at    int
	depth int

	// The current token, where it is, and its value if it is a scalar.
	token  token
	start  int
	scalar lua.LValue
}

func (j *JSON) decode(l *lua.LState) int {
	checkOneArgument(l)
	d := jsonDecoder{JSON: j, l: l, text: sandbox.CheckString(l, 1)}
	if len(d.text) >= 2 && (d.text[0] == 0 || d.text[1] == 0) {
		return sandbox.Errorf(l, "JSON parser does not support UTF-16 or UTF-32")
	}
	d.advance()
	value := d.value()
	d.advance()
	d.expect(endOfText, "the end")
	return sandbox.Return(l, value)
}

func (d *jsonDecoder) expect(want token, what string) {
	if d.token != want {
		sandbox.Errorf(d.l, "Expected %s but found %s at character %d", what, d.token, d.start+1)
	}
}

// value decodes the value that begins with the current token.
func (d *jsonDecoder) value() lua.LValue {
	switch d.token {
	case stringToken, numberToken, booleanToken, nullToken:
		return d.scalar
	case arrayBegin:
		t, n := sandbox.NewTable(4, 0), 0
		d.elements(arrayEnd, "comma or array end", func() {
			n++
			t.RawSetInt(n, d.value())
		})
		return t
	}
	d.expect(objectBegin, "value")
	t := sandbox.NewTable(0, 4)
	d.elements(objectEnd, "comma or object end", func() {
		d.expect(stringToken, "object key string")
		key := d.scalar
		d.advance()
		d.expect(colon, "colon")
		d.advance()
		t.RawSet(key, d.value())
	})
	return t
}

func (d *jsonDecoder) elements(end token, orEnd string, element func()) {
	if d.depth++; d.depth > min(d.decodeDepth, maxDepth) {
		sandbox.Errorf(d.l, "Found too many nested data structures (%d) at character %d", d.depth, d.at)
	}
	if d.advance(); d.token != end {
		for element(); ; element() {
			if d.advance(); d.token == end {
				break
			}
			d.expect(comma, orEnd)
			d.advance()
		}
	}
	d.depth--
}

func (d *jsonDecoder) advance() {
	sandbox.Spend(d.l, 1)
	rest := strings.TrimLeft(d.text[d.at:], " \t\r\n")
	d.at = len(d.text) - len(rest)
	d.start = d.at
	word := func(text string, kind token, value lua.LValue) bool {
		found := strings.HasPrefix(rest, text)
		if found {
			d.token, d.scalar, d.at = kind, value, d.at+len(text)
		}
		return found
	}
	switch {
	case rest == "":
		d.token = endOfText
	case int(rest[0]) < len(punctuation) && punctuation[rest[0]] != "":
		d.token = punctuation[rest[0]]
		d.at++
	case rest[0] == '"':
		d.token = d.string()
	case word("true", booleanToken, lua.LTrue), word("false", booleanToken, lua.LFalse), word("null", nullToken, d.null):
	default:
		d.token = d.number(rest)
	}
}

var (
	// strtod matches as much as that C function would read.
	strtod = regexp.MustCompile(`^(?i)[-+]?(0x([0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)(p[-+]?\d+)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)`)
	// notJSON matches the start of a number that strtod reads and JSON forbids.
	notJSON = regexp.MustCompile(`^(?i)(\+|-?(0[x\d]|inf|nan))`)
)

func (d *jsonDecoder) number(rest string) token {
	signed := rest[0] == '-' || rest[0]-'0' < 10
	text := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789-.eE+"))]
	f, err := strconv.ParseFloat(text, 64)
	// Most numbers need no regular expression.
	if err != nil || !signed || hasPrefixOfBase(strings.TrimPrefix(rest, "-")) {
		switch invalid := notJSON.MatchString(rest); {
		case !signed && (!invalid || d.decodeInvalid == 0):
			return "invalid token"
		case invalid && d.decodeInvalid == 0:
			return "invalid number"
		}
		if text = strtod.FindString(rest); text == "" {
			return "invalid number"
		}
		f, _ = sandbox.ParseNumber(text)
	}
	d.scalar, d.at = lua.LNumber(f), d.at+len(text)
	return numberToken
}

// hasPrefixOfBase reports whether a number looks octal or hexadecimal.
func hasPrefixOfBase(s string) bool {
	return len(s) > 1 && s[0] == '0' && strings.ContainsAny(s[1:2], "0123456789xX")
}

func (d *jsonDecoder) string() token {
	var unescaped []byte
	for d.at++; ; {
		sandbox.Spend(d.l, 1)
		rest := d.text[d.at:]
		plain := strings.IndexAny(rest, "\"\\\x00")
		if plain < 0 {
			plain = len(rest)
		}
		if d.at += plain; plain == len(rest) || rest[plain] == 0 {
			d.start = d.at
			return "unexpected end of string"
		}
		if rest[plain] == '"' {
			d.at++
			if d.scalar = lua.LString(rest[:plain]); unescaped != nil {
				sandbox.Reserve(d.l, len(unescaped)+plain)
				d.scalar = lua.LString(string(unescaped) + rest[:plain])
			}
			return stringToken
		}
		r, size, problem := unescape(rest[plain:])
		if problem != "" {
			d.start = d.at
			return problem
		}
		unescaped, d.at = utf8.AppendRune(append(unescaped, rest[:plain]...), r), d.at+size
	}
}

// unescape reads the escape at the start of s.
func unescape(s string) (r rune, size int, problem token) {
	if !strings.HasPrefix(s, `\u`) {
		if len(s) < 2 || !strings.Contains(escapeLetters, s[1:2]) {
			return 0, 0, "invalid escape code"
		}
		return rune(escapedCharacters[strings.Index(escapeLetters, s[1:2])]), 2, ""
	}
	r, size = codeUnit(s), unitSize
	if utf16.IsSurrogate(r) {
		if r, size = utf16.DecodeRune(r, codeUnit(s[unitSize:])), 2*unitSize; r == utf8.RuneError {
			r = -1
		}
	}
	if r < 0 {
		return 0, 0, "invalid unicode escape code"
	}
	return r, size, ""
}

const unitSize = len(`\u0000`)

// codeUnit reads a \u escape, or returns -1.
func codeUnit(s string) rune {
	if len(s) >= unitSize && strings.HasPrefix(s, `\u`) {
		if n, err := strconv.ParseUint(s[2:unitSize], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}
