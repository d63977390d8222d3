package sentinel

import (
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

var (
	addrA = group.Addr{Host: "a", Port: 1}
	addrB = group.Addr{Host: "b", Port: 1}
	addrC = group.Addr{Host: "c", Port: 1}
)

func fromFile(seed group.Addr, edit func(*group.Settings)) *entry {
	e := &entry{Seed: seed, Settings: group.DefaultSettings(2)}
	e.Settings.AuthPass = "first"
	if edit != nil {
		edit(&e.Settings)
	}
	return e
}

func enlist(rec *group.Record, id group.SentinelID, e *entry) *group.Record {
	var draft *group.Record
	if e != nil {
		draft = group.NewRecord("g", e.Seed, e.Settings)
	}
	return enlisted(rec, draft, id, e)
}

// running is a group that has failed over from a to b, and whose down-after has
// been changed by SENTINEL SET.
func running() *group.Record {
	rec := enlist(nil, "s1", fromFile(addrA, nil))
	rec.Version, rec.Epoch, rec.Term, rec.Set.Version = 7, 1, 1, 3
	rec.Master, rec.Replicas = group.Node{Addr: addrB, Run: "b"}, []group.Node{{Addr: addrA, Run: "a"}}
	rec.Settings.DownAfter = time.Second
	return rec
}

func TestUnchangedFileChangesNothing(t *testing.T) {
	if next := enlist(running(), "s1", fromFile(addrA, nil)); next != nil {
		t.Errorf("a restart proposed %+v", next)
	}
	next := enlist(running(), "wiped", fromFile(addrA, nil))
	if len(next.Watchers) != 2 || next.Settings != running().Settings || next.Master.Addr != addrB {
		t.Errorf("a sentinel with an empty disk made it %+v", next)
	}
}

func TestEditedFileChangesOnlyWhatWasEdited(t *testing.T) {
	for _, id := range []group.SentinelID{"s1", "wiped"} {
		next := enlist(running(), id, fromFile(addrC, func(s *group.Settings) { s.AuthPass = "second" }))
		if s := next.Settings; s.AuthPass != "second" || s.DownAfter != time.Second {
			t.Errorf("%s: settings are %+v", id, s)
		}
		if n, _ := next.Node(addrC); !n.Seed || next.Master.Addr != addrB {
			t.Errorf("%s: the new address should be a way in, and no more: %+v", id, next)
		}
	}
}

func TestMonitorSetsOnlyTheQuorum(t *testing.T) {
	next := enlist(running(), "s2", &entry{Seed: addrB, Settings: group.DefaultSettings(3), Added: true})
	if s := next.Settings; s.Quorum != 3 || s.AuthPass != "first" || s.DownAfter != time.Second {
		t.Errorf("settings are %+v", s)
	}
}

func TestRemoveThenMonitorKeepsSafetyState(t *testing.T) {
	ended := enlist(running(), "s1", nil)
	if !ended.Ended || enlist(ended, "s1", nil) != nil {
		t.Fatalf("the last watcher left, and the record is %+v", ended)
	}
	same := enlist(ended, "s1", fromFile(addrA, nil))
	if same.Ended || same.Master.Addr != addrB || same.Epoch != 1 {
		t.Errorf("added again by one of its nodes: %+v", same)
	}
	other := enlist(ended, "s1", fromFile(addrC, nil))
	if other.Master.Addr != addrC || len(other.Replicas) != 0 || other.Version != 7 || other.Epoch <= 1 || other.Set.Version <= 3 {
		t.Errorf("added again with another master: %+v", other)
	}
}
