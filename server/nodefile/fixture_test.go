package nodefile

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/fixture"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/statefile"
)

const port = 7000

var stored = State{ID: "node-b", Order: &group.Order{
	Cluster: "cluster", Group: "cache", Version: 41, Self: group.Addr{Host: "b.example", Port: port}, Enrolled: true,
	Epoch: 8, Term: 7, Phase: group.Draining, Retired: "run-c",
	Master: group.Node{Addr: group.Addr{Host: "2001:db8::1", Port: port}, Run: "run-a", ID: "node-a"},
	Set:    group.Set{Version: 12, Replicas: []group.Node{{Addr: group.Addr{Host: "b.example", Port: port}, Run: "run-b", ID: "node-b"}}},
}}

func TestFixtures(t *testing.T) {
	fixture.Each(t, format, func(t *testing.T, dir string) {
		file, _, err := Open(dir, port, nil)
		if err != nil || file.SaveNow(stored) != nil {
			t.Fatal("cannot write the node file", err)
		}
	}, func(t *testing.T, dir string) {
		if _, got, err := Open(dir, port, nil); err != nil || !reflect.DeepEqual(got, stored) {
			t.Errorf("got %s with %+v, %v", got.ID, got.Order, err)
		}
	})
	if _, _, err := Open(fixture.Newer(t, format, "*.json"), port, nil); !errors.Is(err, statefile.ErrNewer) {
		t.Errorf("a newer format: %v", err)
	}
}

func TestOnlyTheLatestStateIsKept(t *testing.T) {
	dir := t.TempDir()
	holds := func(want group.NodeID) bool {
		_, got, err := Open(dir, port, nil)
		return err == nil && got.ID == want
	}
	file, _, err := Open(dir, port, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	file.Save(State{ID: "overtaken"})
	if err := file.SaveNow(State{ID: "now"}); err != nil {
		t.Fatal(err)
	}
	if file.Flush(); !holds("now") {
		t.Error("a save that trailed replaced a later one")
	}
	file.Save(State{ID: "skipped"})
	file.Save(State{ID: "trailing"})
	for !holds("trailing") {
		time.Sleep(trail / 20)
	}
	file.Save(State{ID: "last"})
	if file.Close(); !holds("last") {
		t.Error("Close lost the last save")
	}
}
