package election

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

// recoveryGap is the least by which a recovery raises the log index.
const recoveryGap = 1 << 24

// Recovery is what [Recover] made.
type Recovery struct {
	Cluster group.ClusterID
	ID      group.SentinelID
	Records []*group.Record
}

// Recover makes the stopped sentinel whose state is in stateDir (see
// [StateDir]) the only member of its cluster. It is the way out when a majority
// is gone for good, and loses whatever was committed without this member.
//
// The cluster keeps its id and gets a new generation, which shuts the former
// members out of the log; one that returns drops its own and joins afresh.
// Every record gets a version above any that the old cluster can have reached,
// and is marked as recovered, as the slot map is.
func Recover(stateDir string) (rec Recovery, err error) {
	if _, err := os.Stat(filepath.Join(stateDir, identityFile)); err != nil {
		return rec, fmt.Errorf("no sentinel has its state in %s: %w", stateDir, err)
	}
	home, err := openHome(stateDir)
	if err != nil {
		return rec, err
	}
	defer func() { err = errors.Join(err, home.close()) }()
	self, old, err := home.load(zerolog.Nop())
	if err != nil {
		return rec, err
	}
	f := newFSM(func(Change) {}, func() {})
	if err := errors.Join(f.loadAll(old), old.close()); err != nil {
		return rec, err
	}
	if !f.established() {
		return rec, fmt.Errorf("the sentinel in %s has never been in a working cluster: there is nothing to recover", stateDir)
	}

	// How far the others got is unknown, and one of them may have been recovered
	// before. No log grows by an entry a microsecond, so the clock is past both.
	im := f.image()
	im.Applied = mark{Index: max(im.Applied.Index+recoveryGap, uint64(time.Now().UnixMicro())), Term: 1}
	clear(im.Roster)
	for _, r := range im.Records {
		r.Version, r.Recovered = im.Applied.Index, true
	}
	if im.Map != nil {
		im.Map.Recovered = true
	}
	self.Log, self.Cluster.Generation = newLogName(), im.Applied.Index
	fresh, err := home.create(self, zerolog.Nop(), func(s *store) error { return s.seed(im, self.ID) })
	if err != nil {
		return rec, err
	}
	return Recovery{Cluster: self.Cluster.ID, ID: self.ID, Records: f.records()}, fresh.close()
}

// loadAll also applies the entries that are not known to be committed. The old
// leader may have acted on them, and each is a valid step if it did not.
func (f *fsm) loadAll(s *store) error {
	if err := f.load(s); err != nil {
		return err
	}
	last, err := s.logs.LastIndex()
	if err != nil {
		return err
	}
	var previous *shard.Map
	for index := f.applied().Index + 1; index <= last; index++ {
		before := f.slotMap()
		if err := f.applyStored(index); err != nil {
			return err
		}
		if f.slotMap() != before {
			previous = before
		}
	}
	if previous != nil {
		f.state.Map = doubted(f.state.Map, previous)
	}
	return nil
}

// doubted returns what to recover of a map that may never have been committed. The
// nodes may have another of its serial, which must count as newer: one can have
// switched a move that the other has undone. The previous map will do, unless shards
// have come or gone, and such a change decides no move.
func doubted(latest, previous *shard.Map) *shard.Map {
	if slices.EqualFunc(latest.Shards, previous.Shards, func(a, b shard.Shard) bool { return a.Name == b.Name }) {
		return previous
	}
	m := latest.Clone()
	m.Serial = previous.Serial
	return m
}

// seed starts an empty store from im, with a single voter.
func (s *store) seed(im *image, only group.SentinelID) error {
	if err := s.bolt.SetUint64(termKey, im.Applied.Term); err != nil {
		return err
	}
	members := raft.Configuration{Servers: []raft.Server{voter(only)}}
	_, encoder := raft.NewInmemTransport("") // the snapshot store encodes addresses with one
	sink, err := s.snapshots.Create(raft.SnapshotVersionMax, im.Applied.Index, im.Applied.Term, members, im.Applied.Index, encoder)
	if err != nil {
		return err
	}
	if err := im.Persist(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}
