package election

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/statefile"
)

// The formats of entries and snapshots. Only those that hold a slot map take the
// second, so that sentinels without one can be of either release.
const (
	plainFormat = 1
	mapFormat   = 2
	logFormat   = mapFormat // the latest
)

// command is a log entry. It writes one record, or changes the slot map or the roster.
type command struct {
	Format int `json:"format"`

	Write *write        `json:"write,omitempty"`
	Slots *shard.Change `json:"slots,omitempty"`

	Establish bool             `json:"establish,omitempty"`
	Seat      *seat            `json:"seat,omitempty"`
	Unseat    group.SentinelID `json:"unseat,omitempty"`
}

// write replaces the given version of a record, or deletes it if Record is nil.
type write struct {
	Name    string        `json:"name"`
	Version uint64        `json:"version"`
	Record  *group.Record `json:"record,omitempty"`
}

// seat is what the cluster knows of a member beyond Raft's configuration.
type seat struct {
	contact
	// Joined is zero for a founder, and for one that has replaced a dead member.
	Joined time.Time `json:"joined,omitzero"`
}

// image is the whole replicated state, and so a snapshot.
type image struct {
	Format int `json:"format"`
	// Applied may be past the index that Raft gives the snapshot: see [fsm].
	Applied mark `json:"applied"`
	// Established is set once a quorum of members has held the log.
	Established bool                      `json:"established"`
	Roster      map[group.SentinelID]seat `json:"roster"`
	Records     map[string]*group.Record  `json:"records"`
	Map         *shard.Map                `json:"map,omitempty"`
}

func newImage() image {
	return image{Format: plainFormat, Roster: map[group.SentinelID]seat{}, Records: map[string]*group.Record{}}
}

// Persist implements raft.FSMSnapshot.
func (im *image) Persist(sink raft.SnapshotSink) error { return json.NewEncoder(sink).Encode(im) }

// Release implements raft.FSMSnapshot.
func (*image) Release() {}

// fsm applies committed entries.
//
// Raft tells a follower of a commit only with the next entry or after a timer,
// and tells a restarted member nothing until there is a leader. So the fsm also
// reads the log by itself, up to a mark known to be committed, and skips those
// entries when Raft brings them. Either way it applies each once, in order.
type fsm struct {
	publish func(Change)
	notify  func()

	// applying is held to change the state, and mu as well while it is written.
	// Readers thus never wait for decoding or the disk.
	applying sync.Mutex
	store    *store
	loading  bool
	horizon  uint64 // what the first leader heard from had committed by then

	mu    sync.RWMutex
	state image
}

func newFSM(publish func(Change), notify func()) *fsm {
	return &fsm{publish: publish, notify: notify, state: newImage()}
}

// load reads what s holds and knows to be committed. Nothing else runs yet.
func (f *fsm) load(s *store) error {
	f.store, f.loading = s, true
	defer func() { f.loading = false }()
	snapshots, err := s.snapshots.List()
	if err != nil {
		return err
	}
	// Raft is told to trust the newest snapshot, so no older one will do.
	if len(snapshots) > 0 {
		_, data, err := s.snapshots.Open(snapshots[0].ID)
		if err == nil {
			err = errors.Join(f.Restore(data), data.Close())
		}
		if err != nil {
			return fmt.Errorf("snapshot %s in %s: %w", snapshots[0].ID, s.dir, err)
		}
	}
	if err := f.advance(s.savedMark()); err != nil {
		return fmt.Errorf("log in %s: %w", s.dir, err)
	}
	for _, r := range f.records() {
		f.publish(Change{Kind: Replayed, Name: r.Name, New: r})
	}
	if m := f.slotMap(); m != nil {
		f.publish(Change{Kind: Replayed, NewMap: m})
	}
	return nil
}

// reset forgets everything, to follow the empty log in s.
func (f *fsm) reset(s *store) {
	f.applying.Lock()
	defer f.applying.Unlock()
	f.mu.Lock()
	f.store, f.horizon, f.state = s, 0, newImage()
	f.mu.Unlock()
	f.publish(Change{Kind: Reset})
}

// heardLeader notes how far a leader has committed. What the first one had
// committed already is not live.
func (f *fsm) heardLeader(committed uint64) {
	f.applying.Lock()
	defer f.applying.Unlock()
	if f.horizon == 0 {
		f.horizon = committed
	}
}

// advance applies the log up to a committed entry, if it holds that entry.
func (f *fsm) advance(to mark) error {
	f.applying.Lock()
	defer f.applying.Unlock()
	if to.Index <= f.state.Applied.Index || !f.store.holds(to) {
		return nil
	}
	f.store.saveMark(to)
	for index := f.state.Applied.Index + 1; index <= to.Index; index++ {
		if err := f.applyStored(index); err != nil {
			return err
		}
	}
	f.notify()
	return nil
}

func (f *fsm) applyStored(index uint64) error {
	var entry raft.Log
	if err := f.store.logs.GetLog(index, &entry); err != nil {
		return fmt.Errorf("entry %d: %w", index, err)
	}
	_, err := f.apply(&entry)
	return err
}

// Apply implements raft.FSM.
func (f *fsm) Apply(entry *raft.Log) any { return f.ApplyBatch([]*raft.Log{entry})[0] }

// ApplyBatch implements raft.BatchingFSM. Each result is a [verdict].
func (f *fsm) ApplyBatch(entries []*raft.Log) []any {
	f.applying.Lock()
	defer f.applying.Unlock()
	if last := entries[len(entries)-1]; last.Index > f.state.Applied.Index {
		f.store.saveMark(mark{Index: last.Index, Term: last.Term})
		defer f.notify()
	}
	results := make([]any, len(entries))
	for i, entry := range entries {
		v, err := f.apply(entry)
		if err != nil {
			panic(fmt.Sprintf("cannot follow the sentinels' log: %v", err))
		}
		results[i] = v
	}
	return results
}

func (f *fsm) apply(entry *raft.Log) (verdict, error) {
	if entry.Index <= f.state.Applied.Index {
		return unknown, nil
	}
	var cmd command
	if entry.Type == raft.LogCommand {
		if err := errors.Join(json.Unmarshal(entry.Data, &cmd), checkFormat(cmd.Format)); err != nil {
			return unknown, fmt.Errorf("entry %d: %w", entry.Index, err)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state.Applied = mark{Index: entry.Index, Term: entry.Term}
	if cmd.Write != nil {
		return f.write(cmd.Write, entry.Index), nil
	}
	if cmd.Slots != nil {
		return f.writeMap(cmd.Slots, entry.Index), nil
	}
	f.state.Established = f.state.Established || cmd.Establish
	if cmd.Seat != nil {
		f.state.Roster[cmd.Seat.ID] = *cmd.Seat
	}
	delete(f.state.Roster, cmd.Unseat)
	return done, nil
}

func checkFormat(format int) error {
	switch {
	case format > logFormat:
		return fmt.Errorf("%w: it has format %d, and this one reads up to %d", statefile.ErrNewer, format, logFormat)
	case format < 1:
		return fmt.Errorf("%w: it has no format", statefile.ErrDamaged)
	}
	return nil
}

func (f *fsm) write(w *write, index uint64) verdict {
	old := f.state.Records[w.Name]
	if versionOf(old) != w.Version || w.Record == nil && f.state.Map != nil && f.state.Map.Index(w.Name) >= 0 {
		return conflict
	}
	if w.Record == nil {
		delete(f.state.Records, w.Name)
	} else {
		w.Record.Version = index
		f.state.Records[w.Name] = w.Record
	}
	f.announce(Change{Kind: f.kindAt(index), Name: w.Name, Old: old, New: w.Record})
	return done
}

func (f *fsm) kindAt(index uint64) Kind {
	if index <= f.horizon {
		return CaughtUp
	}
	return Live
}

func (f *fsm) announce(c Change) {
	if !f.loading && (versionOf(c.Old) != versionOf(c.New) || c.OldMap.Revision() != c.NewMap.Revision()) {
		f.publish(c)
	}
}

func versionOf(r *group.Record) uint64 {
	if r == nil {
		return 0
	}
	return r.Version
}

// Snapshot implements raft.FSM.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) { return f.image(), nil }

func (f *fsm) image() *image {
	f.mu.RLock()
	defer f.mu.RUnlock()
	im := f.state
	im.Roster, im.Records = maps.Clone(im.Roster), maps.Clone(im.Records)
	return &im
}

// Restore implements raft.FSM.
func (f *fsm) Restore(data io.ReadCloser) error {
	im := newImage()
	if err := errors.Join(json.NewDecoder(data).Decode(&im), checkFormat(im.Format)); err != nil {
		return err
	}
	f.applying.Lock()
	defer f.applying.Unlock()
	old := f.state
	if im.Applied.Index <= old.Applied.Index {
		return nil
	}
	f.mu.Lock()
	f.state = im
	f.mu.Unlock()
	for name, r := range old.Records {
		if im.Records[name] == nil {
			f.announce(Change{Kind: CaughtUp, Name: name, Old: r})
		}
	}
	for _, r := range f.records() {
		f.announce(Change{Kind: CaughtUp, Name: r.Name, Old: old.Records[r.Name], New: r})
	}
	f.announce(Change{Kind: CaughtUp, OldMap: old.Map, NewMap: im.Map})
	f.notify()
	return nil
}

func (f *fsm) record(name string) *group.Record {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.state.Records[name]
}

func (f *fsm) records() []*group.Record {
	f.mu.RLock()
	all := slices.Collect(maps.Values(f.state.Records))
	f.mu.RUnlock()
	slices.SortFunc(all, func(a, b *group.Record) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func (f *fsm) applied() mark {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.state.Applied
}

func (f *fsm) established() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.state.Established
}

func (f *fsm) seat(id group.SentinelID) seat {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.state.Roster[id]
}

func (f *fsm) seated() []group.SentinelID {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Collect(maps.Keys(f.state.Roster))
}
