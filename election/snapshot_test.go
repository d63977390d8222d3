package election

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
)

func (s *sentinel) snapshot() {
	s.w.t.Helper()
	r, applied := s.cluster.Load().raft, s.fsm.applied()
	s.w.eventually("a snapshot of all that is applied", func() bool {
		return r.AppliedIndex() >= applied.Index && r.Snapshot().Error() == nil && s.store.snapshotMark().Index >= applied.Index
	})
}

func TestASnapshotReplacesALongerLogThatConflicts(t *testing.T) {
	w := newWorld(t, 2)
	w.tweak = func(_ *sentinel, cfg *Config) { cfg.trailingLogs = 1 }
	all := w.formed(3)
	w.allHave(all[0].put("cache", 0), all...)
	deposed := all[0].cluster.Load()
	w.putOn(1, all[0])
	var wg sync.WaitGroup
	for i := range 100 {
		wg.Go(func() {
			deposed.propose(context.Background(), command{Write: &write{Name: fmt.Sprint(i), Record: record("lost")}})
		})
	}
	wg.Wait()

	rest := w.led(all[1:]...)
	for epoch := range uint64(5) {
		w.allHave(rest[0].put("cache", epoch), rest...)
	}
	// The restart drops the entries that were waiting to be sent to the deposed.
	for _, s := range rest {
		s.snapshot()
	}
	for _, s := range rest {
		s.kill()
		s.start()
	}
	r := rest[0].put("cache", 9)
	w.putOn(0, all[0])
	w.allHave(r, all...)
	if got := all[0].Records(); len(got) != 1 {
		t.Errorf("%d records", len(got))
	}
}

func TestALateSnapshotClearsNothing(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	all[0].put("cache", 1)
	all[0].snapshot()
	later := all[0].put("cache", 2)
	w.allHave(later, all...)

	c, to := all[0].cluster.Load(), all[1].ID()
	list, _ := c.store.snapshots.List()
	meta, data, err := c.store.snapshots.Open(list[0].ID)
	if err != nil {
		t.Fatal(err)
	}
	defer data.Close()
	req := &raft.InstallSnapshotRequest{
		RPCHeader: c.trans.timeoutNowRequest().RPCHeader, SnapshotVersion: meta.Version, Term: c.raft.CurrentTerm(),
		LastLogIndex: meta.Index, LastLogTerm: meta.Term, Size: meta.Size, Configuration: raft.EncodeConfiguration(meta.Configuration),
	}
	if err := c.trans.NetworkTransport.InstallSnapshot(raft.ServerID(to), raft.ServerAddress(to), req, new(raft.InstallSnapshotResponse), data); err != nil {
		t.Fatal(err)
	}
	if last, _ := all[1].store.logs.LastIndex(); last < later.Version {
		t.Errorf("the log ends at %d, and had %d", last, later.Version)
	}
}

func TestALogUnderAnInstalledSnapshotIsClearedAtStartUp(t *testing.T) {
	dir := t.TempDir()
	s, err := openStore(dir, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	im := newImage()
	im.Applied = mark{Index: 3, Term: 2}
	if err := s.logs.StoreLogs([]*raft.Log{{Index: 2, Term: 1}, {Index: 3, Term: 1}, {Index: 4, Term: 1}}); err != nil {
		t.Fatal(err)
	}
	if err := s.seed(&im, group.SentinelID("a")); err != nil || s.close() != nil {
		t.Fatal(err)
	}
	if s, err = openStore(dir, zerolog.Nop()); err != nil {
		t.Fatal(err)
	}
	defer s.close()
	var entry raft.Log
	log := raftLog{LogStore: s.logs, store: s}
	if log.GetLog(2, &entry) == nil || log.GetLog(4, &entry) == nil {
		t.Error("the old log is still there")
	}
	if err := log.GetLog(3, &entry); err != nil || entry.Term != 2 {
		t.Errorf("the snapshot's last entry: term %d, %v", entry.Term, err)
	}
}
