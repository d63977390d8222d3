// Package labtest puts the lab in the hands of tests: it builds picket, finds
// stock Redis and Valkey, and ties a lab's life to a test's.
package labtest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/lab"
)

// buildDir holds the picket binary. Main sets it.
var buildDir string

// Main runs a package's tests, and then removes the picket binary. A package
// that calls [Binary] or [Picket] needs:
//
//	func TestMain(m *testing.M) { labtest.Main(m) }
func Main(m *testing.M) {
	dir, remove, err := lab.TempDir("picket-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer remove()
	buildDir = dir
	// A program built with -race otherwise lingers for a second as it exits.
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if buildDir == "" {
		return "", errors.New("this package's TestMain must call labtest.Main")
	}
	binary := filepath.Join(buildDir, "picket")
	args := []string{"build", "-buildvcs=false", "-pgo=off", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "github.com/picket-ha/picket/cmd/picket")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building picket: %w\n%s", err, out)
	}
	return binary, nil
})

// Binary returns the path of picket, built once from this source tree, with
// the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// Picket returns the system that runs [Binary].
func Picket(t testing.TB) lab.System {
	t.Helper()
	return lab.Picket(Binary(t))
}

// Redis returns stock Redis, or else calls [Skip].
func Redis(t testing.TB) lab.System {
	t.Helper()
	return peer(t, lab.Redis)
}

// Valkey returns stock Valkey, or else calls [Skip].
func Valkey(t testing.TB) lab.System {
	t.Helper()
	return peer(t, lab.Valkey)
}

func peer(t testing.TB, find func() (lab.System, error)) lab.System {
	t.Helper()
	system, err := find()
	if err != nil {
		Skip(t, err)
	}
	return system
}

// Skip skips a test for want of something on this machine. With
// PICKET_REQUIRE_PEERS=1 it fails the test instead.
//
// go test shows nothing of a package that passes, so the reason is also added
// to the file that PICKET_SKIP_LOG names, which "make test" prints.
func Skip(t testing.TB, reason error) {
	t.Helper()
	if os.Getenv("PICKET_REQUIRE_PEERS") == "1" {
		t.Fatalf("PICKET_REQUIRE_PEERS=1 forbids skipping: %v", reason)
	}
	if path := os.Getenv("PICKET_SKIP_LOG"); path != "" {
		log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		defer log.Close()
		fmt.Fprintln(log, reason)
	}
	t.Skipf("SKIPPED: %v", reason)
}

// Start runs a lab until the test ends, and waits until it has converged.
func Start(t testing.TB, spec lab.Spec) *lab.Lab {
	t.Helper()
	l := New(t, spec)
	if err := l.Boot(t.Context()); err != nil {
		t.Fatal(err)
	}
	return l
}

// Server runs one server, with extra config lines, until the test ends.
func Server(t testing.TB, system lab.System, config ...string) *lab.Process {
	t.Helper()
	return Start(t, lab.Spec{Servers: lab.Nodes(1, system.Server, config...)}).Servers[0]
}

// New is like [Start], but leaves starting the processes to the test.
//
// A race report or a panic in a process's log fails the test. A test that
// fails shows the events and the ends of the logs; with -artifacts, the whole
// logs are kept.
func New(t testing.TB, spec lab.Spec) *lab.Lab {
	t.Helper()
	l, err := lab.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		checkLogs(t, l)
		if t.Failed() {
			report(t, l)
		}
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return l
}

func checkLogs(t testing.TB, l *lab.Lab) {
	const excerpt = 8 << 10
	for _, p := range l.Processes() {
		log := "\n" + p.Log()
		for _, mark := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
			if i := strings.Index(log, mark); i >= 0 {
				t.Errorf("in the log of %s:\n%s", p, log[i:min(len(log), i+excerpt)])
			}
		}
	}
}

func report(t testing.TB, l *lab.Lab) {
	const shown = 120
	events := l.Events.Since(time.Time{})
	var b strings.Builder
	for _, e := range events[max(0, len(events)-shown):] {
		fmt.Fprintln(&b, e)
	}
	t.Logf("--- events\n%s%s", b.String(), l.Logs())
	if err := l.SaveLogs(filepath.Join(t.ArtifactDir(), filepath.Base(l.Dir()))); err != nil {
		t.Error(err)
	}
}
