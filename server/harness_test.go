package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server"
	"github.com/picket-ha/picket/server/disk"
)

const (
	// patience bounds every wait for something that should happen.
	patience = 30 * time.Second
	// moment is how long a test watches for something that should not.
	moment = 100 * time.Millisecond
)

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func listen(t testing.TB) (net.Listener, group.Addr) {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l, group.Addr{Host: "127.0.0.1", Port: l.Addr().(*net.TCPAddr).Port}
}

// node is a server in this process or, with only t and addr, a stock one.
type node struct {
	t    testing.TB
	addr group.Addr
	dir  string
	args []string
	// disk holds the data files.
	disk disk.FS

	terminate context.CancelFunc
	exited    chan struct{}
	err       error
}

// start runs a server until the test ends. args may begin with a config file.
func start(t testing.TB, args ...string) *node {
	t.Helper()
	return startOn(t, disk.OS{}, t.TempDir(), args...)
}

// startOn is start with the data files on fsys, which must have dir.
func startOn(t testing.TB, fsys disk.FS, dir string, args ...string) *node {
	t.Helper()
	n := &node{t: t, dir: dir, args: args, disk: fsys}
	t.Cleanup(func() {
		n.stop()
		if t.Failed() {
			t.Logf("log of %s:\n%s", n.addr, n.log())
		}
	})
	for taken := true; taken; {
		var l net.Listener
		l, n.addr = listen(t)
		l.Close()
		taken = !n.run()
	}
	return n
}

// run reports false if another process has taken the port.
func (n *node) run() bool {
	n.t.Helper()
	const ready = "Ready to accept connections"
	before := strings.Count(n.log(), ready)
	ctx, cancel := context.WithCancel(context.Background())
	n.terminate, n.exited = cancel, make(chan struct{})
	go func() {
		defer close(n.exited)
		n.err = server.RunOn(ctx, n.disk, slices.Concat(n.args, n.saveFlags(),
			[]string{"--bind", n.addr.Host, "--port", n.port(), "--dir", n.dir, "--logfile", "log"}))
	}()
	eventually(n.t, "the server listens", func() bool { return n.hasExited() || strings.Count(n.log(), ready) > before })
	if n.hasExited() && !errors.Is(n.err, syscall.EADDRINUSE) {
		n.t.Fatalf("the server did not start: %v", n.err)
	}
	return !n.hasExited()
}

// saveFlags turn snapshots off, unless the test has given rules.
func (n *node) saveFlags() []string {
	if slices.Contains(n.args, "--save") {
		return nil
	}
	return []string{"--save", ""}
}

func (n *node) hasExited() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}

// stop ends the server without waiting for its replicas.
func (n *node) stop() {
	if n.hasExited() {
		return
	}
	if conn, err := net.Dial("tcp", n.addr.String()); err == nil {
		defer conn.Close()
		_, _ = io.WriteString(conn, "SHUTDOWN NOW\r\n") // if it is refused, terminate does the job
	}
	n.terminate()
	if eventually(n.t, "the server exits", n.hasExited); n.err != nil {
		n.t.Errorf("the server failed: %v", n.err)
	}
}

func (n *node) restart() {
	n.stop()
	eventually(n.t, "the port is free", n.run)
}

func (n *node) port() string { return strconv.Itoa(n.addr.Port) }

func (n *node) log() string {
	text, _ := os.ReadFile(filepath.Join(n.dir, "log"))
	return string(text)
}

// do runs one command on a connection of its own.
func (n *node) do(args ...string) string {
	n.t.Helper()
	c := n.dial()
	defer c.Close()
	return c.do(args...)
}

func (n *node) want(line, want string) {
	n.t.Helper()
	c := n.dial()
	defer c.Close()
	c.want(line, want)
}

func (n *node) info() *group.Info {
	n.t.Helper()
	info, err := group.ParseInfo(n.do("INFO"))
	if err != nil {
		n.t.Fatal(err)
	}
	return info
}

// field returns one field of INFO.
func (n *node) field(name string) string {
	n.t.Helper()
	return maps.Collect(group.InfoFields(n.do("INFO")))[name]
}

func (n *node) awaitField(name, want string) {
	n.t.Helper()
	eventually(n.t, fmt.Sprintf("%s has %s:%s", n.addr, name, want), func() bool { return n.field(name) == want })
}

func (n *node) wantField(name, want string) {
	n.t.Helper()
	if got := n.field(name); got != want {
		n.t.Fatalf("%s has %s:%s, want %s", n.addr, name, got, want)
	}
}

func (n *node) follow(master group.Addr) {
	n.t.Helper()
	n.want(fmt.Sprintf("REPLICAOF %s %d", master.Host, master.Port), "OK")
}

// awaitLevel waits until the node is linked, and has all of master's stream.
func (n *node) awaitLevel(master *node) {
	n.t.Helper()
	eventually(n.t, fmt.Sprintf("%s is level with %s", n.addr, master.addr), func() bool {
		theirs, ours := master.info(), n.info()
		return ours.LinkUp && ours.ReplID == theirs.ReplID && ours.Offset == theirs.Offset
	})
}

// client is a connection that shows replies as text.
type client struct {
	net.Conn
	t       testing.TB
	replies *resp.Reader
}

func newClient(t testing.TB, conn net.Conn) *client {
	t.Cleanup(func() { conn.Close() })
	return &client{Conn: conn, t: t, replies: resp.NewReader(conn, 4096)}
}

func (n *node) dial() *client {
	n.t.Helper()
	conn, err := net.Dial("tcp", n.addr.String())
	if err != nil {
		n.t.Fatal(err)
	}
	return newClient(n.t, conn)
}

func (c *client) write(text string) {
	c.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatal(err)
	}
}

// encode turns lines of words into requests.
func encode(lines ...string) string {
	var b []byte
	for _, line := range lines {
		b = resp.AppendCommand(b, strings.Fields(line)...)
	}
	return string(b)
}

func (c *client) send(lines ...string) { c.t.Helper(); c.write(encode(lines...)) }

func (c *client) next(limit time.Duration) (resp.Value, error) {
	if err := c.SetReadDeadline(time.Now().Add(limit)); err != nil {
		return resp.Value{}, err
	}
	return c.replies.ReadValue()
}

func (c *client) value() resp.Value {
	c.t.Helper()
	v, err := c.next(patience)
	if err != nil {
		c.t.Fatalf("no reply: %v", err)
	}
	return v
}

func show(v resp.Value) string {
	var elems []string
	for _, elem := range v.Elems {
		elems = append(elems, show(elem))
	}
	switch v.Kind {
	case resp.KindNull:
		return "nil"
	case resp.KindError:
		return "-" + v.Text
	case resp.KindArray, resp.KindSet, resp.KindMap:
		return "[" + strings.Join(elems, " ") + "]"
	case resp.KindPush:
		return ">[" + strings.Join(elems, " ") + "]"
	}
	return v.Text
}

func (c *client) do(args ...string) string {
	c.t.Helper()
	c.write(string(resp.AppendCommand(nil, args...)))
	return show(c.value())
}

// expect reads replies. One that ends in "..." need only begin so.
func (c *client) expect(replies ...string) {
	c.t.Helper()
	for _, want := range replies {
		got := show(c.value())
		if prefix, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, prefix)) {
			c.t.Fatalf("got %.200q, want %.200q", got, want)
		}
	}
}

func (c *client) want(line, want string) { c.t.Helper(); c.send(line); c.expect(want) }

func (c *client) expectSilence() {
	c.t.Helper()
	if v, err := c.next(moment); !errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("got %q, %v; want no reply yet", show(v), err)
	}
}

func (c *client) expectClosed() {
	c.t.Helper()
	if v, err := c.next(patience); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("got %q, %v; want the connection closed", show(v), err)
	}
}

// fill writes count keys, whose values have size bytes after the key's name.
func (n *node) fill(prefix string, count, size int) {
	n.t.Helper()
	c := n.dial()
	defer c.Close()
	var requests []byte
	for i := range count {
		key := prefix + strconv.Itoa(i)
		requests = resp.AppendCommand(requests, "SET", key, key+strings.Repeat("x", size))
	}
	c.write(string(requests))
	c.expect(slices.Repeat([]string{"OK"}, count)...)
}

// contents returns every key of the first few databases, with value and expiry.
func (n *node) contents() []string {
	n.t.Helper()
	c := n.dial()
	defer c.Close()
	var all []string
	for db := range 4 {
		c.want("SELECT "+strconv.Itoa(db), "OK")
		c.send("KEYS *")
		keys := c.value().Elems
		var lines []string
		for _, key := range keys {
			lines = append(lines, "GET "+key.Text, "PEXPIRETIME "+key.Text)
		}
		c.send(lines...)
		for _, key := range keys {
			all = append(all, fmt.Sprint(db, " ", key.Text, " ", show(c.value()), " ", show(c.value())))
		}
	}
	slices.Sort(all)
	return all
}

func (n *node) wantSameData(master *node) {
	n.t.Helper()
	n.awaitLevel(master)
	got, want := n.contents(), master.contents()
	if len(got) != len(want) || len(want) == 0 {
		n.t.Fatalf("the replica has %d keys, the master %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			n.t.Fatalf("the replica has %.100q, the master %.100q", got[i], want[i])
		}
	}
}

// relay forwards connections to a node, and can hold back what the node sends.
type relay struct {
	addr group.Addr
	gate sync.RWMutex
	held bool
}

func newRelay(t testing.TB, to group.Addr) *relay {
	l, addr := listen(t)
	r := &relay{addr: addr}
	var copiers sync.WaitGroup
	t.Cleanup(func() {
		l.Close()
		r.resume()
		copiers.Wait()
	})
	copiers.Go(func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far, err := net.Dial("tcp", to.String())
			if err != nil {
				near.Close()
				continue
			}
			closeBoth := func() { near.Close(); far.Close() }
			context.AfterFunc(t.Context(), closeBoth)
			copiers.Go(func() { _, _ = io.Copy(far, near); closeBoth() })
			copiers.Go(func() { _, _ = io.Copy(gatedWriter{near, &r.gate}, far); closeBoth() })
		}
	})
	return r
}

func (r *relay) hold() { r.gate.Lock(); r.held = true }

func (r *relay) resume() {
	if r.held {
		r.held = false
		r.gate.Unlock()
	}
}

type gatedWriter struct {
	w    io.Writer
	gate *sync.RWMutex
}

func (g gatedWriter) Write(p []byte) (int, error) {
	g.gate.RLock()
	defer g.gate.RUnlock()
	return g.w.Write(p)
}
