package integration

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

// command returns picket with the given arguments, in a directory of its own
// that is also its TMPDIR.
func command(t *testing.T, args ...string) *exec.Cmd {
	binary := labtest.Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*lab.WaitLimit)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "TMPDIR="+cmd.Dir)
	return cmd
}

func wantText(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("the output does not match %q:\n%s", pattern, output)
		}
	}
}

func TestBadConfigLineGivesFileLineAndCause(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ program, line, cause string }{
		{"server", "prot 6379", "unknown"},
		{"server", "port many", "port.*integer"},
		{"server", `requirepass "open`, "quote"},
		{"sentinel", "sentinel monitor m 127.0.0.1 1 0", "quorum"},
		{"sentinel", "sentinel down-after-milliseconds nobody 1000", "master name"},
	} {
		cmd := command(t, c.program, "bad.conf")
		must(t, os.WriteFile(filepath.Join(cmd.Dir, "bad.conf"), []byte("# a comment\nbind 127.0.0.1\n"+c.line+"\n"), 0o600))
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 1 {
			t.Errorf("%s with %q: %v, want exit status 1", c.program, c.line, err)
		}
		wantText(t, string(out), `(?i)bad\.conf:3: .*`+c.cause)
	}
}

func TestLinkNames(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	link := func(name string) string {
		path := filepath.Join(dir, name)
		must(t, os.Symlink(labtest.Binary(t), path))
		return path
	}
	redisServer, valkeyServer := link("redis-server"), link("valkey-server")
	r := start(t, lab.Spec{
		Servers: []lab.Node{{Command: lab.Command{redisServer}}, {Command: lab.Command{valkeyServer}}},
		Sentinels: []lab.Node{
			{Command: lab.Command{link("redis-sentinel")}},
			{Command: lab.Command{link("valkey-sentinel")}},
			{Command: lab.Command{"sh", "-c", `exec "$0" "$1" --sentinel`, redisServer}},
		},
	})
	r.Servers[0].Kill()
	r.wantMaster(r.Servers[1])
}

var demoStory = []string{`(?s)ms +\+sdown .*ms +\+odown .*ms +\+switch-master `, `write gap +[0-9.]+ ms`, `lost writes +0 of [1-9]`}

func TestDemoOnce(t *testing.T) {
	t.Parallel()
	cmd := command(t, "demo", "--once")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantText(t, string(out), demoStory...)
	must(t, leftovers(cmd.Dir, string(out)))
}

func TestDemoOfACluster(t *testing.T) {
	t.Parallel()
	cmd := command(t, "demo", "--shards", "2", "--once")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantText(t, string(out), append(demoStory, `shard-3 .* 546\d slots`)...)
	must(t, leftovers(cmd.Dir, string(out)))
}

// demoUntil starts the demo as a shell's foreground job, and reads its output
// up to a line that has the cue.
func demoUntil(t *testing.T, cue string) (cmd *exec.Cmd, output string, rest io.Reader) {
	cmd = command(t, "demo")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	reader := bufio.NewReader(pipe)
	for !strings.Contains(output, cue) {
		line, err := reader.ReadString('\n')
		if output += line; err != nil {
			t.Fatalf("the demo ended early (%v):\n%s", cmd.Wait(), output)
		}
	}
	return cmd, output, reader
}

func TestDemoStaysUpUntilCtrlC(t *testing.T) {
	t.Parallel()
	cmd, output, rest := demoUntil(t, "Ctrl-C")
	wantText(t, output, append(demoStory, `redis-cli -p \d+ sentinel get-master-addr-by-name mymaster`)...)
	_, page := get(t, regexp.MustCompile(`http://\S+`).FindString(output))
	wantText(t, page, "<title>picket")
	if leftovers(cmd.Dir, output) == nil {
		t.Error("the group is not up")
	}
	must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
	tail, _ := io.ReadAll(rest)
	if err := cmd.Wait(); err != nil {
		t.Errorf("%v\n%s", err, tail)
	}
	must(t, leftovers(cmd.Dir, output))
}

func TestDemoInterruptedLeavesNothing(t *testing.T) {
	t.Parallel()
	cmd, output, rest := demoUntil(t, "Writing")
	must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
	_, _ = io.Copy(io.Discard, rest)
	_ = cmd.Wait() // its status depends on how far it got
	must(t, leftovers(cmd.Dir, output))
}

// leftovers reports the files in dir, and the processes in the demo's output
// that still exist.
func leftovers(dir, output string) error {
	const processes = 6
	pids := regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(output, -1)
	if len(pids) < processes {
		return fmt.Errorf("the demo named only %d processes", len(pids))
	}
	files, err := os.ReadDir(dir)
	for _, file := range files {
		err = errors.Join(err, fmt.Errorf("%s is left", file.Name()))
	}
	for _, match := range pids {
		if pid, _ := strconv.Atoi(match[1]); syscall.Kill(pid, 0) == nil {
			err = errors.Join(err, fmt.Errorf("process %d is left", pid))
		}
	}
	return err
}
