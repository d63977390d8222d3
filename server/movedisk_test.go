package server_test

import (
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/server/disk/disktest"
	"github.com/picket-ha/picket/server/nodefile"
)

// Keys may have been in the source's files for months, so a power cut after the
// switch must find them in the target's.
func TestMoveWaitsForTheTargetsFiles(t *testing.T) {
	for name, args := range map[string][]string{"snapshot": {"--save", "3600 1"}, "log": appendOnly("no")} {
		t.Run(name, func(t *testing.T) {
			s := shardsOf(t, startSimulated, args...)
			s.a.master.want("SET "+goes+" 1", "OK")
			release := s.b.master.stall(disktest.Sync)
			s.begin(s.all()...)
			eventually(t, "the target has the key", func() bool { return s.b.replica.info().Keys == 1 })
			for range 20 {
				s.b.master.want("GET "+ofB, "nil")
				s.a.master.want("GET "+goes, "1")
			}
			release()
			s.a.master.awaitMove(group.MoveReady)
			after := startOn(t, s.b.master.twin().Crash(1), s.b.master.dir, args...)
			s.b.master.abandon()
			after.want("GET "+goes, "1")
		})
	}
}

func TestTargetThatCannotSaveEndsTheMove(t *testing.T) {
	s := shardsOf(t, startSimulated, "--save", "3600 1")
	s.a.master.want("SET "+goes+" 1", "OK")
	s.b.master.failEvery(disktest.Create)
	defer s.b.master.twin().SetFault(nil)
	s.begin(s.all()...)
	s.a.master.awaitMove(group.MoveFailed)

	s.b.master.want("CONFIG SET stop-writes-on-bgsave-error no", "OK")
	s.decide(shard.Undone, s.all()...)
	s.move()
}

func (n *node) storedSerial() uint64 {
	_, state, err := nodefile.Open(n.dir, n.addr.Port, nil)
	if err != nil {
		n.t.Fatal(err)
	} else if state.Layout == nil {
		return 0
	}
	return state.Layout.Map.Serial
}

// Sentinels that have lost their state take the map from the nodes' files. One
// from before the switch would give the slots back to a source that has emptied them.
func TestSwitchIsStoredBeforeKeysAreDiscarded(t *testing.T) {
	s := newShards(t)
	s.a.master.want("SET "+goes+" 1", "OK")
	s.move()
	if got := s.a.master.storedSerial(); got != s.m.Serial {
		t.Errorf("the source has stored map %d, want %d", got, s.m.Serial)
	}
}

func TestStrictTargetStoresTheSwitchBeforeItServes(t *testing.T) {
	s := shardsOf(t, startSimulated, appendOnly("always")...)
	s.begin(s.all()...)
	s.a.master.awaitMove(group.MoveReady)
	s.decide(shard.Switched, s.b.master)
	if got := s.b.master.storedSerial(); got != s.m.Serial {
		t.Errorf("the target has stored map %d, want %d", got, s.m.Serial)
	}
}
