// Package lab runs a group of data servers and sentinels as real processes, so
// that the demo, the chaos tool, the benchmarks and the tests can break it and
// watch it recover.
//
// A [Spec] says which programs to run: picket, Redis, Valkey or a mix. [Start]
// gives each a stock config file in a temporary directory and a port of its
// own. The lab signals only processes that it started. They and the directory
// go with [Lab.Close], or with this program if it dies first.
//
// Everything here is safe for concurrent use unless it says otherwise.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9/logging"

	"github.com/picket-ha/picket/internal/group"
)

// Lab is a running group. Host i is Servers[i] and Sentinels[i].
type Lab struct {
	Servers   []*Process
	Sentinels []*Process
	// Events has what the sentinels have published.
	Events *Recorder

	spec    Spec
	dir     string
	ports   []io.Closer
	janitor *janitor
	close   func() error
}

// quietClients stops go-redis from printing each failure that the lab causes.
var quietClients = sync.OnceFunc(logging.Disable)

// Start runs the group that spec describes, and waits until it has converged.
// If that fails, the error has the ends of the logs and nothing is left running.
func Start(ctx context.Context, spec Spec) (*Lab, error) {
	l, err := New(spec)
	if err != nil {
		return nil, err
	}
	if err := l.Boot(ctx); err != nil {
		if ctx.Err() == nil {
			err = fmt.Errorf("%w\n%s", err, l.Logs())
		}
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// New reserves ports and writes config files, but starts no node. The caller
// must Close the lab.
func New(spec Spec) (*Lab, error) {
	spec = spec.withDefaults()
	if err := spec.validate(); err != nil {
		return nil, err
	}
	quietClients()
	dir, err := os.MkdirTemp("", "picket-lab-")
	if err != nil {
		return nil, err
	}
	l := &Lab{spec: spec, dir: dir, Events: newRecorder()}
	l.close = sync.OnceValue(l.teardown)
	if err := l.prepare(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lab) prepare() (err error) {
	if l.janitor, err = startJanitor(l.dir); err != nil {
		return err
	}
	if l.Servers, err = l.newProcesses("server", l.spec.Servers); err != nil {
		return err
	}
	if l.Sentinels, err = l.newProcesses("sentinel", l.spec.Sentinels); err != nil {
		return err
	}
	for _, p := range l.Servers {
		p.config = l.serverConfig(p)
	}
	for _, p := range l.Sentinels {
		p.config = l.sentinelConfig(p)
		l.Events.follow(p)
	}
	for _, p := range l.Processes() {
		if err := p.Wipe(); err != nil {
			return err
		}
	}
	return nil
}

// SparePort reserves one more port until the lab is closed. It is not safe for
// concurrent use.
func (l *Lab) SparePort() (int, error) {
	port, lock, err := reservePort()
	if err == nil {
		l.ports = append(l.ports, lock)
	}
	return port, err
}

func (l *Lab) newProcesses(kind string, nodes []Node) ([]*Process, error) {
	var all []*Process
	for i, node := range nodes {
		port, err := l.SparePort()
		if err != nil {
			return nil, err
		}
		seat := Seat{Host: i, Sentinel: kind == "sentinel"}
		all = append(all, &Process{
			Seat: seat,
			Name: fmt.Sprintf("%s-%d", kind, i),
			Addr: group.Addr{Host: l.spec.Network.IP(seat), Port: port},
			lab:  l,
			node: node,
		})
	}
	return all, nil
}

// Boot starts every node of a lab from [New], and waits until the group has
// converged. Replicas attach before the sentinels start, for stock Sentinel
// looks for new ones only every 10 s.
func (l *Lab) Boot(ctx context.Context) error {
	if l.spec.Shards > 0 && len(l.Sentinels) == 0 {
		return l.bootStockCluster(ctx)
	} else if l.spec.Shards > 0 {
		return l.bootCluster(ctx)
	}
	for _, p := range l.Servers {
		if err := p.Start(ctx); err != nil {
			return err
		}
	}
	if !l.startsGuarded(ctx) {
		err := Wait(ctx, "the replicas to attach", func(ctx context.Context) error {
			_, err := l.replicating(ctx, l.Servers[0])
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, p := range l.Sentinels {
		if err := p.Start(ctx); err != nil {
			return err
		}
	}
	_, err := l.WaitConverged(ctx)
	return err
}

// startsGuarded reports whether a server will not replicate before a sentinel
// has told it its role.
func (l *Lab) startsGuarded(ctx context.Context) bool {
	return slices.ContainsFunc(l.Servers, func(p *Process) bool {
		info, err := p.Info(ctx)
		return err == nil && info.Picket != nil && info.Picket.Stance == group.StanceGuarded
	})
}

// Close kills every process and removes the lab's files. It may be repeated.
func (l *Lab) Close() error { return l.close() }

func (l *Lab) teardown() error {
	Kill(l.Processes()...)
	l.Events.stop()
	for _, port := range l.ports {
		_ = port.Close()
	}
	err := os.RemoveAll(l.dir)
	if l.janitor != nil {
		l.janitor.dismiss()
	}
	return err
}

// SaveLogs copies every process's whole log into dir, which it creates.
func (l *Lab) SaveLogs(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var errs []error
	for _, p := range l.Processes() {
		errs = append(errs, os.WriteFile(filepath.Join(dir, p.Name+".log"), []byte(p.Log()), 0o600))
	}
	return errors.Join(errs...)
}

// Spec returns what the lab was started from, with the defaults filled in.
func (l *Lab) Spec() Spec { return l.spec }

// Dir returns the directory that holds the nodes' directories and logs.
func (l *Lab) Dir() string { return l.dir }

// Processes returns the servers, then the sentinels.
func (l *Lab) Processes() []*Process { return slices.Concat(l.Servers, l.Sentinels) }

// At returns the process that listens on addr, or nil.
func (l *Lab) At(addr group.Addr) *Process {
	for _, p := range l.Processes() {
		if p.Addr == addr {
			return p
		}
	}
	return nil
}

// Live returns those of procs that are [Running].
func Live(procs []*Process) []*Process {
	return slices.DeleteFunc(slices.Clone(procs), func(p *Process) bool { return p.State() != Running })
}

// Except returns procs without the ones named.
func Except(procs []*Process, without ...*Process) []*Process {
	return slices.DeleteFunc(slices.Clone(procs), func(p *Process) bool { return slices.Contains(without, p) })
}

// Logs returns the end of every process's log, for showing after a failure.
func (l *Lab) Logs() string {
	const lines = 40
	var b strings.Builder
	for _, p := range l.Processes() {
		fmt.Fprintf(&b, "--- %s (%s): %s\n%s", p, p.State(), strings.Join(p.node.Command, " "), tail(p.Log(), lines))
	}
	return b.String()
}

func tail(text string, n int) string {
	lines := slices.Collect(strings.Lines(text))
	return strings.Join(lines[max(0, len(lines)-n):], "")
}
