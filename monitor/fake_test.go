package monitor

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
)

// script answers a command in place of the fake, unless it returns "". It may
// block, and runs without the fake's lock.
type script func(c *fakeConn, line string) string

// hangUp is an answer that closes the connection.
const hangUp = "hang up"

// fake is a data node that a test scripts.
type fake struct {
	addr     group.Addr
	listener net.Listener
	workers  sync.WaitGroup

	mu     sync.Mutex
	script script
	conns  []*fakeConn
	ran    []string // commands that took effect
	run    string
	master string // "host port", or "" on a master
	extra  string // INFO lines
}

type fakeConn struct {
	net.Conn
	channels []string
	queued   []string
	inMulti  bool
}

func newFake(t *testing.T) *fake {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	f := &fake{listener: listener, run: "run1"}
	f.addr, err = group.ParseAddr(listener.Addr().String())
	must(t, err)
	f.workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			c := &fakeConn{Conn: conn}
			f.set(func() { f.conns = append(f.conns, c) })
			f.workers.Go(func() { f.serve(c) })
		}
	})
	t.Cleanup(func() {
		f.crash()
		f.workers.Wait()
	})
	return f
}

func (f *fake) set(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) follow(s script) { f.set(func() { f.script = s }) }

// answer makes the fake give one reply to the commands that start with prefix.
func (f *fake) answer(prefix, reply string) {
	f.follow(func(_ *fakeConn, line string) string {
		if strings.HasPrefix(line, prefix) {
			return reply
		}
		return ""
	})
}

func (f *fake) closeClients() {
	f.set(func() {
		for _, c := range f.conns {
			c.Close()
		}
		f.conns = nil
	})
}

func (f *fake) crash() {
	f.listener.Close()
	f.follow(func(*fakeConn, string) string { return hangUp })
	f.closeClients()
}

func (f *fake) count(prefix string) (n int) {
	f.set(func() {
		for _, line := range f.ran {
			if strings.HasPrefix(line, prefix) {
				n++
			}
		}
	})
	return n
}

func (f *fake) serve(c *fakeConn) {
	defer c.Close()
	for r := resp.NewReader(c, 512); ; {
		args, err := r.ReadCommand()
		if err != nil {
			return
		}
		line := strings.Trim(fmt.Sprintf("%s", args), "[]")
		var s script
		f.set(func() { s = f.script })
		reply := ""
		if s != nil {
			reply = s(c, line)
		}
		switch reply {
		case hangUp:
			return
		case "":
			f.set(func() { reply = f.execute(c, line) })
		}
		if _, err := c.Write([]byte(reply)); err != nil {
			return
		}
	}
}

func bulk(s string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(s), s) }

func (f *fake) execute(c *fakeConn, line string) string {
	name, rest, _ := strings.Cut(line, " ")
	if c.inMulti && name != "EXEC" {
		c.queued = append(c.queued, line)
		return "+QUEUED\r\n"
	}
	f.ran = append(f.ran, line)
	reply := ""
	switch name {
	case "PING":
		return "+PONG\r\n"
	case "INFO":
		return bulk(f.info())
	case "SUBSCRIBE":
		c.channels = strings.Fields(rest)
		for _, channel := range c.channels {
			reply += ">3\r\n" + bulk("subscribe") + bulk(channel) + ":1\r\n"
		}
		return reply
	case "PUBLISH":
		channel, payload, _ := strings.Cut(rest, " ")
		f.publish(channel, payload)
		return ":1\r\n"
	case "EXEC":
		c.inMulti = false
		reply = fmt.Sprintf("*%d\r\n", len(c.queued))
		for _, queued := range c.queued {
			reply += f.execute(c, queued)
		}
		return reply
	case "MULTI":
		c.inMulti, c.queued = true, nil
	case "SLAVEOF":
		f.master = strings.TrimPrefix(rest, "NO ONE")
	case "CONFIG":
		return "-ERR The server is running without a config file\r\n"
	}
	return "+OK\r\n"
}

func (f *fake) info() string {
	role := "role:master\r\n"
	if host, port, ok := strings.Cut(f.master, " "); ok {
		role = fmt.Sprintf("role:slave\r\nmaster_host:%s\r\nmaster_port:%s\r\n", host, port)
	}
	return "run_id:" + f.run + "\r\n" + role + f.extra
}

// publish needs the lock.
func (f *fake) publish(channel, payload string) {
	for _, c := range f.conns {
		if slices.Contains(c.channels, channel) {
			fmt.Fprint(c, ">3\r\n"+bulk("message")+bulk(channel)+bulk(payload))
		}
	}
}
