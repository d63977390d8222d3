package election

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
)

func TestCommitIsCompareAndSet(t *testing.T) {
	w := newWorld(t, 2)
	all, ctx := w.formed(3), t.Context()
	first := all[1].put("cache", 1)
	if got := all[1].Record("cache"); got == nil || got.Version != first.Version {
		t.Fatalf("read %+v after committing version %d", got, first.Version)
	}
	second := all[2].put("cache", 2)
	for _, s := range all {
		for _, stale := range []*group.Record{first, record("cache")} {
			if _, err := s.Commit(ctx, stale); !errors.Is(err, ErrConflict) || s.Record("cache").Version != second.Version {
				t.Errorf("%s, version %d: %v", s.name, stale.Version, err)
			}
		}
	}
	if err := all[1].Delete(ctx, "cache", first.Version); !errors.Is(err, ErrConflict) {
		t.Errorf("stale delete: %v", err)
	}
	if err := all[1].Delete(ctx, "cache", second.Version); err != nil || all[1].Record("cache") != nil {
		t.Errorf("delete: %v", err)
	}
	if _, err := all[2].Commit(ctx, second); !errors.Is(err, ErrConflict) {
		t.Errorf("update of a deleted record: %v", err)
	}
	want := [][2]uint64{{0, first.Version}, {first.Version, second.Version}, {second.Version, 0}}
	for _, s := range all {
		w.eventually("the feed", func() bool { return len(s.feed()) >= len(want) })
		for i, c := range s.feed() {
			if c.Kind != Live || [2]uint64{versionOf(c.Old), versionOf(c.New)} != want[i] {
				t.Errorf("%s, change %d: %+v, want versions %v", s.name, i, c, want[i])
			}
		}
	}
}

func TestCommitRefusesWhatItCannotStore(t *testing.T) {
	s := newWorld(t, 0).start(1)[0]
	for name, want := range map[string]string{"": "empty", "\xff": "UTF-8", strings.Repeat("x", MaxRecordSize): "limit"} {
		if _, err := s.Commit(t.Context(), record(name)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := s.Commit(ctx, record("cache")); !errors.Is(err, ErrNoLeader) {
		t.Errorf("without a cluster: %v", err)
	}
}

func TestConcurrentCommitsSucceedOrFailAlone(t *testing.T) {
	const groups = 300
	w := newWorld(t, 2)
	all := w.formed(3)
	var wins, unsure [groups]atomic.Int32
	var wg sync.WaitGroup
	for i := range groups {
		for _, s := range all {
			wg.Go(func() {
				if _, err := s.Commit(t.Context(), record(fmt.Sprint(i))); err == nil {
					wins[i].Add(1)
				} else if !errors.Is(err, ErrConflict) {
					unsure[i].Add(1)
				}
			})
		}
	}
	wg.Wait()
	for i := range groups {
		if won := wins[i].Load(); won > 1 || (won == 0 && unsure[i].Load() == 0) {
			t.Errorf("group %d was created %d times", i, won)
		}
	}
}

// Writers count up through kills and hand-overs. No two may see the same value.
func TestNoCommitIsLostAcrossLeaders(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	all[0].put("counter", 0)
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	var seen sync.Map
	var commits atomic.Uint64
	count := func(s *sentinel) {
		var n *Node
		s.locked(func() { n = s.live })
		if n == nil || n.Record("counter") == nil {
			time.Sleep(time.Millisecond)
			return
		}
		r := n.Record("counter").Clone()
		r.Epoch++
		if _, err := n.Commit(ctx, r); err == nil {
			commits.Add(1)
			if _, twice := seen.LoadOrStore(r.Epoch, true); twice {
				t.Errorf("epoch %d was committed twice", r.Epoch)
			}
		}
	}
	for _, s := range all {
		wg.Go(func() {
			for ctx.Err() == nil {
				count(s)
			}
		})
	}
	for round := range 6 {
		leader := w.settled(all...)[0]
		[]func(){leader.kill, leader.stop}[round%2]()
		before := commits.Load()
		w.eventually("commits to go on", func() bool { return commits.Load() > before+3 })
		leader.start()
	}
	acknowledged := commits.Load()
	w.eventually("every commit to show", func() bool { return all[0].Record("counter").Epoch >= acknowledged })
}

func TestRestartWithoutAMajorityShowsOnlyCommittedRecords(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	old := all[0].put("snapshotted", 1)
	w.allHave(old, all...)
	all[0].snapshot()
	logged := all[0].put("logged", 2)
	w.allHave(logged, all...)
	all[1].kill()
	all[2].kill()
	if _, err := all[0].Commit(t.Context(), record("uncommitted")); err == nil {
		t.Fatal("a commit succeeded without a majority")
	}
	all[0].kill()

	for _, s := range all[:2] {
		s.start()
		if got := s.Records(); len(got) != 2 || got[0].Version != logged.Version || got[1].Version != old.Version {
			t.Errorf("%s starts with %+v", s.name, got)
		}
		w.eventually("the replay", func() bool { return len(s.feed()) == 2 })
		if slices.ContainsFunc(s.feed(), func(c Change) bool { return c.Kind != Replayed }) {
			t.Errorf("%s is fed %+v", s.name, s.feed())
		}
		s.kill()
	}

	rest := w.led(all[1].start(), all[2].start())
	w.allHave(rest[0].put("logged", 3), rest...)
	w.allHave(rest[0].Record("logged"), all[0].start())
	if all[0].Record("uncommitted") != nil {
		t.Error("an entry that was never committed shows")
	}
}

func TestAReturningFollowerIsToldWhatIsOld(t *testing.T) {
	for _, trailing := range []uint64{0, 1} {
		t.Run(fmt.Sprint("snapshot=", trailing == 1), func(t *testing.T) {
			w := newWorld(t, 2)
			w.tweak = func(_ *sentinel, cfg *Config) { cfg.trailingLogs = trailing }
			all := w.formed(3)
			doomed, away := all[0].put("doomed", 1), all[2]
			w.allHave(doomed, all...)
			away.kill()
			for epoch := range uint64(5) {
				all[0].put("cache", epoch)
			}
			if err := all[0].Delete(t.Context(), "doomed", doomed.Version); err != nil {
				t.Fatal(err)
			}
			w.allHave(all[0].put("cache", 5), all[:2]...)
			for _, s := range all[:2] {
				s.snapshot()
			}
			w.allHave(all[0].Record("cache"), away.start())
			w.settled(all...)
			live := all[0].put("cache", 6)
			w.eventually("the live change", func() bool {
				feed := away.feed()
				return len(feed) > 0 && versionOf(feed[len(feed)-1].New) == live.Version
			})
			feed := away.feed()
			kinds := slices.CompactFunc(slices.Clone(feed), func(a, b Change) bool { return a.Kind == b.Kind })
			if len(kinds) != 3 || kinds[0].Kind != Replayed || kinds[1].Kind != CaughtUp || kinds[2] != feed[len(feed)-1] {
				t.Errorf("feed: %+v", feed)
			}
			if installed, _ := away.store.snapshots.List(); (len(installed) > 0) != (trailing == 1) || away.Record("doomed") != nil {
				t.Errorf("%d snapshots, records %v", len(installed), away.Records())
			}
			away.kill()
			if versionOf(away.start().Record("cache")) != live.Version {
				t.Error("the record did not survive a restart")
			}
		})
	}
}

func TestFollowersNeedNoTimerToSeeACommit(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	// Raft by itself would tell the follower only after its commit timeout, so the
	// follower's records are ahead of Raft's commit index, on a slow machine too.
	w.eventually("a follower to be ahead of Raft", func() bool {
		r := all[0].put("cache", 1)
		w.allHave(r, all[1])
		return all[1].cluster.Load().raft.CommitIndex() < r.Version
	})
}

func TestAMarkAppliesOnlyTheLogThatItNames(t *testing.T) {
	s, err := openStore(t.TempDir(), zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	if err := s.logs.StoreLogs([]*raft.Log{
		{Index: 1, Term: 2, Data: []byte(`{"format":1,"write":{"name":"a","record":{"name":"a"}}}`)},
		{Index: 2, Term: 2, Data: fmt.Appendf(nil, `{"format":%d}`, logFormat+1)},
	}); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		mark    mark
		records int
		fails   bool
	}{{mark{1, 3}, 0, false}, {mark{3, 2}, 0, false}, {mark{1, 2}, 1, false}, {mark{2, 2}, 1, true}} {
		s.saveMark(tc.mark)
		f := newFSM(func(Change) {}, func() {})
		if err := f.load(s); (err != nil) != tc.fails || len(f.records()) != tc.records {
			t.Errorf("mark %v: %d records, error %v", tc.mark, len(f.records()), err)
		}
	}
}

func TestAFullFeedMergesChanges(t *testing.T) {
	f := newFeed()
	var old *group.Record
	for version := range uint64(2 * maxBacklog) {
		r := &group.Record{Version: version + 1}
		f.push(Change{Name: "cache", Old: old, New: r})
		old = r
	}
	backlog := f.take()
	if last := backlog[len(backlog)-1]; len(backlog) != maxBacklog || last.New != old || last.Old != backlog[len(backlog)-2].New {
		t.Errorf("%d changes, the last is %+v", len(backlog), last)
	}
}

// An entry that cannot be read back would stop every member, at every start.
func TestUnreadableEntryStaysOutOfTheLog(t *testing.T) {
	s := newWorld(t, 1).formed(1)[0]
	r := record("cache")
	r.Master.Addr.Port = 0
	if _, err := s.Commit(t.Context(), r); err == nil || !strings.Contains(err.Error(), "invalid port") {
		t.Errorf("got %v", err)
	}
	s.put("cache", 1)
}
