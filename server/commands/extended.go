package commands

import (
	"bytes"
	"math/big"
	"math/bits"
	"regexp"
	"strconv"
)

// Redis adds floats as C's long double. With a float64, 0.1 + 0.2 would not
// come out as 0.3, so these are the x87's 80-bit numbers, on every platform.
const (
	extendedPrecision = 64
	extendedMaxExp    = 16384
	extendedMinExp    = -16445
	extendedDecimals  = 17
	maxFloatText      = 5*1024 - 1
)

// floatSyntax is what C's strtold accepts, apart from NaN and exponents so long
// that a big.Float would round to zero. The groups are an infinity and a
// hexadecimal number.
var floatSyntax = regexp.MustCompile(`^(?i)[+-]?(?:(inf|infinity)|(0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)(?:p[+-]?0*\d{1,8})?)|(?:\d+\.?\d*|\.\d+)(?:e[+-]?0*\d{1,8})?)$`)

// parseExtended returns nil for text that is no number, or one out of range.
func parseExtended(text []byte) *big.Float {
	if len(text) > maxFloatText {
		return nil
	}
	if f := parseShortDecimal(text); f != nil {
		return f
	}
	base := 10
	switch groups := floatSyntax.FindSubmatch(text); {
	case groups == nil:
		return nil
	case groups[1] != nil:
		return new(big.Float).SetInf(text[0] == '-')
	case groups[2] != nil:
		base = 0
	}
	f, _, err := big.ParseFloat(string(text), base, extendedPrecision, big.ToNearestEven)
	if err != nil {
		return nil
	}
	if exp := f.MantExp(nil); exp > extendedMaxExp || exp < extendedMinExp {
		return nil
	}
	return f
}

func formatExtended(f *big.Float) []byte {
	text, ok := formatModerate(f)
	if !ok {
		text = f.Append(nil, 'f', extendedDecimals)
	}
	text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	if string(text) == "-0" {
		return text[1:]
	}
	return text
}

// parseShortDecimal reads the usual form, digits with perhaps a minus and a point,
// and returns nil for any other. It rounds once, as a quotient of two integers.
func parseShortDecimal(text []byte) *big.Float {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	var digits, fraction uint64
	for i, b := range text {
		switch {
		case b == '.' && fraction == 0 && i > 0:
			fraction = 1
		case b-'0' > 9 || digits >= 1<<64/10 || fraction >= 1<<64/10:
			return nil
		default:
			digits, fraction = digits*10+uint64(b-'0'), fraction*10
		}
	}
	if len(text) == 0 {
		return nil
	}
	f := new(big.Float).SetPrec(extendedPrecision).SetUint64(digits)
	if fraction > 1 {
		f.Quo(f, new(big.Float).SetUint64(fraction))
	}
	if negative {
		f.Neg(f)
	}
	return f
}

// formatModerate writes f with extendedDecimals decimals, if it is from 2^-63 up to
// 2^63, where two words do what big.Float would take ten times as long for.
func formatModerate(f *big.Float) (text []byte, ok bool) {
	const unit = 1e17 // of extendedDecimals
	var scaled big.Float
	exp := f.MantExp(&scaled)
	if exp <= -63 || exp > 63 {
		return nil, false
	}
	mantissa, _ := scaled.Abs(scaled.SetMantExp(&scaled, extendedPrecision)).Uint64()
	// The fraction, as a share of 2^64, is to be shifted right by small more bits.
	whole, fraction, small := uint64(0), mantissa, max(-exp, 0)
	if exp > 0 {
		whole, fraction = mantissa>>(64-exp), mantissa<<exp
	}
	high, low := bits.Mul64(fraction, unit)
	decimals, rest, lost := high>>small, high<<(64-small)|low>>small, low<<(64-small)
	if rest > 1<<63 || rest == 1<<63 && (lost != 0 || decimals%2 == 1) {
		decimals++
	}
	text = make([]byte, 0, 40)
	if f.Signbit() {
		text = append(text, '-')
	}
	text = strconv.AppendUint(text, whole+decimals/unit, 10)
	point := len(text)
	text = strconv.AppendUint(text, unit+decimals%unit, 10)
	text[point] = '.'
	return text, true
}
