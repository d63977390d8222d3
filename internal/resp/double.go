package resp

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

// AppendDouble appends the fewest digits that read back as f, with or without
// an exponent as Redis 7.2 chooses.
func AppendDouble(b []byte, f float64) []byte {
	switch {
	case f != 0 && math.Abs(f) <= 1<<62 && f == float64(int64(f)):
		return strconv.AppendInt(b, int64(f), 10)
	case math.IsNaN(f):
		return append(b, "nan"...)
	case math.Signbit(f):
		b, f = append(b, '-'), -f
	}
	switch {
	case math.IsInf(f, 1):
		return append(b, "inf"...)
	case f == 0 || f >= 1e-3 && f < 1e4:
		return strconv.AppendFloat(b, f, 'f', -1, 64)
	}
	var room [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(room[:0], f, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(power)) // it was just formatted
	// zeros is how many follow the digits or, if negative, the number of decimals.
	if zeros := exponent + 1 - max(len(mantissa)-1, 1); zeros > -7 && zeros <= 7 {
		return strconv.AppendFloat(b, f, 'f', -1, 64)
	}
	b = append(append(b, mantissa...), 'e', power[0])
	return append(b, bytes.TrimPrefix(power[1:], []byte("0"))...)
}

// ParseDouble reads an argument as Redis reads a score: all of it must be a
// number to C's strtod, not NaN, and within the range of a float64.
func ParseDouble(b []byte) (float64, bool) {
	f, ok, inRange := parseDouble(b)
	return f, ok && inRange
}

// ParseLooseDouble is [ParseDouble] as Redis reads the bound of a range. It
// skips leading space, takes nothing for 0, and rounds what is out of range.
func ParseLooseDouble(b []byte) (float64, bool) {
	if len(b) == 0 {
		return 0, true
	}
	if b[0] <= ' ' {
		b = bytes.TrimLeft(b, " \t\n\v\f\r")
	}
	f, ok, _ := parseDouble(b)
	return f, ok
}

func parseDouble(b []byte) (f float64, ok, inRange bool) {
	if n, ok := ParseInt(b); ok {
		return float64(n), true, true
	}
	text, exponentMarks := string(b), "eE"
	if bytes.ContainsAny(b, "_xX") {
		if bytes.IndexByte(b, '_') >= 0 {
			return 0, false, false
		}
		// Go wants an exponent after hexadecimal digits, and C does not.
		if exponentMarks = "pP"; !bytes.ContainsAny(b, exponentMarks) {
			text += "p0"
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return f, errors.Is(err, strconv.ErrRange), false
	}
	if f != 0 {
		return f, !math.IsNaN(f), true
	}
	if end := bytes.IndexAny(b, exponentMarks); end >= 0 {
		b = b[:end]
	}
	return f, true, len(bytes.Trim(b, "+-0.xX")) == 0
}
