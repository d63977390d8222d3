package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// State is what a process is doing.
type State string

// The states.
const (
	Running State = "running"
	Frozen  State = "frozen"
	// Stopping is a process that was signalled to end, and has not yet.
	Stopping State = "stopping"
	// Stopped is a process that was never started, or that the lab ended.
	Stopped State = "stopped"
	// Exited is a process that ended by itself.
	Exited State = "exited"
)

// ErrExited marks the error about a process that ended by itself. No wait
// goes on after it.
var ErrExited = errors.New("exited by itself")

// Process is one server or sentinel. It keeps its address, directory and log
// across restarts.
type Process struct {
	Seat
	Name string
	Addr group.Addr

	lab    *Lab
	node   Node
	config []string // what Wipe restores

	mu  sync.Mutex
	run *run // the latest; nil before the first start
}

// run is one life of a process.
type run struct {
	pid   int
	state State // guarded by Process.mu
	done  chan struct{}
	err   error // how it ended; set before done is closed
}

func (r *run) ended() bool { return r == nil || r.state == Stopped || r.state == Exited }

// String returns the name and the address.
func (p *Process) String() string { return p.Name + " " + p.Addr.String() }

// Dir returns the process's working directory, which holds its config file.
func (p *Process) Dir() string { return filepath.Join(p.lab.dir, p.Name) }

// ConfigFile returns the path of the config file.
func (p *Process) ConfigFile() string { return filepath.Join(p.Dir(), p.Name+".conf") }

func (p *Process) logFile() string { return p.Dir() + ".log" }

// Log returns all that the process has printed, in all its lives.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logFile()) // there is none before the first start
	return string(text)
}

// State returns what the process is doing.
func (p *Process) State() State {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run == nil {
		return Stopped
	}
	return p.run.state
}

// PID returns the id of the process, or 0 if it has ended.
func (p *Process) PID() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run.ended() {
		return 0
	}
	return p.run.pid
}

// Err returns an [ErrExited] if the process has ended by itself.
func (p *Process) Err() error {
	const lines = 10
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run == nil || p.run.state != Exited {
		return nil
	}
	how := "exit status 0"
	if p.run.err != nil {
		how = p.run.err.Error()
	}
	return fmt.Errorf("%s %w (%s):\n%s", p, ErrExited, how, tail(p.Log(), lines))
}

// Start runs the process with whatever its directory holds, and waits until it
// answers.
func (p *Process) Start(ctx context.Context) error {
	if err := p.Spawn(); err != nil {
		return err
	}
	return p.WaitUp(ctx)
}

// Spawn is [Process.Start] without the wait.
func (p *Process) Spawn() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.run.ended() {
		return fmt.Errorf("%s is already %s", p, p.run.state)
	}
	if err := p.forgetLag(); err != nil {
		return err
	}
	log, err := os.OpenFile(p.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.node.Command[0], slices.Concat(p.node.Command[1:], []string{p.ConfigFile()})...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttr()

	r := &run{state: Running, done: make(chan struct{})}
	started := make(chan error)
	go p.parent(cmd, r, started)
	if err := <-started; err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	p.run = r
	return nil
}

// parent starts cmd and waits for it. It keeps its thread, because Linux ties
// the parent-death signal to the thread, and never gives it back, because the
// network may have moved it.
func (p *Process) parent(cmd *exec.Cmd, r *run, started chan<- error) {
	runtime.LockOSThread()
	if err := p.lab.spec.Network.Start(p.Seat, cmd); err != nil {
		started <- err
		return
	}
	r.pid = cmd.Process.Pid
	forget := p.lab.janitor.watch(r.pid)
	started <- nil

	err := cmd.Wait()
	forget()
	p.mu.Lock()
	defer p.mu.Unlock()
	r.err = err
	if r.state == Stopping {
		r.state = Stopped
	} else {
		r.state = Exited
	}
	close(r.done)
}

// signal sends signals to the process and to whatever it has forked. It
// returns the life that they hit, or nil if there is none.
func (p *Process) signal(next State, signals ...syscall.Signal) *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run.ended() {
		return nil
	}
	if p.run.state != Stopping {
		p.run.state = next
	}
	for _, sig := range signals {
		_ = syscall.Kill(-p.run.pid, sig) // fails only if it has just ended
	}
	return p.run
}

// Kill is kill -9. It returns when the process is gone.
func (p *Process) Kill() { Kill(p) }

// Kill sends kill -9 to all of procs at once, and returns when they are gone.
func Kill(procs ...*Process) {
	for _, r := range stop(procs, syscall.SIGKILL) {
		<-r.done
	}
}

// Terminate is [Terminate] for one process.
func (p *Process) Terminate(ctx context.Context) error { return Terminate(ctx, p) }

// Terminate sends SIGTERM to all of procs at once, and waits until they are
// gone. It fails unless each exits with status 0 within [WaitLimit].
func Terminate(ctx context.Context, procs ...*Process) error {
	ctx, cancel := context.WithTimeout(ctx, WaitLimit)
	defer cancel()
	var errs []error
	for p, r := range stop(procs, syscall.SIGTERM, syscall.SIGCONT) {
		select {
		case <-r.done:
			if r.err != nil {
				errs = append(errs, fmt.Errorf("%s after SIGTERM: %w", p, r.err))
			}
		case <-ctx.Done():
			p.Kill()
			errs = append(errs, fmt.Errorf("%s did not exit on SIGTERM: %w", p, ctx.Err()))
		}
	}
	return errors.Join(errs...)
}

func stop(procs []*Process, signals ...syscall.Signal) map[*Process]*run {
	runs := map[*Process]*run{}
	for _, p := range procs {
		if r := p.signal(Stopping, signals...); r != nil {
			runs[p] = r
		}
	}
	return runs
}

// Freeze stops the process with SIGSTOP. Its sockets stay open, as those of a
// host that hangs do.
func (p *Process) Freeze() {
	// A signal is delivered a moment after it is sent, and a thread that was
	// running could still answer a request made right after Freeze.
	const delivery = 2 * time.Millisecond
	if p.signal(Frozen, syscall.SIGSTOP) != nil {
		time.Sleep(delivery)
	}
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { p.signal(Running, syscall.SIGCONT) }

// Restart kills the process if it runs, and starts it with its directory.
func (p *Process) Restart(ctx context.Context) error {
	p.Kill()
	return p.Start(ctx)
}

// RestartWiped kills the process if it runs, and starts it as on a new disk.
func (p *Process) RestartWiped(ctx context.Context) error {
	p.Kill()
	if err := p.Wipe(); err != nil {
		return err
	}
	return p.Start(ctx)
}

// Wipe empties the directory of a process that is not running, and gives it
// its first config file back.
func (p *Process) Wipe() error {
	if err := os.RemoveAll(p.Dir()); err != nil {
		return err
	}
	if err := os.Mkdir(p.Dir(), 0o700); err != nil {
		return err
	}
	return p.AppendConfig(p.config...)
}

// AppendConfig adds lines to the config file, for the next start.
func (p *Process) AppendConfig(lines ...string) error {
	file, err := os.OpenFile(p.ConfigFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Join(lines, "\n") + "\n")
	return errors.Join(err, file.Close())
}
