// Package light stands in for thousands of healthy stock data nodes. Each has a
// port of its own, answers what a sentinel asks of a group at rest, and passes
// hellos on as Redis does. It holds no data and cannot change its role.
package light

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
)

// Replicas is how many replicas a group has.
const Replicas = 2

// statistics brings INFO to the length that it has in Redis 8.
var statistics = strings.Repeat("some_other_statistic:1234567\r\n", 200)

// Group is a master and its replicas.
type Group struct {
	nodes   []*node // the master is first
	replID  string
	workers sync.WaitGroup

	mu     sync.Mutex // guards the rest, and what changes in nodes and clients
	offset int
	closed bool
	onPing func(gap time.Duration)
}

type node struct {
	listener net.Listener
	addr     group.Addr
	runID    string
	clients  []*client
}

type client struct {
	net.Conn
	subscribed, inMulti bool
	pinged              time.Time
}

// Start serves a group on loopback until it is closed.
func Start() (*Group, error) {
	g := &Group{replID: rand.Text()}
	for range 1 + Replicas {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			g.Close()
			return nil, err
		}
		at := netip.MustParseAddrPort(listener.Addr().String())
		addr := group.Addr{Host: at.Addr().String(), Port: int(at.Port())}
		g.nodes = append(g.nodes, &node{listener: listener, addr: addr, runID: rand.Text()})
	}
	for _, n := range g.nodes {
		g.workers.Go(func() { g.accept(n) })
	}
	return g, nil
}

// Addrs returns the address of the master, and then those of the replicas.
func (g *Group) Addrs() (addrs []group.Addr) {
	for _, n := range g.nodes {
		addrs = append(addrs, n.addr)
	}
	return addrs
}

// OnPing has f told of each probe, with the time since the last one on the same
// connection. Calls do not overlap, and none follows the next OnPing.
func (g *Group) OnPing(f func(gap time.Duration)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.onPing = f
}

// Close ends the group's listeners and connections.
func (g *Group) Close() {
	g.mu.Lock()
	g.closed = true
	for _, n := range g.nodes {
		n.listener.Close()
		for _, c := range n.clients {
			c.Close()
		}
	}
	g.mu.Unlock()
	g.workers.Wait()
}

func (g *Group) accept(n *node) {
	for {
		conn, err := n.listener.Accept()
		if err != nil {
			return
		}
		g.workers.Go(func() { g.serve(n, &client{Conn: conn}) })
	}
}

func (g *Group) serve(n *node, c *client) {
	defer c.Close()
	g.mu.Lock()
	n.clients = append(n.clients, c)
	closed := g.closed
	g.mu.Unlock()
	var out []byte
	for r := resp.NewReader(c, 256); !closed; {
		args, err := r.ReadCommand()
		if err != nil {
			break
		}
		if out = append(out, g.execute(n, c, args)...); r.Buffered() == 0 {
			_, _ = c.Write(out) // the next read fails too
			out = nil
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	n.clients = slices.DeleteFunc(n.clients, func(other *client) bool { return other == c })
}

func (g *Group) execute(n *node, c *client, args [][]byte) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch name := string(args[0]); {
	case c.inMulti:
		return "+QUEUED\r\n"
	case name == "PING":
		if !c.subscribed && !c.pinged.IsZero() && g.onPing != nil {
			g.onPing(time.Since(c.pinged))
		}
		c.pinged = time.Now()
		return "+PONG\r\n"
	case name == "INFO":
		return bulk(g.info(n))
	case name == "HELLO":
		return "%0\r\n"
	case name == "MULTI":
		c.inMulti = true
		return "+OK\r\n"
	case name == "SUBSCRIBE":
		c.subscribed = true
		return push("subscribe", ":1\r\n")
	case name == "PUBLISH" && len(args) == 3:
		return g.publish(n, c, push("message", bulk(string(args[2]))))
	}
	return "-ERR a light node cannot do that\r\n"
}

// publish returns what the sender gets. A master's messages reach its replicas.
func (g *Group) publish(at *node, from *client, message string) (reply string) {
	for _, n := range g.nodes {
		for _, c := range n.clients {
			switch {
			case !c.subscribed || n != at && at != g.nodes[0]:
			case c == from:
				reply = message
			default:
				_, _ = c.Write([]byte(message)) // its reader sees the failure
			}
		}
	}
	return reply + ":1\r\n"
}

// info shows another offset each time, as a group that takes writes does.
func (g *Group) info(n *node) string {
	g.offset++
	master := g.nodes[0]
	role := fmt.Sprintf("role:slave\r\nmaster_host:%s\r\nmaster_port:%d\r\nmaster_link_status:up\r\n", master.addr.Host, master.addr.Port)
	if n == master {
		role = "role:master\r\n"
		for i, r := range g.nodes[1:] {
			role += fmt.Sprintf("slave%d:ip=%s,port=%d,state=online\r\n", i, r.addr.Host, r.addr.Port)
		}
	}
	return fmt.Sprintf("run_id:%s\r\n%s%smaster_replid:%s\r\nmaster_repl_offset:%d\r\nrepl_backlog_active:1\r\n",
		n.runID, statistics, role, g.replID, g.offset)
}

func bulk(s string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(s), s) }

func push(kind, last string) string { return ">3\r\n" + bulk(kind) + bulk(group.HelloChannel) + last }
