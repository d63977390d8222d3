package notify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// The limits on scripts. All but the last are Sentinel's.
const (
	maxJobs    = 256 // past it, the oldest that is not running is dropped
	maxRunning = 16
	maxTries   = 10
	stopGrace  = 2 * time.Second
)

// Scripts are a group's programs. An empty path is none. They are started
// directly, never through a shell.
type Scripts struct {
	// Notification gets the name and the payload of each warning.
	Notification string `json:"notification,omitempty"`
	// ClientReconfig gets "NAME leader|observer start FROM-IP FROM-PORT TO-IP
	// TO-PORT" at each +switch-master.
	ClientReconfig string `json:"clientReconfig,omitempty"`
}

// Timing paces scripts. One that exits with 1, or dies of a signal, is tried
// again after RetryDelay, which doubles each time.
type Timing struct {
	MaxRuntime time.Duration
	RetryDelay time.Duration
}

// Job is a run of a script that has yet to end for good.
type Job struct {
	Argv    []string
	Running bool
	PID     int // zero unless it is running
	// Start is when it started or, if it is not running, when it is due.
	Start time.Time
	Tries int
}

// Jobs returns the scripts that run or wait, oldest first.
func (n *Notifier) Jobs() []Job {
	r := n.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	jobs := make([]Job, len(r.jobs))
	for i, j := range r.jobs {
		jobs[i] = *j
	}
	return jobs
}

// Timing returns the pace of scripts.
func (n *Notifier) Timing() Timing { return *n.runner.timing.Load() }

// SetTiming paces the scripts that start from now on.
func (n *Notifier) SetTiming(t Timing) { n.runner.timing.Store(&t) }

type runner struct {
	dir     string
	emit    func(...Event) // never called with mu held
	dropped *atomic.Int64
	timing  atomic.Pointer[Timing]
	changed signal

	mu      sync.Mutex
	jobs    []*Job
	running int
}

func newRunner(dir string, emit func(...Event), dropped *atomic.Int64) *runner {
	r := &runner{dir: dir, emit: emit, dropped: dropped, changed: newSignal()}
	r.timing.Store(&Timing{MaxRuntime: time.Minute, RetryDelay: 30 * time.Second})
	return r
}

func (r *runner) schedule(argv []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.jobs) >= maxJobs {
		i := slices.IndexFunc(r.jobs, func(j *Job) bool { return !j.Running })
		r.jobs = slices.Delete(r.jobs, i, i+1)
		r.dropped.Add(1)
	}
	r.jobs = append(r.jobs, &Job{Argv: argv})
	r.changed.raise()
}

func (r *runner) run(ctx context.Context) {
	var wg sync.WaitGroup
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	for ctx.Err() == nil {
		due, next := r.claim(time.Now())
		for _, j := range due {
			// Starting them here keeps them in the order of their events.
			wait := r.start(alive, j)
			wg.Go(func() { r.finish(j, wait()) })
		}
		select {
		case <-ctx.Done():
		case <-r.changed:
		case <-next:
		}
	}
	defer time.AfterFunc(stopGrace, kill).Stop()
	wg.Wait()
}

// claim marks as running the jobs that may start. next fires when the first
// retry is due, and is nil if none waits.
func (r *runner) claim(now time.Time) (due []*Job, next <-chan time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var soonest time.Time
	for _, j := range r.jobs {
		switch {
		case j.Running:
		case j.Start.After(now):
			if soonest.IsZero() || j.Start.Before(soonest) {
				soonest = j.Start
			}
		case r.running < maxRunning:
			j.Running, j.Start = true, now
			j.Tries++
			r.running++
			due = append(due, j)
		}
	}
	if !soonest.IsZero() {
		next = time.After(soonest.Sub(now))
	}
	return due, next
}

// outcome is how a script ended: by a signal, or else with an exit status.
type outcome struct {
	signal, status int
	err            error // why it could not be run
}

// start runs the job in a process group of its own, so that the time limit
// also ends what it has started.
func (r *runner) start(ctx context.Context, j *Job) (wait func() outcome) {
	ctx, cancel := context.WithTimeout(ctx, r.timing.Load().MaxRuntime)
	cmd := exec.CommandContext(ctx, j.Argv[0], j.Argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.dir, os.Stderr, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			r.emit(Event{Type: ScriptTimeout, Payload: fmt.Sprintf("%s %d", j.Argv[0], cmd.Process.Pid)})
		}
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	err := cmd.Start()
	if err == nil {
		r.mu.Lock()
		j.PID = cmd.Process.Pid
		r.mu.Unlock()
	}
	return func() outcome {
		defer cancel()
		if err == nil {
			err = cmd.Wait()
		}
		if cmd.ProcessState == nil {
			const couldNotRun = 2 // as in Sentinel, and not tried again
			return outcome{status: couldNotRun, err: err}
		}
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return outcome{signal: int(status.Signal())}
		}
		return outcome{status: cmd.ProcessState.ExitCode()}
	}
}

func (r *runner) finish(j *Job, o outcome) {
	r.mu.Lock()
	r.running--
	retry := (o.signal != 0 || o.status == 1) && j.Tries < maxTries
	if retry {
		j.Running, j.PID, j.Start = false, 0, time.Now().Add(r.timing.Load().RetryDelay<<(j.Tries-1))
	} else {
		r.jobs = slices.DeleteFunc(r.jobs, func(other *Job) bool { return other == j })
	}
	r.mu.Unlock()
	r.changed.raise()
	if !retry && o != (outcome{}) {
		e := Event{Type: ScriptError, Payload: fmt.Sprintf("%s %d %d", j.Argv[0], o.signal, o.status)}
		if o.err != nil {
			e.Reason = o.err.Error()
		}
		r.emit(e)
	}
}
