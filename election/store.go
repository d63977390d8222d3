package election

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"github.com/rs/zerolog"
	"go.etcd.io/bbolt"
)

const (
	boltFile      = "raft.db"
	markFile      = "committed"
	boltLockWait  = time.Second
	cachedEntries = 1024
	keptSnapshots = 2
)

// termKey is where hashicorp/raft keeps the current term.
var termKey = []byte("CurrentTerm")

// mark names one log entry. Two logs that hold it are equal up to there.
type mark struct {
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
}

// store is one Raft log on disk, with its snapshots.
type store struct {
	dir       string
	bolt      *raftboltdb.BoltStore
	logs      *raft.LogCache
	snapshots privateSnapshots
	committed *os.File
}

func openStore(dir string, log zerolog.Logger) (*store, error) {
	if err := os.MkdirAll(filepath.Join(dir, "snapshots"), 0o700); err != nil {
		return nil, err
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, raftLogger(log))
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, boltFile)
	// The free list is rebuilt at start-up, which spares each commit a write.
	options := &bbolt.Options{Timeout: boltLockWait, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType}
	bolt, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	s := &store{dir: dir, bolt: bolt, snapshots: privateSnapshots{snapshots, dir}}
	if s.logs, err = raft.NewLogCache(cachedEntries, bolt); err == nil {
		err = s.finishInstall()
	}
	if err == nil {
		s.committed, err = os.OpenFile(filepath.Join(dir, markFile), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, bolt.Close())
	}
	return s, nil
}

// finishInstall clears a log that a snapshot had replaced just before a crash.
// It may hold entries that were never committed, and must not pass them on.
func (s *store) finishInstall() error {
	base := s.snapshotMark()
	first, err := s.logs.FirstIndex()
	if err != nil || first == 0 || first > base.Index {
		return err
	}
	var entry raft.Log
	if err := s.logs.GetLog(base.Index, &entry); err == nil && entry.Term == base.Term {
		return nil
	} else if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	last, err := s.logs.LastIndex()
	if err != nil {
		return err
	}
	return s.logs.DeleteRange(first, last)
}

// snapshotMark returns the last entry of the newest snapshot, or zero.
func (s *store) snapshotMark() mark {
	snapshots, err := s.snapshots.List()
	if err != nil || len(snapshots) == 0 {
		return mark{}
	}
	return mark{Index: snapshots[0].Index, Term: snapshots[0].Term}
}

func (s *store) close() error {
	return errors.Join(s.committed.Sync(), s.committed.Close(), s.bolt.Close())
}

// saveMark notes that m is committed. If that is lost, a restart only begins
// with older records.
func (s *store) saveMark(m mark) {
	_, _ = s.committed.WriteAt(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, m.Index), m.Term), 0)
}

func (s *store) savedMark() mark {
	var b [16]byte
	if _, err := s.committed.ReadAt(b[:], 0); err != nil {
		return mark{}
	}
	return mark{Index: binary.BigEndian.Uint64(b[:]), Term: binary.BigEndian.Uint64(b[8:])}
}

func (s *store) holds(m mark) bool {
	var entry raft.Log
	return s.logs.GetLog(m.Index, &entry) == nil && entry.Term == m.Term
}

// bootstrap writes a new cluster's first entry. Unlike raft.BootstrapCluster,
// it accepts a store that has voted before, and keeps that vote.
func (s *store) bootstrap(founders raft.Configuration) error {
	term, err := s.bolt.GetUint64(termKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) || (err == nil && term == 0) {
		err = s.bolt.SetUint64(termKey, 1)
	}
	if err != nil {
		return err
	}
	return s.logs.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(founders)})
}

// raftLog is the log as Raft uses it.
type raftLog struct {
	raft.LogStore
	store  *store
	stored func()
}

// GetLog implements raft.LogStore. It also knows the term of the entry that the
// snapshot ends with. Raft looks for that in the log alone, and would otherwise
// reject what follows it, and be sent the snapshot again and again. The stand-in
// is never replicated, since the entry before it is not found.
func (l raftLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.LogStore.GetLog(index, entry)
	if errors.Is(err, raft.ErrLogNotFound) && index > 1 {
		if base := l.store.snapshotMark(); base.Index == index {
			*entry = raft.Log{Index: index, Term: base.Term, Type: raft.LogNoop}
			return nil
		}
	}
	return err
}

// StoreLogs implements raft.LogStore.
func (l raftLog) StoreLogs(entries []*raft.Log) error {
	defer l.stored()
	return l.LogStore.StoreLogs(entries)
}

// IsMonotonic makes Raft clear the log when it installs a snapshot. Entries
// left under one can conflict with the leader's for ever.
func (raftLog) IsMonotonic() bool { return true }

// privateSnapshots takes the permissions that the library gives its files down
// to the owner's, for records hold passwords.
type privateSnapshots struct {
	raft.SnapshotStore
	dir string
}

// Create implements raft.SnapshotStore.
func (p privateSnapshots) Create(version raft.SnapshotVersion, index, term uint64,
	members raft.Configuration, membersIndex uint64, trans raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := p.SnapshotStore.Create(version, index, term, members, membersIndex, trans)
	if err != nil {
		return nil, err
	}
	err = filepath.WalkDir(p.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, 0o700)
		} else if err == nil {
			err = os.Chmod(path, 0o600)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // an older snapshot was removed meanwhile
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return sink, nil
}
