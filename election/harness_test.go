package election

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
)

const patience = 30 * time.Second

// TestMain runs more tests at once than there are cores: they mostly wait.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

// world is a set of sentinels on loopback, with a stand-in for the data nodes'
// hello channel.
type world struct {
	t         *testing.T
	quorum    int
	password  string
	protected bool
	tweak     func(*sentinel, *Config)
	mute      atomic.Bool // the data nodes are down

	mu   sync.Mutex
	all  []*sentinel
	logs strings.Builder
}

// sentinel is a node behind a minimal front end. It outlives its restarts.
type sentinel struct {
	*Node
	w    *world
	name string
	dir  string
	addr group.Addr

	listener net.Listener
	wg       sync.WaitGroup
	stopped  chan struct{}

	// The rest is guarded by w.mu.
	live    *Node
	side    int // only sentinels on the same side hear and reach each other
	dialled []net.Conn
	changes []Change
	reports map[group.SentinelID]Report
}

func newWorld(t *testing.T, quorum int) *world {
	t.Parallel()
	w := &world{t: t, quorum: quorum}
	t.TempDir() // made first, so that it is removed after the sentinels stop
	t.Cleanup(func() {
		for _, s := range w.all {
			s.kill()
		}
		if t.Failed() || os.Getenv("PICKET_TEST_LOGS") != "" {
			t.Log("\n" + w.logs.String())
		}
	})
	return w
}

func (w *world) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logs.Write(p)
}

// prepare makes a sentinel that has an address, and has not started.
func (w *world) prepare() *sentinel {
	w.mu.Lock()
	s := &sentinel{w: w, name: fmt.Sprint("s", len(w.all)), dir: w.t.TempDir()}
	w.all = append(w.all, s)
	w.mu.Unlock()
	s.move()
	return s
}

// nextPort hands out ports below the ephemeral range, so that no connection of
// a parallel test takes the port of a sentinel that is restarting.
var nextPort atomic.Int32

// move gives a stopped sentinel a new address.
func (s *sentinel) move() {
	for range 1000 {
		addr := group.Addr{Host: "127.0.0.1", Port: 10000 + (os.Getpid()*500+int(nextPort.Add(1)))%10000}
		if l, err := net.Listen("tcp", addr.String()); err == nil {
			l.Close()
			s.locked(func() { s.addr = addr })
			return
		}
	}
	s.w.t.Fatal("no free port")
}

func (w *world) start(count int) []*sentinel {
	var started []*sentinel
	for range count {
		started = append(started, w.prepare().start())
	}
	return started
}

// formed starts a cluster, and returns its members with the leader first.
func (w *world) formed(count int) []*sentinel { return w.settled(w.start(count)...) }

func (s *sentinel) stateDir() string { return StateDir(s.dir, "", 26379) }

func (s *sentinel) start() *sentinel {
	w := s.w
	w.t.Helper()
	cfg := Config{
		Dir: s.dir, Port: 26379, Addr: s.addr, Quorum: w.quorum, Dial: s.dialPeer,
		Log: zerolog.New(w).Hook(zerolog.HookFunc(func(e *zerolog.Event, _ zerolog.Level, _ string) {
			e.Str("at", time.Now().Format("05.000")).Str("who", s.name)
		})),
		Credentials: func() (string, string) { return "", w.password },
		OnReport: func(id group.SentinelID, news Report) {
			s.locked(func() {
				sum := s.reports[id]
				sum.merge(news)
				s.reports[id] = sum
			})
		},
		OnPeerLost: func(id group.SentinelID) { s.locked(func() { delete(s.reports, id) }) },
	}
	if w.tweak != nil {
		w.tweak(s, &cfg)
	}
	s.locked(func() { s.changes, s.reports = nil, map[group.SentinelID]Report{} })
	listener, err := net.Listen("tcp", s.addr.String())
	if err != nil {
		w.t.Fatal(err)
	}
	n, err := Open(cfg)
	if err != nil {
		listener.Close()
		w.t.Fatal(err)
	}
	s.Node, s.listener, s.stopped = n, listener, make(chan struct{})
	s.locked(func() { s.live = n })
	s.wg.Go(s.listen)
	s.wg.Go(s.publish)
	s.wg.Go(func() {
		for c := range n.Changes() {
			s.locked(func() { s.changes = append(s.changes, c) })
		}
	})
	return s
}

func (s *sentinel) locked(f func()) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	f()
}

func (s *sentinel) listen() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.wg.Go(func() { s.serve(conn) })
	}
}

func (s *sentinel) serve(conn net.Conn) {
	authed := s.w.password == ""
	for in := resp.NewReader(conn, 4096); ; {
		args, err := in.ReadCommand()
		var words []string
		for _, arg := range args {
			words = append(words, string(arg))
		}
		switch {
		case err != nil, len(words) < 2: // another test's sentinel may ping this port
			conn.Close()
			return
		case words[0] == "AUTH":
			authed = authed || words[len(words)-1] == s.w.password
			fmt.Fprint(conn, "+OK\r\n")
		case !authed:
			fmt.Fprint(conn, "-NOAUTH Authentication required.\r\n")
		default:
			s.Accept(conn, words[2:], !s.w.protected)
			return
		}
	}
}

func (s *sentinel) publish() {
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for {
		var hearers []*Node
		s.locked(func() {
			for _, other := range s.w.all {
				if other.live != nil && other.side == s.side && !s.w.mute.Load() {
					hearers = append(hearers, other.live)
				}
			}
		})
		for _, n := range hearers {
			n.HeardHello("my, cache", s.Hello("my, cache"))
		}
		select {
		case <-ticker.C:
		case <-s.HelloChanged():
		case <-s.stopped:
			return
		}
	}
}

func (s *sentinel) dialPeer(ctx context.Context, addr group.Addr) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	if err != nil {
		return nil, err
	}
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	for _, other := range s.w.all {
		if other.addr == addr && other.side != s.side {
			conn.Close()
			return nil, errors.New("no route to host")
		}
	}
	s.dialled = append(s.dialled, conn)
	return conn, nil
}

// putOn moves sentinels to one side of a partition, without any refusal.
func (w *world) putOn(side int, moved ...*sentinel) {
	w.mu.Lock()
	defer w.mu.Unlock()
	sides := map[string]int{}
	for _, s := range w.all {
		if slices.Contains(moved, s) {
			s.side = side
		}
		sides[s.addr.String()] = s.side
	}
	for _, s := range w.all {
		for _, conn := range s.dialled {
			if sides[conn.RemoteAddr().String()] != s.side {
				conn.Close()
			}
		}
	}
}

// kill ends the sentinel as a crash would, and stop as SIGTERM would.
func (s *sentinel) kill() {
	s.end(func() error {
		s.listener.Close()
		return s.release()
	})
}

func (s *sentinel) stop() { s.end(s.Close) }

func (s *sentinel) end(how func() error) {
	var n *Node
	s.locked(func() { n = s.live })
	if n == nil {
		return
	}
	if err := how(); err != nil {
		s.w.t.Error(err)
	}
	s.locked(func() { s.live = nil })
	s.listener.Close()
	close(s.stopped)
	s.wg.Wait()
}

func (s *sentinel) feed() (changes []Change) {
	s.locked(func() { changes = slices.Clone(s.changes) })
	return changes
}

func (w *world) eventually(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			for _, s := range w.all {
				if s.Node != nil {
					w.t.Logf("%s %s: %+v %+v", s.name, s.ID(), s.Status(), s.Members())
				}
			}
			w.t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// led waits until the sentinels agree on a leader, and puts that one first.
func (w *world) led(among ...*sentinel) []*sentinel {
	w.t.Helper()
	return w.agree("a leader", among, func(*sentinel) bool { return true })
}

// settled also waits until they, and only they, are connected voters.
func (w *world) settled(among ...*sentinel) []*sentinel {
	w.t.Helper()
	return w.agree("a settled cluster", among, func(s *sentinel) bool {
		members := s.Members()
		return len(members) == len(among) && !slices.ContainsFunc(members, func(m Member) bool { return !m.Voter || !m.Connected })
	})
}

func (w *world) agree(what string, among []*sentinel, ready func(*sentinel) bool) []*sentinel {
	w.t.Helper()
	var i int
	w.eventually(what, func() bool {
		i = slices.IndexFunc(among, func(s *sentinel) bool { return s.Status().Leading })
		return i >= 0 && !slices.ContainsFunc(among, func(s *sentinel) bool { return s.Status().Leader != among[i].ID() || !ready(s) })
	})
	return slices.Concat(among[i:], among[:i])
}

func record(name string) *group.Record {
	return group.NewRecord(name, group.Addr{Host: "127.0.0.1", Port: 6379}, group.DefaultSettings(2))
}

// put gives a group an epoch, whatever elections get in the way.
func (s *sentinel) put(name string, epoch uint64) *group.Record {
	s.w.t.Helper()
	var stored *group.Record
	s.w.eventually("a commit", func() bool {
		r := record(name)
		r.Epoch, r.Version = epoch, versionOf(s.Record(name))
		stored, _ = s.Commit(s.w.t.Context(), r)
		return stored != nil
	})
	return stored
}

func (w *world) allHave(r *group.Record, among ...*sentinel) {
	w.t.Helper()
	w.eventually("the record "+r.Name+" everywhere", func() bool {
		return !slices.ContainsFunc(among, func(s *sentinel) bool {
			got := s.Record(r.Name)
			return got == nil || got.Version != r.Version || got.Epoch != r.Epoch
		})
	})
}
