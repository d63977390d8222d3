package election

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/statefile"
)

func TestSentinelsShareADir(t *testing.T) {
	dir, ids := t.TempDir(), map[string]bool{}
	for _, cfg := range []Config{{Port: 1}, {Port: 2}, {Port: 1, Bind: "::1"}, {Port: 1, Bind: "../up"}} {
		cfg.Dir = dir
		n, err := Open(cfg)
		if err != nil {
			t.Fatal(err)
		}
		defer n.Close()
		ids[string(n.ID())] = isID(n.ID())
		if _, err := Open(cfg); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), dir) {
			t.Errorf("second open: %v", err)
		}
	}
	if entries, _ := os.ReadDir(dir); len(ids) != 4 || len(entries) != 4 {
		t.Errorf("ids %v in %v", ids, entries)
	}
}

func TestStateIsPrivate(t *testing.T) {
	w := newWorld(t, 1)
	s := w.formed(1)[0]
	s.put("cache", 1)
	s.snapshot()
	s.stop()
	err := filepath.Walk(s.stateDir(), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestDamagedStateStopsStartUp(t *testing.T) {
	for _, tc := range []struct{ file, content, want string }{
		{identityFile, "{", statefile.ErrDamaged.Error()},
		{identityFile, `{"format":1,"state":{}}`, statefile.ErrDamaged.Error()},
		{identityFile, `{"format":9,"state":{}}`, statefile.ErrNewer.Error()},
		{"log-*/" + boltFile, "", "is missing"},
		{"log-*/" + boltFile, strings.Repeat("junk", 8192), boltFile},
	} {
		cfg := Config{Dir: t.TempDir(), Port: 1}
		n, err := Open(cfg)
		if err != nil || n.Close() != nil {
			t.Fatal(err)
		}
		paths, _ := filepath.Glob(filepath.Join(StateDir(cfg.Dir, "", 1), tc.file))
		if err := os.WriteFile(paths[0], []byte(tc.content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(cfg); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", tc.file, err, tc.want)
		}
	}
}
