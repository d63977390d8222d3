package conf

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

// TestDetach runs itself as a program that has "daemonize yes".
func TestDetach(t *testing.T) {
	const dirEnv = "DETACH_TEST_DIR"
	if dir := os.Getenv(dirEnv); dir != "" {
		c := Common{Daemonize: true, Dir: dir, PIDFile: "pid"}
		if detached, err := c.Detach(); err != nil {
			t.Fatal(err)
		} else if !detached {
			c.WritePIDFile(zerolog.Nop())
		}
		return
	}
	dir := t.TempDir()
	first := exec.Command(os.Args[0], "-test.run=^TestDetach$")
	first.Env = append(os.Environ(), dirEnv+"="+dir)
	if out, err := first.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		text, _ := os.ReadFile(dir + "/pid")
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			if pid == first.Process.Pid {
				t.Error("the first process carried on")
			}
			return
		}
	}
	t.Fatal("no second process wrote the pidfile")
}

func TestPIDFileIsRemoved(t *testing.T) {
	c := Common{Dir: t.TempDir(), PIDFile: "pid"}
	remove := c.WritePIDFile(zerolog.Nop())
	if text, _ := os.ReadFile(c.Path("pid")); string(text) != fmt.Sprintln(os.Getpid()) {
		t.Errorf("the file holds %q", text)
	}
	remove()
	if _, err := os.Stat(c.Path("pid")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after removal: %v", err)
	}
}
