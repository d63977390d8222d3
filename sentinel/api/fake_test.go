package api

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/sentinel/config"
	"github.com/picket-ha/picket/sentinel/stock"
)

// patience bounds a wait that only a failing test sits out.
const patience = time.Minute

// fake is a backend that records the changes it is asked for.
type fake struct {
	mu    sync.Mutex
	self  Self
	views map[string]View
	calls []string
	err   error         // what changes fail with
	gate  chan struct{} // if not nil, changes wait for it
}

func addr(port int) group.Addr { return group.Addr{Host: "10.0.0.1", Port: port} }

// newFake has a healthy group "m": nodes on ports 1 to 3, and peers on 11 and 12.
func newFake() *fake {
	v := View{Record: group.NewRecord("m", addr(1), group.DefaultSettings(2)), Seen: map[group.Addr]group.Observation{}}
	up := group.Observation{Health: group.Up, Connected: true}
	v.Record.Replicas = []group.Node{{Addr: addr(2), Run: "r2"}, {Addr: addr(3), Run: "r3"}}
	v.Peers = []Peer{{ID: "p11", Addr: addr(11), Voter: true, Seen: up}, {ID: "p12", Addr: addr(12), Voter: true, Seen: up}}
	for _, n := range v.Record.Nodes() {
		v.Seen[n.Addr] = up
	}
	return &fake{
		self:  Self{ID: "me", Role: Follower, Leader: addr(11), Voters: 3, Globals: config.Globals{LogLevel: "notice"}},
		views: map[string]View{"m": v},
	}
}

// edit replaces the view of "m" with a changed copy.
func (f *fake) edit(change func(*View)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	v := f.views["m"]
	v.Record, v.Seen, v.Peers = v.Record.Clone(), maps.Clone(v.Seen), slices.Clone(v.Peers)
	change(&v)
	f.views["m"] = v
}

func (f *fake) Self() Self {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.self
}

func (f *fake) Group(name string) (View, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	v, ok := f.views[name]
	return v, ok
}

func (f *fake) Groups() []View {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.views))
}

func (f *fake) record(call ...any) error {
	f.mu.Lock()
	f.calls = append(f.calls, strings.TrimSpace(fmt.Sprintln(call...)))
	err := f.err
	f.mu.Unlock()
	if f.gate != nil {
		<-f.gate
	}
	return err
}

// called returns the calls since it was last asked.
func (f *fake) called() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	calls := strings.Join(f.calls, "; ")
	f.calls = nil
	return calls
}

func (f *fake) Monitor(_ context.Context, name string, seed group.Addr, s group.Settings) error {
	if _, exists := f.Group(name); exists {
		return ErrDuplicate
	}
	return f.record("monitor", name, seed, s.Quorum, s.DownAfter)
}

func (f *fake) Remove(_ context.Context, name string) error { return f.record("remove", name) }

func (f *fake) Set(_ context.Context, name string, changes []config.Change) error {
	return f.record("set", name, changes)
}

func (f *fake) Reset(_ context.Context, names []string) error { return f.record("reset", names) }

func (f *fake) Failover(_ context.Context, name string, r group.Request) error {
	return f.record("failover", name, r.Force, r.Target)
}

func (f *fake) Pause(_ context.Context, name string, d time.Duration) error {
	return f.record("pause", name, d)
}

func (f *fake) ForgetReplica(_ context.Context, name string, a group.Addr) error {
	return f.record("forget", name, a)
}

func (f *fake) ForgetSentinel(_ context.Context, id group.SentinelID) error {
	return f.record("forget", id)
}

func (f *fake) Vote(name string, asked stock.Vote) stock.Vote {
	if v, _ := f.Group(name); v.Record.Deferred() {
		return asked
	}
	return stock.Vote{}
}

func (f *fake) SetGlobals(_ context.Context, g config.Globals) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.self.Globals = g
	return nil
}

// Peer says what it was given, and then echoes.
func (f *fake) Peer(conn net.Conn, args []string, trusted bool) {
	go func() {
		defer conn.Close()
		fmt.Fprintf(conn, "+%v %v\r\n", args, trusted)
		_, _ = io.Copy(conn, conn)
	}()
}

func (f *fake) Freshen(context.Context, ...string) {}

func (f *fake) Status(names ...string) (doc status.Cluster) {
	for _, v := range f.Groups() {
		if len(names) == 0 || slices.Contains(names, v.Record.Name) {
			doc.Groups = append(doc.Groups, status.Group{Name: v.Record.Name})
		}
	}
	return doc
}

func (f *fake) History(q status.Query) status.History {
	return status.History{Entries: []status.Entry{{Text: fmt.Sprintf("%+v", q)}}}
}

func (f *fake) Shutdown() { _ = f.record("shutdown") }

// front is a running server. Connections to remote come over loopback, like
// those to local, but claim another host's address.
type front struct {
	*Server
	local, remote string
}

func start(t *testing.T, backend Backend, configText string) front {
	t.Helper()
	cfg, err := config.Load([]string{"-"}, strings.NewReader(configText))
	if err != nil {
		t.Fatal(err)
	}
	listeners := make([]net.Listener, 2)
	for i := range listeners {
		if listeners[i], err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			t.Fatal(err)
		}
	}
	listeners[1] = farListener{listeners[1]}
	s, err := New(cfg, backend, notify.New(zerolog.Nop(), ""), zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	s.maxPending = 1 << 20
	var wg sync.WaitGroup
	wg.Go(func() { s.Serve(t.Context(), listeners) })
	t.Cleanup(wg.Wait)
	return front{s, listeners[0].Addr().String(), listeners[1].Addr().String()}
}

type farListener struct{ net.Listener }

func (l farListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return farConn{conn}, err
}

type farConn struct{ net.Conn }

func (farConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

// link is a client that sends inline commands.
type link struct {
	net.Conn
	t  *testing.T
	in *resp.Reader
}

func dial(t *testing.T, address string) link {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err == nil {
		err = conn.SetDeadline(time.Now().Add(patience))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return link{conn, t, resp.NewReader(conn, 4096)}
}

func (l link) send(line string) {
	l.t.Helper()
	if _, err := io.WriteString(l, line+"\r\n"); err != nil {
		l.t.Fatal(err)
	}
}

func (l link) read() resp.Value {
	l.t.Helper()
	v, err := l.in.ReadValue()
	if err != nil {
		l.t.Fatal(err)
	}
	return v
}

func (l link) do(line string) resp.Value {
	l.t.Helper()
	l.send(line)
	return l.read()
}

// expect checks how the reply to line begins.
func (l link) expect(line, want string) {
	l.t.Helper()
	if got := show(l.do(line)); !strings.HasPrefix(got, want) {
		l.t.Errorf("%.80s: got %s, want %s", line, got, want)
	}
}

// expectEnd checks that nothing more comes, and that the connection ends.
func (l link) expectEnd() {
	l.t.Helper()
	v, err := l.in.ReadValue()
	if timeout, ok := err.(net.Error); err == nil || ok && timeout.Timeout() { //nolint:errorlint // the reader wraps nothing
		l.t.Errorf("the connection is open: %s, %v", show(v), err)
	}
}

// show returns a reply with the type of each part: "*[$a :1]".
func show(v resp.Value) string {
	if v.Kind != resp.KindArray && v.Elems == nil {
		return string(v.Kind) + v.Text
	}
	parts := make([]string, len(v.Elems))
	for i, e := range v.Elems {
		parts[i] = show(e)
	}
	return fmt.Sprintf("%c%v", v.Kind, parts)
}

// pick returns the values of some fields of an entry, "-" for a missing one.
func pick(entry resp.Value, names ...string) string {
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = "-"
		for pair := range slices.Chunk(entry.Elems, 2) {
			if pair[0].Text == name {
				values[i] = pair[1].Text
			}
		}
	}
	return strings.Join(values, " ")
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}
