// Package load drives a server with commands, checks every reply, and measures.
//
// It is lean enough to saturate a server from one core. One goroutine serves all
// the connections. Each builds its batch of requests, and the replies it expects,
// once; after that it only changes digits. Each value starts with its key's
// number, so a value of the wrong key is noticed.
package load

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/tlsconf"
	"github.com/picket-ha/picket/server/loop"
	"github.com/picket-ha/picket/server/secure"
)

const (
	// patience is how long to wait for a server that has stopped answering.
	patience = 30 * time.Second
	// longestWait is how soon the end of a context is noticed.
	longestWait = 50 * time.Millisecond
)

// Server says how to reach a server.
type Server struct {
	Addr string
	TLS  *tlsconf.Store // nil for plain TCP
}

// Result is what a run achieved.
type Result struct {
	Ops     int
	Elapsed time.Duration
	// These are of the time from sending a batch to its last reply.
	P50, P99, P999, Max time.Duration
	// Busy is the share of the time in which the generator had work. It is known
	// only with [Driver.Spin].
	Busy float64
}

// Rate returns the operations a second.
func (r Result) Rate() float64 { return float64(r.Ops) / r.Elapsed.Seconds() }

// Driver is the open connections of a workload. It has one owner.
type Driver struct {
	// Spin keeps the driver from sleeping, for when it has a core to itself. The
	// server is then not charged for waking it, as it is not for a remote client.
	Spin bool

	workload Workload
	pass     *script
	passes   int // in a batch
	loop     *loop.Loop
	conns    []*connection
	source   *rand.PCG
	inOrder  bool // goes once through the keys and members, instead of drawing them
	passed   int
	born     time.Time

	until       time.Duration
	inFlight    int  // batches
	undelivered int  // batches that subscribers have yet to get
	worked      bool // in this turn
	times       []time.Duration
	err         error
}

// Dial connects to a server. The driver must be closed.
func Dial(ctx context.Context, server Server, w Workload) (*Driver, error) {
	w, err := w.checked()
	if err != nil {
		return nil, err
	}
	d := &Driver{workload: w, passes: (w.Pipeline-1)/len(w.Steps) + 1, source: rand.NewPCG(rand.Uint64(), 0), born: time.Now()}
	if d.pass, err = w.compile(); err != nil {
		return nil, err
	}
	if d.loop, err = loop.New(); err != nil {
		return nil, err
	}
	if err := d.connectAll(ctx, server); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Driver) connectAll(ctx context.Context, server Server) error {
	for range d.workload.Connections {
		c := &connection{d: d, batch: d.pass.repeat(d.passes, d.workload.Wait)}
		if err := d.connect(ctx, server, &c.socket, c); err != nil {
			return err
		}
		d.conns = append(d.conns, c)
	}
	for range d.workload.Subscribers {
		s := &subscriber{connection{d: d, batch: d.messages()}}
		if err := d.connect(ctx, server, &s.socket, s); err != nil {
			return err
		}
		s.subscribe()
	}
	_, err := d.serve(ctx)
	return err
}

func (d *Driver) connect(ctx context.Context, server Server, s *socket, h loop.Handler) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", server.Addr)
	if err != nil {
		return err
	}
	if server.TLS == nil {
		return d.loop.Adopt(conn.(*net.TCPConn), func(c *loop.Conn) loop.Handler { *s = c; return h })
	}
	client := server.TLS.Client(conn).(*tlsconf.Conn)
	if err := client.HandshakeContext(ctx); err != nil {
		client.Close()
		return err
	}
	return secure.Adopt(d.loop, client, func(c *secure.Conn) loop.Handler { *s = c; return h })
}

// Close closes the connections.
func (d *Driver) Close() { d.loop.Close() }

// Run applies the workload for about length, and at least one batch on each
// connection. A wrong reply is an error, after which the driver is of no use.
func (d *Driver) Run(ctx context.Context, length time.Duration) (Result, error) {
	start := d.clock()
	d.until, d.times = start+length, d.times[:0]
	for _, c := range d.conns {
		c.send(d.clock())
	}
	idle, err := d.serve(ctx)
	if err != nil {
		return Result{}, err
	}
	elapsed := d.clock() - start
	slices.Sort(d.times)
	at := func(thousandths int) time.Duration {
		return d.times[min(len(d.times)*thousandths/1000, len(d.times)-1)]
	}
	return Result{
		Ops: len(d.times) * d.passes * len(d.workload.Steps), Elapsed: elapsed,
		P50: at(500), P99: at(990), P999: at(999), Max: at(1000), Busy: 1 - idle.Seconds()/elapsed.Seconds(),
	}, nil
}

func (d *Driver) clock() time.Duration { return time.Since(d.born) }

func (d *Driver) wantsMore(now time.Duration) bool {
	if d.inOrder {
		return d.passed < d.workload.Keys*d.workload.Members
	}
	return now < d.until
}

func (d *Driver) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// serve runs the loop until nothing is due, and returns the time of the turns
// that found no work.
func (d *Driver) serve(ctx context.Context) (idle time.Duration, err error) {
	wait := longestWait
	if d.Spin {
		wait = 0
	}
	last := d.clock()
	lastWork := last
	err = d.loop.Run(func() (time.Duration, bool) {
		now := d.clock()
		if d.worked {
			lastWork = now
		} else if idle += now - last; now-lastWork > patience {
			d.fail(errors.New("the server has stopped answering"))
		}
		last, d.worked = now, false
		d.fail(ctx.Err())
		return wait, d.err != nil || d.inFlight+d.undelivered == 0
	})
	return idle, errors.Join(err, d.err)
}

// Run is [Dial] and one [Driver.Run].
func Run(ctx context.Context, server Server, w Workload, length time.Duration) (Result, error) {
	d, err := Dial(ctx, server, w)
	if err != nil {
		return Result{}, err
	}
	defer d.Close()
	return d.Run(ctx, length)
}

// Fill runs the steps of w once for each member of each key, in order.
func Fill(ctx context.Context, server Server, w Workload) error {
	const batchBytes = 128 << 10
	_, err := FillBy(ctx, server, w, batchBytes)
	return err
}

// FillBy is [Fill] in batches of up to about so many bytes, which it times.
func FillBy(ctx context.Context, server Server, w Workload, batchBytes int) (Result, error) {
	w.Connections, w.Pipeline = 1, 1
	w, err := w.checked()
	if err != nil {
		return Result{}, err
	}
	pass, err := w.compile()
	if err != nil {
		return Result{}, err
	}
	passes := 1 + batchBytes/len(pass.request)
	for w.Keys*w.Members%passes != 0 { // batches are all alike
		passes--
	}
	w.Pipeline = passes * len(w.Steps)
	d, err := Dial(ctx, server, w)
	if err != nil {
		return Result{}, err
	}
	defer d.Close()
	d.inOrder = true
	return d.Run(ctx, 0)
}
