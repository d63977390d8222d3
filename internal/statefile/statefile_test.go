package statefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type sample struct {
	Name string `json:"name"`
}

func TestWriteReplacesAndRemoveDeletes(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "state.json")
	if err := os.WriteFile(path+".tmp", []byte("left by a crash"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"first", "second"} {
		if err := Write(path, 1, sample{name}); err != nil {
			t.Fatal(err)
		}
		if got, err := Read[sample](path, 2); err != nil || got.Name != name {
			t.Fatalf("read %v, %v; want %s", got, err, name)
		}
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Fatalf("stat: %v, %v; want mode 0600", info, err)
		}
	}
	if err := Remove(path); err != nil {
		t.Fatal(err)
	}
	if _, err := Read[sample](path, 1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after Remove: %v", err)
	}
	if left, _ := os.ReadDir(dir); len(left) != 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestReadNamesTheFault(t *testing.T) {
	for content, want := range map[string]error{
		``:                                ErrDamaged,
		`{"format":1,"state":{"na`:        ErrDamaged,
		`{"name":"x"}`:                    ErrDamaged,
		`{"format":1,"state":null}`:       ErrDamaged,
		`{"format":1,"state":{"name":7}}`: ErrDamaged,
		`{"format":2,"state":[]}`:         ErrNewer,
	} {
		path := filepath.Join(t.TempDir(), "state.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read[sample](path, 1); !errors.Is(err, want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%q: got %v, want %v with the path", content, err, want)
		}
	}
}
