// Package glob matches byte strings against the patterns that Redis takes in
// KEYS, SCAN, PSUBSCRIBE and CONFIG GET.
//
// A star stands for any run of bytes and a question mark for one byte. [abc],
// [^abc] and [a-c] are classes, and a backslash makes the next byte literal.
// No pattern is invalid: a class left open ends with the pattern, and a final
// backslash stands for itself. As in Redis, the empty string matches only the
// empty pattern, not even a lone star.
//
// Matching allocates nothing and takes at most len(pattern) * len(s) steps.
package glob

// Match reports whether all of s matches pattern.
func Match(pattern, s []byte) bool { return match(pattern, s, false) }

// MatchFold is Match without regard to the case of ASCII letters.
func MatchFold(pattern, s []byte) bool { return match(pattern, s, true) }

// match backtracks only to the latest star. Every other token takes exactly
// one byte, so whatever an earlier star could absorb the latest one can too.
func match(pattern, s []byte, fold bool) bool {
	if len(s) == 0 {
		return len(pattern) == 0
	}
	p, i := 0, 0
	afterStar, absorbed := -1, 0
	for i < len(s) {
		if p < len(pattern) {
			if pattern[p] == '*' {
				p++
				if p == len(pattern) {
					return true
				}
				afterStar, absorbed = p, i
				continue
			}
			if width, ok := token(pattern[p:], s[i], fold); ok {
				p += width
				i++
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		absorbed++
		p, i = afterStar, absorbed
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// token reports the width of the token that starts pattern, and whether it accepts c.
func token(pattern []byte, c byte, fold bool) (width int, ok bool) {
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return class(pattern, c, fold)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, lower(pattern[1], fold) == lower(c, fold)
	}
	return 1, lower(pattern[0], fold) == lower(c, fold)
}

func class(pattern []byte, c byte, fold bool) (width int, ok bool) {
	p := 1
	negated := p < len(pattern) && pattern[p] == '^'
	if negated {
		p++
	}
	folded := lower(c, fold)
	for p < len(pattern) {
		switch rest := pattern[p:]; {
		case rest[0] == '\\' && len(rest) > 1:
			ok = ok || rest[1] == c // Redis does not fold an escaped member.
			p += 2
		case rest[0] == ']':
			return p + 1, ok != negated
		case len(rest) > 2 && rest[1] == '-':
			from, to := min(rest[0], rest[2]), max(rest[0], rest[2])
			ok = ok || lower(from, fold) <= folded && folded <= lower(to, fold)
			p += 3
		default:
			ok = ok || lower(rest[0], fold) == folded
			p++
		}
	}
	return p, ok != negated
}

func lower(c byte, fold bool) byte {
	if fold && 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
