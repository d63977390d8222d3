package conf

import (
	"os"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/viper"
)

// EnvPrefix starts the name of every variable that holds a directive, as in
// PICKET_CONF_REQUIREPASS. A bare PICKET_ would not do: for a service named
// picket or picket-sentinel, Kubernetes sets PICKET_PORT or
// PICKET_SENTINEL_PORT to a URL in every pod.
const EnvPrefix = "PICKET_CONF_"

// Unused lists the directives that were accepted without effect, each once.
type Unused []string

// Log reports them in one line, if there are any.
func (u Unused) Log(log zerolog.Logger) {
	if len(u) > 0 {
		log.Info().Str("directives", strings.Join(u, " ")).Msg("ignoring directives that picket has no use for")
	}
}

// Apply sets the table's variables from src and the environment. A flag
// overrides the environment, which overrides the file. Every line is checked,
// even one that is overridden, and the first fault is returned as an [Error].
func (t Table) Apply(src *Source) (Unused, error) {
	a := applier{index: t.index(), layers: viper.New(), sums: map[*Directive][]string{}}
	for _, l := range src.File {
		if err := a.apply(l, a.layers.SetDefault); err != nil {
			return nil, err
		}
	}
	if err := a.environment(); err != nil {
		return nil, err
	}
	clear(a.sums)
	for _, l := range src.Flags {
		if err := a.apply(l, a.layers.Set); err != nil {
			return nil, err
		}
	}
	return a.unused, a.settle()
}

// applier checks lines, and leaves the choice among a setting's layers to
// viper. Only the table's own names serve as keys, and whole lines as values,
// for viper lowers the case of keys and splits them at dots.
type applier struct {
	index  index
	layers *viper.Viper
	unused Unused
	sums   map[*Directive][]string // the arguments so far, in this layer
}

func (a *applier) apply(l Line, layer func(key string, value any)) error {
	d, l, err := a.index.resolve(l)
	if err != nil {
		return err
	}
	if d.Adds && len(l.Args) == 0 { // as in Redis, it ends the default and adds nothing
		if len(a.sums[d]) > 0 {
			return nil
		}
		l.Args = []string{""}
	}
	if err := d.apply(l); err != nil {
		return l.Fail(err)
	}
	if d.Adds {
		l.Args = slices.Concat(a.sums[d], l.Args)
		a.sums[d] = l.Args
	}
	if d.isSetting() {
		layer(d.Name, l)
	}
	if d.Unused && !slices.Contains(a.unused, d.Name) {
		a.unused = append(a.unused, d.Name)
	}
	return nil
}

// environment checks and binds the variables under [EnvPrefix]. One that names
// no directive is an error, as it would be in a file; an empty one is unset.
func (a *applier) environment() error {
	names := make(map[string]string, len(a.index))
	for name := range a.index {
		names[envName(name)] = name
	}
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		variable, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(variable, EnvPrefix) || value == "" {
			continue
		}
		l := Line{Pos: Pos{File: "$" + variable}, Name: names[variable], Args: []string{value}}
		d := a.index[l.Name]
		var err error
		switch {
		case d == nil:
			err = ErrUnknown
		case d.isSetting():
			err = a.layers.BindEnv(d.Name, variable)
		default:
			l.Args, err = split(value)
		}
		if err != nil {
			return &Error{Pos: l.Pos, Err: err}
		}
		if err := a.apply(l, func(string, any) {}); err != nil {
			return err
		}
	}
	return nil
}

func envName(directive string) string {
	return EnvPrefix + strings.ToUpper(strings.NewReplacer("-", "_", " ", "_").Replace(directive))
}

// settle gives each setting the value of its highest layer.
func (a *applier) settle() error {
	for _, name := range a.layers.AllKeys() {
		var l Line
		switch winner := a.layers.Get(name).(type) {
		case Line:
			l = winner
		case string:
			l = Line{Pos: Pos{File: "$" + envName(name)}, Name: name, Args: []string{winner}}
		}
		if err := a.index[name].apply(l); err != nil {
			return l.Fail(err)
		}
	}
	return nil
}
