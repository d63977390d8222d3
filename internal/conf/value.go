package conf

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The causes are worded as in Redis, because CONFIG SET passes them to clients.
var (
	// ErrArity is a directive with too few or too many arguments.
	ErrArity = errors.New("wrong number of arguments")
	// ErrUnknown is a name that [Table.Set] does not know.
	ErrUnknown = errors.New("unknown directive")
	// ErrFixed is a directive that can be set only at start-up.
	ErrFixed = errors.New("can't set immutable config")

	errBool   = errors.New("argument must be 'yes' or 'no'")
	errInt    = errors.New("argument couldn't be parsed into an integer")
	errMemory = errors.New("argument must be a memory value")
)

// Value binds a directive to a variable.
type Value struct {
	// Set parses the arguments. On an error it changes nothing, and does not
	// repeat an argument that could be a secret.
	Set func(args []string) error
	// Get returns arguments that would give the present value. Nil means that
	// no line is needed.
	Get func() []string
	// Words says that the directive takes several arguments. They may also come
	// in one string, as they do from CONFIG SET and the environment. Without
	// it, Set is called with exactly one.
	Words bool
}

func (v Value) assign(args []string) (err error) {
	if v.Words && len(args) == 1 && args[0] != "" {
		if args, err = split(args[0]); err != nil {
			return err
		}
	}
	if len(args) == 0 || !v.Words && len(args) > 1 {
		return ErrArity
	}
	return v.Set(args)
}

// Scalar binds a directive of one argument to *p.
func Scalar[T any](p *T, parse func(string) (T, error), format func(T) string) Value {
	return Value{
		Set: func(args []string) error {
			v, err := parse(args[0])
			if err == nil {
				*p = v
			}
			return err
		},
		Get: func() []string { return []string{format(*p)} },
	}
}

// String takes any text.
func String(p *string) Value {
	return Checked(p, func(s string) (string, error) { return s, nil })
}

// Checked takes the text that parse accepts.
func Checked(p *string, parse func(string) (string, error)) Value {
	return Scalar(p, parse, func(s string) string { return s })
}

// Bool takes yes or no.
func Bool(p *bool) Value { return Scalar(p, ParseBool, FormatBool) }

// Int takes an integer from lo to hi.
func Int[T int | int64](p *T, lo, hi T) Value {
	return Scalar(p, func(s string) (T, error) { return ParseInt(s, lo, hi) }, formatInt)
}

// Memory takes a size, such as "64mb", from lo to hi bytes.
func Memory[T int | int64](p *T, lo, hi T) Value {
	return Scalar(p, func(s string) (T, error) {
		n, err := ParseMemory(s)
		if err != nil {
			return 0, err
		}
		return within(n, lo, hi)
	}, formatInt)
}

// Duration takes a whole number of units, from lo to hi of them.
func Duration(p *time.Duration, unit time.Duration, lo, hi int64) Value {
	return Scalar(p, func(s string) (time.Duration, error) {
		n, err := ParseInt(s, lo, min(hi, int64(math.MaxInt64/unit)))
		return time.Duration(n) * unit, err
	}, func(d time.Duration) string { return formatInt(int64(d / unit)) })
}

// Enum takes one of choices, in any letter case.
func Enum[T ~string](p *T, choices ...T) Value {
	return Scalar(p, func(s string) (T, error) { return ParseEnum(s, choices...) },
		func(v T) string { return string(v) })
}

// ParseBool reads yes or no, in any letter case.
func ParseBool(s string) (bool, error) {
	if yes := strings.EqualFold(s, "yes"); yes || strings.EqualFold(s, "no") {
		return yes, nil
	}
	return false, errBool
}

// FormatBool returns "yes" or "no".
func FormatBool(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// ParseInt reads a decimal integer from lo to hi.
func ParseInt[T int | int64](s string, lo, hi T) (T, error) {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		return 0, errInt
	}
	return within(n, lo, hi)
}

func within[T int | int64](n int64, lo, hi T) (T, error) {
	if n < int64(lo) || n > int64(hi) {
		return 0, fmt.Errorf("argument must be between %d and %d inclusive", lo, hi)
	}
	return T(n), nil
}

func formatInt[T int | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

var memoryUnits = map[string]int64{
	"": 1, "b": 1, "k": 1e3, "kb": 1 << 10, "m": 1e6, "mb": 1 << 20, "g": 1e9, "gb": 1 << 30,
}

// ParseMemory reads a number of bytes with one of Redis's units: k, m and g are
// powers of 1000, and kb, mb and gb are powers of 1024.
func ParseMemory(s string) (int64, error) {
	suffix := strings.TrimLeft(s, "0123456789")
	unit, known := memoryUnits[strings.ToLower(suffix)]
	n, err := strconv.ParseInt(strings.TrimSuffix(s, suffix), 10, 64)
	if !known || err != nil || n > math.MaxInt64/unit {
		return 0, errMemory
	}
	return n * unit, nil
}

// ParseEnum returns the one of choices that s names, in any letter case.
func ParseEnum[T ~string](s string, choices ...T) (T, error) {
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = string(c)
	}
	if i := slices.Index(names, strings.ToLower(s)); i >= 0 {
		return choices[i], nil
	}
	return "", fmt.Errorf("argument(s) must be one of the following: %s", strings.Join(names, ", "))
}
