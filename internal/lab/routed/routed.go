// Package routed is a lean client of a Redis Cluster, for measuring and checking
// one. It follows MOVED and ASK, and otherwise sends no command twice, so each
// error says what became of one attempt.
package routed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/slot"
)

const (
	// maxHops bounds the redirections that one request follows.
	maxHops = 8
	// readBuffer is the first size of a connection's buffer.
	readBuffer = 4 << 10
)

// ErrNotSent marks a request that no node was given, except those that redirected it.
var ErrNotSent = errors.New("no connection")

// Reply is an error that a node sent.
type Reply string

func (r Reply) Error() string { return string(r) }

// RedisError makes it what go-redis calls one.
func (Reply) RedisError() {}

// Options describe a client.
type Options struct {
	// Seeds are the nodes to ask for the slot table, in turn. There must be one.
	Seeds []string
	Dial  func(ctx context.Context, network, addr string) (net.Conn, error)
	// DialTimeout bounds connecting, and reading the table. Timeout bounds other replies.
	DialTimeout, Timeout time.Duration
	// Stale, if above 0, makes a client that is behind on purpose. It learns nothing
	// from a redirection, and keeps its table at least this long, whatever fails.
	Stale time.Duration
}

// Client has a connection to each node that it has used. It has one owner.
type Client struct {
	opt   Options
	nodes map[string]*node
	table [slot.Count]*node
	// readAt is when the table was read, and doubted says that a request has failed since.
	readAt  time.Time
	doubted bool
	seed    int
	request []byte
}

type node struct {
	addr   string
	conn   net.Conn // nil while there is none
	reader *resp.Reader
	unbind func() bool
}

// New returns a client, which connects when it is used. The caller closes it.
func New(opt Options) *Client {
	return &Client{opt: opt, nodes: map[string]*node{}, doubted: true}
}

// Close closes the connections.
func (c *Client) Close() {
	for _, n := range c.nodes {
		n.close()
	}
}

// Do sends commands together to the master of slot n, and returns the last one's
// reply. Several must make one transaction, since a redirection repeats them all.
// A connection lasts no longer than the context of the call that made it.
func (c *Client) Do(ctx context.Context, n slot.Slot, commands ...[]string) (resp.Value, error) {
	if c.doubted && time.Since(c.readAt) >= c.opt.Stale {
		c.readTable(ctx)
	}
	reply, err := c.follow(ctx, n, commands)
	c.doubted = c.doubted || err != nil
	return reply, err
}

func (c *Client) follow(ctx context.Context, n slot.Slot, commands [][]string) (reply resp.Value, err error) {
	to, request := c.table[n], commands
	if to == nil {
		to = c.nextSeed()
	}
	for range maxHops {
		reply, err = c.exchange(ctx, to, c.opt.Timeout, request)
		kind, addr := redirection(err)
		switch kind {
		case "MOVED":
			if to, request = c.node(addr), commands; c.opt.Stale == 0 {
				c.table[n] = to
			}
		case "ASK":
			to, request = c.node(addr), slices.Concat([][]string{{"ASKING"}}, commands)
		default:
			return reply, err
		}
	}
	return reply, err
}

// redirection returns the code and the address of an error such as "MOVED 12 host:port".
func redirection(err error) (kind, addr string) {
	if reply, ok := errors.AsType[Reply](err); ok {
		if words := strings.Fields(string(reply)); len(words) == 3 {
			return words[0], words[2]
		}
	}
	return "", ""
}

func (c *Client) node(addr string) *node {
	if c.nodes[addr] == nil {
		c.nodes[addr] = &node{addr: addr}
	}
	return c.nodes[addr]
}

func (c *Client) nextSeed() *node {
	c.seed++
	return c.node(c.opt.Seeds[c.seed%len(c.opt.Seeds)])
}

// readTable asks one node. If that fails, the next request asks another.
func (c *Client) readTable(ctx context.Context) {
	reply, err := c.exchange(ctx, c.nextSeed(), c.opt.DialTimeout, [][]string{{"CLUSTER", "SLOTS"}})
	if err != nil || len(reply.Elems) == 0 {
		return
	}
	for _, r := range reply.Elems {
		if len(r.Elems) < 3 || len(r.Elems[2].Elems) < 2 {
			return
		}
		master := r.Elems[2].Elems
		owner := c.node(net.JoinHostPort(master[0].Text, strconv.FormatInt(master[1].Int, 10)))
		for n := max(r.Elems[0].Int, 0); n <= min(r.Elems[1].Int, slot.Count-1); n++ {
			c.table[n] = owner
		}
	}
	c.readAt, c.doubted = time.Now(), false
}

// exchange returns the last reply or, if that is an error, the first error.
func (c *Client) exchange(ctx context.Context, n *node, timeout time.Duration, commands [][]string) (last resp.Value, err error) {
	if err := c.connect(ctx, n); err != nil {
		return last, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	c.request = c.request[:0]
	for _, args := range commands {
		c.request = resp.AppendCommand(c.request, args...)
	}
	if err = n.conn.SetDeadline(time.Now().Add(timeout)); err == nil {
		_, err = n.conn.Write(c.request)
	}
	var refusal error
	for i := 0; i < len(commands) && err == nil; i++ {
		if last, err = n.reader.ReadValue(); last.Kind == resp.KindError && refusal == nil {
			refusal = Reply(last.Text)
		}
	}
	switch {
	case err != nil:
		n.close()
		return last, fmt.Errorf("%s: %w", n.addr, err)
	case last.Kind == resp.KindError:
		return last, refusal
	case refusal != nil:
		return last, fmt.Errorf("%s ran only a part of the request: %s", n.addr, refusal.Error())
	}
	return last, nil
}

func (c *Client) connect(ctx context.Context, n *node) error {
	if n.conn != nil {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, c.opt.DialTimeout)
	defer cancel()
	conn, err := c.opt.Dial(limited, "tcp", n.addr)
	if err != nil {
		return err
	}
	n.conn, n.reader = conn, resp.NewReader(conn, readBuffer)
	n.unbind = context.AfterFunc(ctx, func() { _ = conn.Close() })
	return nil
}

func (n *node) close() {
	if n.conn != nil {
		n.unbind()
		_ = n.conn.Close()
		n.conn, n.reader = nil, nil
	}
}

// Tags returns count hash tags, braces included, whose slots are evenly spaced.
// count is at most [slot.Count].
func Tags(count int) []string {
	wanted, tags := map[slot.Slot]int{}, make([]string, count)
	for i := range tags {
		wanted[slot.Slot((2*i+1)*slot.Count/(2*count))] = i
	}
	for n := 0; len(wanted) > 0; n++ {
		tag := "{" + strconv.Itoa(n) + "}"
		if i, ok := wanted[SlotOf(tag)]; ok {
			tags[i] = tag
			delete(wanted, SlotOf(tag))
		}
	}
	return tags
}

// SlotOf returns the slot of a key.
func SlotOf(key string) slot.Slot { return slot.Of([]byte(key)) }
