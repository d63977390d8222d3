package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/load"
	"github.com/picket-ha/picket/internal/tlsconf"
	"github.com/picket-ha/picket/internal/tlsconf/tlstest"
)

// setup says how the servers of some cases are run. The zero value is one
// server with default settings on one core, and the load on another.
type setup struct {
	config []string
	tls    bool
	// twoCores gives the server two cores, and two I/O threads. Unless the machine
	// has a third, the load shares them.
	twoCores bool
	// replicated adds two replicas and the system's own sentinels, and pins nothing.
	replicated bool
	// cluster makes the server a cluster's only node, under picket's sentinels if it is picket's.
	cluster bool
}

// contender is the running servers of one system.
type contender struct {
	system
	group  *lab.Lab
	master *lab.Process
	server load.Server // the master, as the load reaches it
	spin   bool        // the load has a core to itself
}

// field is a contender for each system, picket's first.
type field []*contender

func (f field) close() {
	for _, c := range f {
		c.group.Close()
	}
}

// pinned starts a lab's processes on some cores.
type pinned struct {
	lab.Loopback
	cores []int
}

func (p pinned) Start(_ lab.Seat, cmd *exec.Cmd) error {
	if err := pinThread(0, p.cores); err != nil {
		return err
	}
	return cmd.Start()
}

// place divides the cores, and reports whether the load has its own.
func (b *bench) place(s setup) (servers, generator []int, apart bool) {
	n := 1
	if s.twoCores {
		n = 2
	}
	if s.replicated || len(b.cores) <= n {
		return b.cores, b.cores, false
	}
	return b.cores[:n], b.cores[len(b.cores)-1:], true
}

// start runs empty servers of every system. The field must be closed.
func (b *bench) start(ctx context.Context, s setup) (f field, err error) {
	defer func() {
		if err != nil {
			f.close()
		}
	}()
	servers, generator, apart := b.place(s)
	config := append([]string{"enable-debug-command local", "maxclients 6000", "tcp-backlog 4096"}, s.config...)
	if s.twoCores {
		config = append(config, "io-threads 2")
	}
	for _, system := range b.systems {
		spec := lab.Spec{Servers: lab.Nodes(1, system.Server)}
		switch {
		case s.replicated:
			spec = system.Spec()
		case s.cluster && system.stock:
			spec = system.StockClusterSpec(1, 0, 0)
		case s.cluster:
			spec = system.ClusterSpec(1, 0, 0)
		}
		spec.Network, spec.Servers = pinned{cores: servers}, lab.Nodes(len(spec.Servers), system.Server, config...)
		group, err := lab.New(spec)
		if err != nil {
			return f, err
		}
		c := &contender{system: system, group: group, master: group.Servers[0], spin: apart}
		f, c.server.Addr = append(f, c), c.master.Addr.String()
		if s.tls {
			err = c.secure()
		}
		if err == nil {
			err = group.Boot(ctx)
		}
		if err != nil {
			return f, fmt.Errorf("%w\n%s", err, group.Logs())
		}
	}
	return f, pinSelf(generator)
}

// secure gives the master a TLS port, and has the load use it.
func (c *contender) secure() error {
	addr := c.master.Addr
	port, err := c.group.SparePort()
	if err != nil {
		return err
	}
	addr.Port = port
	files := &certificates{dir: c.group.Dir()}
	id := tlstest.NewAuthority(files, "bench CA").Issue("bench")
	c.server.Addr = addr.String()
	c.server.TLS, err = tlsconf.Open(id.Options(), zerolog.Nop())
	return errors.Join(files.err, err, c.master.AppendConfig(append(id.Lines(), "tls-port "+strconv.Itoa(port))...))
}

// certificates stands in for a test while certificates are made.
type certificates struct {
	dir string
	err error
}

func (*certificates) Helper()             {}
func (c *certificates) Fatal(args ...any) { c.err = errors.New(fmt.Sprint(args...)) }

func (c *certificates) TempDir() string {
	dir, err := os.MkdirTemp(c.dir, "tls")
	if err != nil {
		c.err = err
		return c.dir
	}
	return dir
}

// fill loads the same data into every contender.
func (f field) fill(ctx context.Context, data ...load.Workload) error {
	for _, c := range f {
		for _, w := range data {
			if err := load.Fill(ctx, c.server, w); err != nil {
				return fmt.Errorf("filling %s: %w", c.Name, err)
			}
		}
		if err := c.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// settle waits for the replicas to catch up, so that asynchronous ones do not
// work during another system's turn.
func (c *contender) settle(ctx context.Context) error {
	if len(c.group.Servers) == 1 {
		return nil
	}
	_, err := c.group.WaitConverged(ctx)
	return err
}

// setVersion returns the version of a picket master's in-sync set, and 0 for others.
func (c *contender) setVersion(ctx context.Context) (uint64, error) {
	info, err := c.master.Info(ctx)
	if err != nil || info.Picket == nil {
		return 0, err
	}
	return info.Picket.Set.Version, nil
}

// cpuSeconds returns the processor time that the master has used, on all its threads.
func (c *contender) cpuSeconds(ctx context.Context) (float64, error) {
	fields, err := c.master.Fields(ctx)
	if err != nil {
		return 0, err
	}
	user, errUser := strconv.ParseFloat(fields["used_cpu_user"], 64)
	system, errSystem := strconv.ParseFloat(fields["used_cpu_sys"], 64)
	return user + system, errors.Join(errUser, errSystem)
}
