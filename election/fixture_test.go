package election

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/fixture"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/statefile"
)

// fullRecord has every field of the first format set.
func fullRecord(name string) *group.Record {
	a := group.Node{Addr: group.Addr{Host: "a.example", Port: 7000}, Run: "run-a", ID: "node-a"}
	b := group.Node{Addr: group.Addr{Host: "2001:db8::2", Port: 7000}, Run: "run-b", ID: "node-b", Seed: true}
	settings := group.Settings{
		Quorum: 2, DownAfter: time.Second, FailoverTimeout: time.Minute, ParallelSyncs: 3,
		FailoverOnCrash: true, Async: true, AuthUser: "user", AuthPass: "example",
	}
	return &group.Record{
		Name: name, Settings: settings, Watchers: []group.Watcher{{ID: "watcher", Seed: a.Addr, Configured: settings, Added: true}},
		Ended: true, Recovered: true, Epoch: 8, Term: 7, Master: a, Replicas: []group.Node{b},
		History: group.History{{ID: "new"}, {ID: "old", End: 99}}, Abandoned: []string{"lost"},
		Announced: group.Announcement{Addr: b.Addr, Epoch: 6}, Durability: group.Sync,
		Set: group.Set{Version: 12, Replicas: []group.Node{b}}, Retired: "run-c",
		Failover:    group.Failover{Phase: group.Relaying, Cause: group.CauseDisk, Target: b.Addr, Unfit: true, Force: true, Tries: 1, Lossy: true},
		Request:     &group.Request{Cause: group.CauseRequested, Target: b.Addr, Force: true, Tries: 2},
		PausedUntil: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC),
		Stock:       []group.StockSentinel{{Addr: a.Addr, ID: "stock", Met: true}},
	}
}

// openState loads a state directory as a start does, but joins no cluster.
func openState(dir string) (self *identity, f *fsm, err error) {
	self, s, err := (&home{path: dir}).load(zerolog.Nop())
	if err != nil {
		return nil, nil, err
	}
	f = newFSM(func(Change) {}, func() {})
	return self, f, errors.Join(f.load(s), s.close())
}

func TestFixtures(t *testing.T) {
	w := newWorld(t, 1)
	names := []string{"in the snapshot", "only in the log"}
	fixture.Each(t, max(logFormat, identityFormat), func(t *testing.T, dir string) {
		s := w.formed(1)[0]
		for i, name := range names {
			if _, err := s.Commit(t.Context(), fullRecord(name)); err != nil {
				t.Fatal(err)
			}
			if i == 0 {
				s.commitMap(&shard.Change{Map: fullMap(1), Records: shardRecords()})
				s.snapshot()
			}
		}
		s.commitMap(&shard.Change{Replaces: s.Map().Revision(), Map: fullMap(2), Guards: map[string]uint64{"a": s.Record("a").Version}})
		s.stop()
		if err := errors.Join(os.Remove(filepath.Join(s.stateDir(), "lock")), os.CopyFS(dir, os.DirFS(s.stateDir()))); err != nil {
			t.Fatal(err)
		}
	}, func(t *testing.T, dir string) {
		self, f, err := openState(dir)
		if err != nil {
			t.Fatal(err)
		}
		if seat := f.state.Roster[self.ID]; !f.established() || self.Cluster.ID == "" || self.Cluster.Quorum != 1 || seat.Token != self.Token || seat.Addr.IsZero() {
			t.Errorf("the member is %+v, and the roster %+v", self, f.state.Roster)
		}
		var wantMap *shard.Map
		if strings.HasSuffix(t.Name(), "format-2") {
			wantMap = fullMap(2)
		}
		if got := f.slotMap(); !reflect.DeepEqual(got, wantMap) || got != nil && !f.record("b").Shard {
			t.Errorf("the slot map is %+v, want %+v", got, wantMap)
		}
		for _, name := range names {
			got, want := f.record(name), fullRecord(name)
			if want.Version = versionOf(got); want.Version == 0 || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	})
}

func TestNewerStateIsRefused(t *testing.T) {
	newerSnapshot := fixture.Copy(t, logFormat)
	_, s, err := (&home{path: newerSnapshot}).load(zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	// The snapshot store keeps a checksum, so this one is written, not edited.
	im := image{Format: logFormat + 1, Applied: mark{Index: 1000, Term: 1000}}
	if err := errors.Join(s.seed(&im, "a"), s.close()); err != nil {
		t.Fatal(err)
	}
	for part, dir := range map[string]string{
		identityFile: fixture.Newer(t, identityFormat, identityFile),
		"log in":     fixture.Newer(t, logFormat, "log-*/"+boltFile),
		"snapshot":   newerSnapshot,
	} {
		if _, _, err := openState(dir); !errors.Is(err, statefile.ErrNewer) || !strings.Contains(err.Error(), part) {
			t.Errorf("%s: %v", part, err)
		}
	}
}
