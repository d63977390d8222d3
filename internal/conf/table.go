package conf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Directive is one entry of a [Table]. It has a Value, or Each, or is Unused.
type Directive struct {
	// Name is in lower case. It may be two words, as in "sentinel monitor".
	Name  string
	Alias string
	// Value holds a setting. The last line that gives it wins.
	Value Value
	// Adds makes the lines of a file, or the flags, add up instead: Value gets the
	// arguments of them all.
	Adds bool
	// Fixed refuses CONFIG SET.
	Fixed bool
	// Each is called for every line of a directive that is no single setting.
	// CONFIG does not see such a directive.
	Each func(Line) error
	// Unused marks a directive without effect, which [Table.Apply] reports.
	// Each may still refuse a line that would be unsafe to neglect.
	Unused bool
	// Lines returns the present state of a directive with Each. [Table.Rewrite]
	// writes them in place of the file's.
	Lines func() []Line
}

func (d *Directive) isSetting() bool { return d.Value.Set != nil }

// Table is all the directives of a program. Where two share a name, the first
// counts.
type Table []Directive

// Ignore returns directives that are harmless to neglect.
func Ignore(names ...string) Table {
	t := make(Table, len(names))
	for i, name := range names {
		t[i] = Directive{Name: name, Unused: true}
	}
	return t
}

// Refuse returns a directive that picket does not honour, and that would be
// unsafe to neglect. It stops start-up with the cause, unless its argument is
// one of harmless, such as the one that turns the feature off.
func Refuse(name, cause string, harmless ...string) Directive {
	return Directive{Name: name, Unused: true, Each: func(l Line) error {
		if len(l.Args) == 1 && slices.Contains(harmless, strings.ToLower(l.Args[0])) {
			return nil
		}
		return errors.New(cause)
	}}
}

// index finds directives by name and alias.
type index map[string]*Directive

func (t Table) index() index {
	x := make(index, len(t))
	for i := range slices.Backward(t) {
		x[t[i].Name] = &t[i]
		if t[i].Alias != "" {
			x[t[i].Alias] = &t[i]
		}
	}
	return x
}

// resolve finds the directive of l. If its name is two words, the second moves
// from the line's arguments to the line's name.
func (x index) resolve(l Line) (*Directive, Line, error) {
	if d := x[l.Name]; d != nil {
		return d, l, nil
	}
	name := shown(l.Name)
	if len(l.Args) > 0 {
		second := strings.ToLower(l.Args[0])
		if d := x[l.Name+" "+second]; d != nil {
			return d, Line{Pos: l.Pos, Name: l.Name + " " + second, Args: l.Args[1:]}, nil
		}
		for known := range x {
			if strings.HasPrefix(known, l.Name+" ") {
				name = shown(l.Name) + " " + shown(second)
				break
			}
		}
	}
	return nil, l, l.Pos.Errorf("%w %q", ErrUnknown, name)
}

// Pair is a setting as CONFIG GET shows it.
type Pair struct{ Name, Value string }

// Get returns the settings whose name or alias match accepts, in table order.
func (t Table) Get(match func(name string) bool) []Pair {
	var pairs []Pair
	x := t.index()
	for i := range t {
		d := &t[i]
		for _, name := range []string{d.Name, d.Alias} {
			if x[name] == d && d.isSetting() && match(name) {
				pairs = append(pairs, Pair{name, strings.Join(d.Value.Get(), " ")})
			}
		}
	}
	return pairs
}

// Find returns the directive that has this name or alias, in any letter case.
func (t Table) Find(name string) (Directive, bool) {
	name = strings.ToLower(name)
	for _, d := range t {
		if d.Name == name || d.Alias == name && name != "" {
			return d, true
		}
	}
	return Directive{}, false
}

// Set changes one setting at run time. It fails with [ErrUnknown], [ErrFixed]
// or the value's own cause. An unused directive is accepted as in a file, and
// so is a fixed one that keeps its value: tools set all that they have read.
func (t Table) Set(name, value string) error {
	d, found := t.Find(name)
	switch {
	case !found || !d.isSetting() && !d.Unused:
		return ErrUnknown
	case d.Fixed && d.isSetting() && value == strings.Join(d.Value.Get(), " "):
		return nil
	case d.Fixed:
		return ErrFixed
	}
	return d.apply(Line{Name: d.Name, Args: []string{value}})
}

func (d *Directive) apply(l Line) error {
	switch {
	case d.isSetting():
		return withHint(d.Value.assign(l.Args), l)
	case d.Each != nil:
		return withHint(d.Each(l), l)
	}
	return nil
}

// withHint names the usual reason for a surplus of arguments.
func withHint(err error, l Line) error {
	isComment := func(arg string) bool { return strings.HasPrefix(arg, "#") }
	if errors.Is(err, ErrArity) && len(l.Args) > 1 && slices.ContainsFunc(l.Args[1:], isComment) {
		return fmt.Errorf("%w (a comment needs a line of its own)", err)
	}
	return err
}
