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

// extended is mantissa / 2^64 * 2^exp. The mantissa is zero, or has its highest bit set.
type extended struct {
	mantissa           uint64
	exp                int
	negative, infinite bool
}

// rounded returns the number nearest to a mantissa of two words, or the even one
// of two. The lowest bit of low stands for all bits that have been dropped.
func rounded(high, low uint64, exp int, negative bool) extended {
	if high == 0 {
		high, low, exp = low, 0, exp-64
	}
	if high == 0 {
		return extended{}
	}
	shift := bits.LeadingZeros64(high)
	high, low, exp = high<<shift|low>>(64-shift), low<<shift, exp-shift
	if low > 1<<63 || low == 1<<63 && high%2 == 1 {
		if high++; high == 0 {
			high, exp = 1<<63, exp+1
		}
	}
	return extended{mantissa: high, exp: exp, negative: negative}
}

// plus adds two finite numbers.
func (x extended) plus(y extended) extended {
	switch {
	case x.mantissa == 0:
		return y
	case y.mantissa == 0:
		return x
	case x.exp < y.exp || x.exp == y.exp && x.mantissa < y.mantissa:
		x, y = y, x
	}
	var high, low, carry uint64
	if shift := x.exp - y.exp; shift <= 64 {
		high, low = y.mantissa>>shift, y.mantissa<<(64-shift)
	} else {
		low = y.mantissa>>(shift-64) | min(y.mantissa<<max(128-shift, 0), 1)
	}
	if x.negative != y.negative {
		low, carry = bits.Sub64(0, low, 0)
		return rounded(x.mantissa-high-carry, low, x.exp, x.negative)
	}
	if high, carry = bits.Add64(x.mantissa, high, 0); carry != 0 {
		high, low, x.exp = 1<<63|high>>1, high<<63|low>>1|low&1, x.exp+1
	}
	return rounded(high, low, x.exp, x.negative)
}

// extendedOf converts a number that has extendedPrecision.
func extendedOf(f *big.Float) extended {
	x := extended{negative: f.Signbit(), infinite: f.IsInf()}
	if !x.infinite {
		var scaled big.Float
		x.exp = f.MantExp(&scaled)
		x.mantissa, _ = scaled.Abs(scaled.SetMantExp(&scaled, extendedPrecision)).Uint64()
	}
	return x
}

func (x extended) big() *big.Float {
	f := new(big.Float).SetPrec(extendedPrecision)
	if x.infinite {
		return f.SetInf(x.negative)
	}
	if f.SetMantExp(f.SetUint64(x.mantissa), x.exp-extendedPrecision); x.negative {
		f.Neg(f)
	}
	return f
}

// floatSyntax is what C's strtold accepts, apart from NaN and exponents so long
// that a big.Float would round to zero. The groups are an infinity and a
// hexadecimal number.
var floatSyntax = regexp.MustCompile(`^(?i)[+-]?(?:(inf|infinity)|(0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)(?:p[+-]?0*\d{1,8})?)|(?:\d+\.?\d*|\.\d+)(?:e[+-]?0*\d{1,8})?)$`)

// parseExtended reports false for text that is no number, or one out of range.
func parseExtended(text []byte) (x extended, ok bool) {
	if len(text) > maxFloatText {
		return x, false
	}
	if x, ok = parseShortDecimal(text); ok {
		return x, true
	}
	base := 10
	switch groups := floatSyntax.FindSubmatch(text); {
	case groups == nil:
		return x, false
	case groups[1] != nil:
		return extended{negative: text[0] == '-', infinite: true}, true
	case groups[2] != nil:
		base = 0
	}
	f, _, err := big.ParseFloat(string(text), base, extendedPrecision, big.ToNearestEven)
	if err != nil {
		return x, false
	}
	x = extendedOf(f)
	return x, extendedMinExp <= x.exp && x.exp <= extendedMaxExp
}

// parseShortDecimal reads the usual form, digits with perhaps a minus and a point,
// and no other. It rounds once, as a quotient of two integers.
func parseShortDecimal(text []byte) (x extended, ok bool) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	var digits, fraction uint64
	for i, b := range text {
		switch {
		case b == '.' && fraction == 0 && i > 0:
			fraction = 1
		case b-'0' > 9 || digits >= 1<<64/10 || fraction >= 1<<64/10:
			return x, false
		default:
			digits, fraction = digits*10+uint64(b-'0'), fraction*10
		}
	}
	if x = rounded(digits, 0, extendedPrecision, negative); fraction <= 1 {
		return x, len(text) > 0
	}
	// Half of the dividend is less than the divisor, so the quotient fits its words.
	divisor := rounded(fraction, 0, extendedPrecision, false)
	high, rest := bits.Div64(x.mantissa>>1, x.mantissa<<63, divisor.mantissa)
	low, rest := bits.Div64(rest, 0, divisor.mantissa)
	return rounded(high, low|min(rest, 1), x.exp-divisor.exp+1, negative), true
}

// extendedText is room for most numbers.
type extendedText [40]byte

// text writes a finite number as Redis stores it.
func (x extended) text(room *extendedText) []byte {
	text := bytes.TrimSuffix(bytes.TrimRight(x.appendFixed(room[:0]), "0"), []byte("."))
	if string(text) == "-0" {
		return text[1:]
	}
	return text
}

// appendFixed writes x with extendedDecimals decimals. From 2^-63 up to 2^63, two
// words do what big.Float would take ten times as long for.
func (x extended) appendFixed(text []byte) []byte {
	const unit = 1e17 // of extendedDecimals
	if x.exp <= -63 || x.exp > 63 {
		return x.big().Append(text, 'f', extendedDecimals)
	}
	// The fraction, as a share of 2^64, is to be shifted right by small more bits.
	whole, fraction, small := uint64(0), x.mantissa, max(-x.exp, 0)
	if x.exp > 0 {
		whole, fraction = x.mantissa>>(64-x.exp), x.mantissa<<x.exp
	}
	high, low := bits.Mul64(fraction, unit)
	decimals, rest, lost := high>>small, high<<(64-small)|low>>small, low<<(64-small)
	if rest > 1<<63 || rest == 1<<63 && (lost != 0 || decimals%2 == 1) {
		decimals++
	}
	if x.negative {
		text = append(text, '-')
	}
	text = strconv.AppendUint(text, whole+decimals/unit, 10)
	point := len(text)
	text = strconv.AppendUint(text, unit+decimals%unit, 10)
	text[point] = '.'
	return text
}
