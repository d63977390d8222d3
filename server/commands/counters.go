package commands

import (
	"bytes"
	"math"
	"math/big"
	"regexp"

	"github.com/picket-ha/picket/internal/command"
)

func counterSpecs() []Spec {
	return inCategory(command.CatString, []Spec{
		{Name: "incr", Arity: 2, Flags: growFast, Keys: oneKey, Handler: incr, Summary: "Add one to an integer."},
		{Name: "decr", Arity: 2, Flags: growFast, Keys: oneKey, Handler: decr, Summary: "Subtract one from an integer."},
		{Name: "incrby", Arity: 3, Flags: growFast, Keys: oneKey, Handler: incrBy, Summary: "Add to an integer."},
		{Name: "decrby", Arity: 3, Flags: growFast, Keys: oneKey, Handler: decrBy, Summary: "Subtract from an integer."},
		{Name: "incrbyfloat", Arity: 3, Flags: growFast, Keys: oneKey, Handler: incrByFloat, Summary: "Add to a floating-point number."},
	})
}

func incr(c *Context) { c.add(1) }
func decr(c *Context) { c.add(-1) }

func incrBy(c *Context) {
	if n, ok := c.integer(c.Args[2]); ok {
		c.add(n)
	}
}

func decrBy(c *Context) {
	switch n, ok := c.integer(c.Args[2]); {
	case !ok:
	case n == math.MinInt64:
		c.Out.Error("ERR decrement would overflow")
	default:
		c.add(-n)
	}
}

func (c *Context) add(delta int64) {
	it, ok := c.db().Get(c.Key)
	var n int64
	if ok {
		if !c.stringOrNone(&it) {
			return
		}
		if n, ok = c.integer(it.Value); !ok {
			return
		}
	}
	sum, ok := c.sum(n, delta)
	if !ok {
		return
	}
	c.setString(c.Key, c.decimal(sum), it.ExpireAt)
	c.Notify(StringEvent, "incrby", c.Key.Name)
	c.propagate()
	c.Out.Int(sum)
}

// sum adds integers, or else replies with the error.
func (c *Context) sum(n, delta int64) (int64, bool) {
	sum := n + delta
	return sum, (sum < n) == (delta < 0) || c.refuse("ERR increment or decrement would overflow")
}

// floatSum returns the text of x plus y, or else replies with the error. It changes x.
func (c *Context) floatSum(x, y *big.Float) ([]byte, bool) {
	if x.IsInf() || y.IsInf() || x.Add(x, y).MantExp(nil) > extendedMaxExp {
		return nil, c.refuse("ERR increment would produce NaN or Infinity")
	}
	return formatExtended(x), true
}

func incrByFloat(c *Context) {
	it, found := c.db().Get(c.Key)
	if !c.stringOrNone(&it) {
		return
	}
	if !found {
		it.Value = []byte("0")
	}
	x, y := parseExtended(it.Value), parseExtended(c.Args[2])
	if x == nil || y == nil {
		c.Out.Error("ERR value is not a valid float")
		return
	}
	text, ok := c.floatSum(x, y)
	if !ok {
		return
	}
	c.setString(c.Key, text, it.ExpireAt)
	c.Notify(StringEvent, "incrbyfloat", c.Key.Name)
	c.propagateAs(wordSet, c.Key.Name, text, wordKeepTTL)
	c.Out.Bulk(text)
}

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
	text := f.Append(nil, 'f', extendedDecimals)
	text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	if string(text) == "-0" {
		return text[1:]
	}
	return text
}
