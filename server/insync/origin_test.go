package insync

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
)

var someID = strings.Repeat("ab", 20)

// restart returns the next incarnation of b, with the order that was stored.
func (b *bench) restart(stored group.Order, whole bool) *bench {
	next := start(b.t, string(b.cfg.Run)+"'", &stored)
	next.Restore(b.Stamp(Mark{ID: someID}, whole), next.now)
	return next
}

func promotion(of string, version, term uint64) group.Order {
	o := order(of, version)
	o.Master, o.Epoch, o.Term = member(of), term, term
	return o
}

func TestOnlyWholeFilesVouchForAnIncarnation(t *testing.T) {
	o := order("r", 1, "r")
	b := start(t, "r", nil)
	b.apply(o)
	b.Synced()
	b = b.restart(o, true).restart(o, false).restart(o, true)
	if got, want := b.Status(b.now).Holds, []group.RunID{"r''", "r"}; !slices.Equal(got, want) {
		t.Errorf("it holds %v, want %v", got, want)
	}
	for range 2 * maxHolds {
		b = b.restart(o, true)
	}
	if got := b.Status(b.now).Holds; len(got) != maxHolds {
		t.Errorf("it holds %v, want the last %d", got, maxHolds)
	}
}

func TestDataThatMayHaveChangedVouchesForNothing(t *testing.T) {
	o := order("r", 1, "r")
	for name, change := range map[string]func(*bench){
		"released": func(b *bench) { b.Release() },
		"diverged": func(b *bench) { b.Diverged() },
	} {
		b := start(t, "r", &o).restart(o, true)
		if change(b); b.Status(b.now).Holds != nil {
			t.Errorf("%s, it still holds %v", name, b.Status(b.now).Holds)
		}
	}
	free := start(t, "r'", nil)
	if free.Restore(Mark{ID: someID, Holds: []group.RunID{"r"}}, free.now); free.Status(free.now).Holds != nil {
		t.Error("a node that is not enrolled vouches for its data")
	}
}

func TestOrderOlderThanTheDataIsNotFollowed(t *testing.T) {
	stored := order("r", 1, "r")
	b := start(t, "r", nil)
	b.apply(stored)
	b.apply(promotion("r", 5, 2))
	b = b.restart(stored, true)
	if c := b.Start(); c.Role != Park {
		t.Errorf("it starts with %+v, want it parked", c)
	}
	if c := b.apply(order("r", 4, "r")); c != (Change{}) {
		t.Errorf("a late order led to %+v", c)
	}
	current := order("r", 9)
	current.Epoch, current.Term = 3, 3
	if c := b.apply(current); c.Role != Follow {
		t.Errorf("the current order led to %+v", c)
	}
}

func TestRestartKeepsTheLeaseThatItMayHaveGiven(t *testing.T) {
	o := order("r", 1, "r")
	b := start(t, "r", &o).restart(o, true)
	b.apply(promotion("r'", 2, 1))
	if b.Admit(b.now+lease) != Wait || b.Admit(b.now+lease+leaseMargin) != Run {
		t.Error("it does not wait out exactly one lease")
	}
}

func TestMarkRoundTrip(t *testing.T) {
	want := Mark{
		ID: someID, Offset: 9, PrevID: someID, PrevEnd: 7, DB: 3, Owner: "0123456789abcdef", Epoch: 2, Version: 5,
		Holds: slices.Repeat([]group.RunID{group.RunID(someID)}, maxHolds),
	}
	text := want.Encode()
	if got, err := ParseMark(text); err != nil || !reflect.DeepEqual(got, want) || len(text) > 768 {
		t.Errorf("%s became %+v, %v", text, got, err)
	}
}

func TestBadMarksAreRefused(t *testing.T) {
	for _, text := range []string{
		``, `{}`, `{"format":1,"id":"short"}`, `{"format":1,"offset":-1}`, `{"format":1,"offset":1,"prevEnd":2}`,
		`{"format":1,"db":-1}`, `{"format":1,"holds":["a\r\nrole:master"]}`,
	} {
		if _, err := ParseMark([]byte(text)); err == nil || errors.Is(err, ErrNewerMark) {
			t.Errorf("%q: %v", text, err)
		}
	}
	if _, err := ParseMark([]byte(`{"format":2,"offset":"another type"}`)); !errors.Is(err, ErrNewerMark) {
		t.Errorf("a newer format: %v", err)
	}
}
