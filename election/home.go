package election

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/statefile"
)

const (
	identityFile   = "member.json"
	identityFormat = 1
	logDirPrefix   = "log-"
	idLength       = 40
)

// ErrLocked says that a running sentinel holds the state directory.
var ErrLocked = errors.New("another sentinel is using it")

// StateDir returns where the sentinel on bind and port keeps its state.
func StateDir(dir, bind string, port int) string {
	name := "picket-sentinel-"
	if bind != "" && bind != "*" {
		name += url.QueryEscape(bind) + "-"
	}
	return filepath.Join(dir, name+strconv.Itoa(port))
}

// identity is what a member keeps beside its log. A value that has been shared
// is never changed.
type identity struct {
	ID group.SentinelID `json:"id"`
	// Token admits an untrusted caller to this member.
	Token string `json:"token"`
	// Log names the log's directory. Writing this file therefore changes id,
	// cluster and log in one step.
	Log string `json:"log"`
	// Cluster is the one cluster that the member has consented to.
	Cluster lineage `json:"cluster,omitzero"`
	// Members is where the others were last found.
	Members []contact `json:"members,omitempty"`
}

// lineage tells one Raft log from all others.
type lineage struct {
	ID group.ClusterID `json:"id"`
	// Generation grows with each [Recover].
	Generation uint64 `json:"generation"`
	// Quorum is how many members must hold the log before it takes records.
	Quorum int `json:"quorum"`
}

func newIdentity(cluster lineage) *identity {
	return &identity{ID: group.SentinelID(randomID()), Token: randomID(), Log: newLogName(), Cluster: cluster}
}

func newLogName() string { return logDirPrefix + randomID()[:12] }

func randomID() string {
	var b [idLength / 2]byte
	_, _ = rand.Read(b[:]) // documented never to fail
	return hex.EncodeToString(b[:])
}

func isID[T ~string](s T) bool {
	return len(s) == idLength && strings.Trim(string(s), "0123456789abcdef") == ""
}

// home is the locked state directory.
type home struct {
	path string
	lock *os.File
}

func openHome(path string) (*home, error) {
	lock, err := lockDir(path)
	if err != nil {
		return nil, fmt.Errorf("state directory %s: %w", path, err)
	}
	return &home{path: path, lock: lock}, nil
}

func lockDir(path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	// The parent is often /tmp, where anyone could have made this name first.
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !info.IsDir() || (ok && int(stat.Uid) != os.Geteuid()) {
		return nil, errors.New("it is a link, or belongs to another user")
	}
	if err := errors.Join(os.Chmod(path, 0o700), statefile.SyncDir(filepath.Dir(path))); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(path, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (h *home) close() error { return h.lock.Close() }

// load opens the member that lives here, or else a new one.
func (h *home) load(log zerolog.Logger) (*identity, *store, error) {
	path := filepath.Join(h.path, identityFile)
	self, err := statefile.Read[*identity](path, identityFormat)
	if errors.Is(err, fs.ErrNotExist) {
		self = newIdentity(lineage{})
		s, err := h.create(self, log, nil)
		return self, s, err
	}
	if err != nil {
		return nil, nil, err
	}
	if !isID(self.ID) || !isID(self.Token) || !strings.HasPrefix(self.Log, logDirPrefix) {
		return nil, nil, fmt.Errorf("%s: %w: it lacks an id, a token or a log", path, statefile.ErrDamaged)
	}
	// A member that went on without its log would break the promises in it.
	dir := filepath.Join(h.path, self.Log)
	if info, err := os.Stat(filepath.Join(dir, boltFile)); err != nil || info.Size() == 0 {
		return nil, nil, fmt.Errorf("the Raft log in %s is missing: remove %s to start as a new member", dir, h.path)
	}
	s, err := openStore(dir, log)
	return self, s, err
}

// create makes a new log, lets fill prepare it, and then puts it and self in
// the place of what was here. A crash leaves either the old or the new.
func (h *home) create(self *identity, log zerolog.Logger, fill func(*store) error) (*store, error) {
	s, err := openStore(filepath.Join(h.path, self.Log), log)
	if err != nil {
		return nil, err
	}
	if fill != nil {
		err = fill(s)
	}
	if err = errors.Join(err, statefile.SyncDir(s.dir), statefile.SyncDir(h.path)); err == nil {
		err = h.save(self)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	if err := h.removeLogsBut(self.Log); err != nil {
		log.Warn().Err(err).Msg("cannot remove an old Raft log")
	}
	return s, nil
}

func (h *home) removeLogsBut(keep string) error {
	entries, err := os.ReadDir(h.path)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), logDirPrefix) && e.Name() != keep {
			err = errors.Join(err, os.RemoveAll(filepath.Join(h.path, e.Name())))
		}
	}
	return err
}

func (h *home) save(self *identity) error {
	return statefile.Write(filepath.Join(h.path, identityFile), identityFormat, self)
}
