package resp

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// ErrUnbalancedQuotes reports a quote that is not closed, or whose closing is
// not followed by a space.
var ErrUnbalancedQuotes = errors.New("unbalanced quotes")

// The letters that may follow a backslash, and the bytes that they stand for.
const (
	escapeLetters = "nrtba"
	escapedBytes  = "\n\r\t\b\a"
)

// SplitArgs appends the words of line to args, quoted as in an inline request
// or a redis.conf line. Double quotes take \n, \r, \t, \b, \a and \xHH; single
// quotes take only \'. A word without quotes points into line.
func SplitArgs(args [][]byte, line []byte) ([][]byte, error) {
	for i := 0; i < len(line); i++ {
		if isSpace(line[i]) {
			continue
		}
		start := i
		for i < len(line) && !isSpace(line[i]) && line[i] != '"' && line[i] != '\'' {
			i++
		}
		word := line[start:i:i]
		if i < len(line) && !isSpace(line[i]) {
			if word, i = appendUnquoted(word, line, i); i < 0 {
				return nil, ErrUnbalancedQuotes
			}
		}
		args = append(args, word)
	}
	return args, nil
}

// appendUnquoted decodes the quotation that opens at line[i]. It returns the
// position after it, or -1.
func appendUnquoted(word, line []byte, i int) ([]byte, int) {
	quote := line[i]
	for i++; i < len(line); i++ {
		c := line[i]
		switch {
		case c == quote:
			if i+1 < len(line) && !isSpace(line[i+1]) {
				return nil, -1
			}
			return word, i + 1
		case c != '\\' || i+1 == len(line):
		case quote == '"':
			var size int
			c, size = unescape(line[i+1:])
			i += size
		case line[i+1] == quote:
			c = quote
			i++
		}
		word = append(word, c)
	}
	return nil, -1
}

// unescape decodes what follows a backslash.
func unescape(s []byte) (c byte, size int) {
	if len(s) >= 3 && s[0] == 'x' {
		var b [1]byte
		if _, err := hex.Decode(b[:], s[1:3]); err == nil {
			return b[0], 3
		}
	}
	if i := strings.IndexByte(escapeLetters, s[0]); i >= 0 {
		return escapedBytes[i], 1
	}
	return s[0], 1
}

func isSpace(c byte) bool { return c == ' ' || (c >= '\t' && c <= '\r') }

// Quote returns s in a form that [SplitArgs] reads back as one word. It adds
// quotes only where they are needed.
func Quote(s string) string {
	plain := func(c rune) bool { return c > ' ' && c < 0x7f && c != '"' && c != '\'' && c != '\\' }
	if s != "" && !strings.ContainsFunc(s, func(c rune) bool { return !plain(c) }) {
		return s
	}
	return string(AppendQuoted(nil, []byte(s)))
}

// AppendQuoted appends s in double quotes, escaped as Redis escapes it.
func AppendQuoted(b, s []byte) []byte {
	b = append(b, '"')
	for _, c := range s {
		switch named := strings.IndexByte("\n\r\t\a\b", c); {
		case named >= 0:
			b = append(b, '\\', "nrtab"[named])
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c < ' ' || c >= 0x7f:
			b = fmt.Appendf(b, `\x%02x`, c)
		default:
			b = append(b, c)
		}
	}
	return append(b, '"')
}
