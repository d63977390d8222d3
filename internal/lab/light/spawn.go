package light

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"

	"github.com/picket-ha/picket/internal/group"
)

const (
	groupsEnv = "PICKET_LIGHT_GROUPS"
	// perProcess keeps a process under 10,000 descriptors with three sentinels.
	perProcess = 400
)

// Main does nothing, unless this process was started by [Spawn]. Then it serves
// groups until its input closes, and exits.
func Main() {
	count, err := strconv.Atoi(os.Getenv(groupsEnv))
	if err != nil {
		return
	}
	var groups [][]group.Addr
	for range count {
		g, err := Start()
		if err != nil {
			fmt.Fprintln(os.Stderr, "light nodes:", err)
			os.Exit(1)
		}
		groups = append(groups, g.Addrs())
	}
	if json.NewEncoder(os.Stdout).Encode(groups) == nil {
		_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the parent is done
	}
	os.Exit(0)
}

// Fleet is many groups in other processes, which end with this one.
type Fleet struct {
	// Groups has what [Group.Addrs] returns, for each.
	Groups [][]group.Addr

	stops []func()
}

// Spawn starts count groups in copies of this program, which must call [Main]
// first of all.
func Spawn(count int) (*Fleet, error) {
	f := new(Fleet)
	for ; count > 0; count -= perProcess {
		if err := f.spawn(min(count, perProcess)); err != nil {
			f.Close()
			return nil, fmt.Errorf("starting light nodes: %w", err)
		}
	}
	return f, nil
}

func (f *Fleet) spawn(count int) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	// With one thread each, they leave the machine to what is being measured.
	cmd.Env = append(os.Environ(), groupsEnv+"="+strconv.Itoa(count), "GOMAXPROCS=1")
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	f.stops = append(f.stops, func() {
		in.Close()
		_ = cmd.Wait() // it has printed what went wrong
	})
	var groups [][]group.Addr
	err = json.NewDecoder(out).Decode(&groups)
	f.Groups = append(f.Groups, groups...)
	return err
}

// Close ends the processes, and waits for them.
func (f *Fleet) Close() {
	for _, stop := range f.stops {
		stop()
	}
}
