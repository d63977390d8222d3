package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/terminal"
	"github.com/picket-ha/picket/sentinel/config"
)

// askAll returns an answer for each sentinel that was given, and for each that
// those know of. It fails if none answers.
func (t *Tool) askAll(ctx context.Context) ([]answer, error) {
	ask := func(addr group.Addr) answer { return t.ask(ctx, addr, nil) }
	all := atOnce(t.given, ask)
	var others []group.Addr
	for _, a := range all {
		for _, s := range a.Sentinels {
			asked := func(b answer) bool { return b.Self == s.ID || b.addr == s.Addr }
			if !slices.ContainsFunc(all, asked) && !slices.Contains(others, s.Addr) && !s.Addr.IsZero() {
				others = append(others, s.Addr)
			}
		}
	}
	if !slices.ContainsFunc(all, func(a answer) bool { return a.err == nil }) {
		return nil, unanswered(all)
	}
	var distinct []answer
	for _, a := range append(all, atOnce(others, ask)...) {
		if !slices.ContainsFunc(distinct, func(b answer) bool { return b.addr == a.addr || a.err == nil && b.Self == a.Self }) {
			distinct = append(distinct, a)
		}
	}
	slices.SortFunc(distinct, func(a, b answer) int { return a.addr.Compare(b.addr) })
	return distinct, nil
}

func atOnce[In, Out any](inputs []In, work func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var wg sync.WaitGroup
	for i, in := range inputs {
		wg.Go(func() { outputs[i] = work(in) })
	}
	wg.Wait()
	return outputs
}

// result is what became of a change on one sentinel.
type result struct {
	addr group.Addr
	text string
	kind resultKind
}

type resultKind uint8

const (
	done resultKind = iota
	unconcerned
	unreached
	failed
)

// tellAll makes a change on each sentinel that answered, prints a line for each,
// and returns them by the kind of result. apply says in a word what it did.
func (t *Tool) tellAll(all []answer, apply func(group.Addr) (string, error)) map[resultKind][]string {
	byKind := map[resultKind][]string{}
	var rows []row
	for _, r := range atOnce(all, func(a answer) result {
		if a.err != nil {
			return result{a.addr, "NOT REACHED: " + a.err.Error(), unreached}
		}
		switch text, err := apply(a.addr); {
		case refused(err, noSuchGroup):
			return result{a.addr, "does not watch it", unconcerned}
		case err != nil:
			return result{a.addr, "FAILED: " + err.Error(), failed}
		default:
			return result{a.addr, text, done}
		}
	}) {
		byKind[r.kind] = append(byKind[r.kind], r.addr.String())
		rows = append(rows, row{plain(r.addr.String()), flagged(r.kind < unreached, terminal.Red, r.text)})
	}
	fmt.Fprint(t.opt.Out, t.paint.Table("", rows))
	return byKind
}

// shortfall returns an error unless every sentinel concerned has made the change.
func shortfall(name string, results map[resultKind][]string, consequence string) error {
	switch missed := slices.Concat(results[unreached], results[failed]); {
	case len(missed) > 0:
		return fmt.Errorf("%s: %s on %s; the command is safe to repeat", name, consequence, strings.Join(missed, ", "))
	case len(results[done]) == 0:
		return fmt.Errorf("no sentinel watches a group named %s", name)
	}
	return nil
}

// Add makes every sentinel watch a group, with options as SENTINEL SET takes them.
// A quorum of 0 is a majority of the sentinels.
func (t *Tool) Add(ctx context.Context, name string, seed group.Addr, quorum int, options []string) error {
	// Whatever is refused after MONITOR would leave a group that is half set up.
	if err := config.CheckName(name); err != nil {
		return err
	}
	if _, err := (&config.Config{DenyScriptsReconfig: true}).ParseSet(options); err != nil {
		return err
	}
	all, err := t.askAll(ctx)
	if err != nil {
		return err
	}
	if quorum, err = quorumFor(all, name, seed, quorum); err != nil {
		return err
	}
	results := t.tellAll(all, func(addr group.Addr) (string, error) {
		text, err := "added", t.change(ctx, addr, "MONITOR", name, seed.Host, strconv.Itoa(seed.Port), strconv.Itoa(quorum))
		switch {
		case refused(err, duplicate):
			text, err = "watches it already", nil
		case refused(err, "ERR Invalid IP address"):
			err = errors.New("it takes a host name only with: sentinel resolve-hostnames yes")
		}
		if err == nil && len(options) > 0 {
			err = t.change(ctx, addr, append([]string{"SET", name}, options...)...)
		}
		return text, err
	})
	if err := shortfall(name, results, "not added"); err != nil {
		return err
	}
	t.say(terminal.Plain, "%s is watched by %d sentinels, with quorum %d.", name, len(results[done]), quorum)
	return nil
}

// quorumFor returns the quorum to add a group with. It refuses what contradicts a
// group of that name, and a second name for a node that is watched.
func quorumFor(all []answer, name string, seed group.Addr, asked int) (quorum int, err error) {
	quorum = asked
	for _, a := range all {
		for _, g := range a.Groups {
			switch has := slices.ContainsFunc(g.Nodes, func(n status.Node) bool { return n.Addr == seed }); {
			case g.Name != name && has:
				return 0, fmt.Errorf("%s is a node of the group %s", seed, g.Name)
			case g.Name != name:
			case !has:
				return 0, fmt.Errorf("there is a group %s already, whose master is %s, and %s is none of its nodes", name, g.Master, seed)
			case asked != 0 && asked != g.Quorum:
				return 0, fmt.Errorf("there is a group %s already, with quorum %d: change that with picket group set", name, g.Quorum)
			default:
				quorum = g.Quorum
			}
		}
	}
	switch {
	case quorum != 0:
		return quorum, nil
	case len(all) == 1 && all[0].ID == "":
		return 0, errors.New("this sentinel knows no other yet: name them all with --sentinel, or give --quorum")
	}
	return len(all)/2 + 1, nil
}

// Remove makes every sentinel stop watching a group.
func (t *Tool) Remove(ctx context.Context, name string) error {
	all, err := t.askAll(ctx)
	if err != nil {
		return err
	}
	results := t.tellAll(all, func(addr group.Addr) (string, error) { return "removed", t.change(ctx, addr, "REMOVE", name) })
	return shortfall(name, results, "perhaps still watched")
}

// Set changes options, as SENTINEL SET takes them, on every sentinel. One that is
// not reached counts as a failure only if an option is its own affair.
func (t *Tool) Set(ctx context.Context, name string, options []string) error {
	all, err := t.askAll(ctx)
	if err != nil {
		return err
	}
	results := t.tellAll(all, func(addr group.Addr) (string, error) {
		return "set", t.change(ctx, addr, append([]string{"SET", name}, options...)...)
	})
	local := slices.ContainsFunc(config.Settable(), func(o config.OptionHelp) bool {
		return o.Local && slices.ContainsFunc(options, func(word string) bool { return strings.EqualFold(word, o.Name) })
	})
	agreed := slices.ContainsFunc(all, func(a answer) bool { return a.Leader != "" && slices.Contains(results[done], a.addr.String()) })
	if agreed && !local {
		t.tellAbsent(results[unreached])
		delete(results, unreached)
	}
	return shortfall(name, results, "not set")
}

func (t *Tool) tellAbsent(addrs []string) {
	if len(addrs) > 0 {
		t.say(terminal.Yellow, "Not reached: %s. A sentinel learns of the change once it is in touch with the others.", strings.Join(addrs, ", "))
	}
}

// Pause suspends automatic failover for d.
func (t *Tool) Pause(ctx context.Context, name string, d time.Duration) error {
	seconds := (d + time.Second - 1) / time.Second
	until := time.Now().Add(seconds * time.Second).Format(time.DateTime)
	return t.agree(ctx, "will not fail over by itself until "+until, "PAUSE", name, strconv.FormatInt(int64(seconds), 10))
}

// Resume ends a pause.
func (t *Tool) Resume(ctx context.Context, name string) error {
	return t.agree(ctx, "is not paused any more", "RESUME", name)
}

// Forget drops a replica or a sentinel that is down.
func (t *Tool) Forget(ctx context.Context, name string, addr group.Addr) error {
	return t.agree(ctx, fmt.Sprintf("has forgotten %s", addr), "FORGET", name, addr.Host, strconv.Itoa(addr.Port))
}

// agree makes a change that one sentinel commits for all.
func (t *Tool) agree(ctx context.Context, outcome, verb, name string, args ...string) error {
	a, _, err := t.askAbout(ctx, name)
	if err != nil {
		return err
	}
	if err := t.change(ctx, a.addr, append([]string{verb, name}, args...)...); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	t.say(terminal.Plain, "%s %s.", name, outcome)
	var absent []string
	for _, s := range t.ask(ctx, a.addr, []string{name}).Sentinels {
		if !s.Up {
			absent = append(absent, s.Addr.String())
		}
	}
	t.tellAbsent(absent)
	return nil
}
