package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

// janitorScript remembers the last line of its input, a list of process
// groups. The input ends when this program does, however that happens.
const janitorScript = `
while read -r line; do groups=$line; done
for g in $groups; do kill -s KILL -- "-$g"; done
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
`

// janitor is a shell that cleans up when this program is killed before it can.
type janitor struct {
	cmd *exec.Cmd

	mu     sync.Mutex
	input  io.WriteCloser
	groups map[int]struct{}
}

func startJanitor(dir string) (*janitor, error) {
	cmd := exec.Command("/bin/sh", "-c", janitorScript, "picket-lab-janitor", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting the lab's janitor: %w", err)
	}
	return &janitor{cmd: cmd, input: input, groups: map[int]struct{}{}}, nil
}

// TempDir makes a directory that goes with remove, or with this program if it
// dies first.
func TempDir(prefix string) (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp("", prefix); err != nil {
		return "", nil, err
	}
	j, err := startJanitor(dir)
	if err != nil {
		return "", nil, errors.Join(err, os.Remove(dir))
	}
	return dir, j.dismiss, nil
}

// watch puts a process group on the janitor's list until forget is called.
func (j *janitor) watch(pgid int) (forget func()) {
	j.update(func() { j.groups[pgid] = struct{}{} })
	return func() { j.update(func() { delete(j.groups, pgid) }) }
}

func (j *janitor) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	var line strings.Builder
	for pgid := range j.groups {
		fmt.Fprint(&line, pgid, " ")
	}
	// If the janitor is gone, Close still cleans up.
	_, _ = fmt.Fprintln(j.input, line.String())
}

func (j *janitor) dismiss() {
	_ = j.input.Close()
	_ = j.cmd.Wait()
}
