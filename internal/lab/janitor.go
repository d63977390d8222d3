package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// janitorScript keeps a list of process groups, to which each line of its input
// adds one or from which it takes one. The input ends when this program does,
// however that happens.
const janitorScript = `
while read -r verb g; do
	case $verb in
	watch) eval "watched_$g=1"; groups="$groups $g" ;;
	forget) unset "watched_$g" ;;
	esac
done
for g in $groups; do eval "[ \"\$watched_$g\" ]" && kill -s KILL -- "-$g"; done
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
`

// janitor is a shell that cleans up when this program is killed before it can.
type janitor struct {
	cmd   *exec.Cmd
	input io.WriteCloser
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
	return &janitor{cmd: cmd, input: input}, nil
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
	j.tell("watch", pgid)
	return func() { j.tell("forget", pgid) }
}

// tell makes one short write, which no other can split.
func (j *janitor) tell(verb string, pgid int) {
	// If the janitor is gone, Close still cleans up.
	_, _ = fmt.Fprintln(j.input, verb, pgid)
}

func (j *janitor) dismiss() {
	_ = j.input.Close()
	_ = j.cmd.Wait()
}
