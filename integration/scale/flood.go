package scale

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/resp"
)

// floodDepth is how many commands a flooding client sends in one write.
const floodDepth = 200

// Flood is clients that ask a sentinel as much as it will take, and one that
// subscribes to everything and reads nothing.
type Flood struct {
	conns    []net.Conn
	workers  sync.WaitGroup
	received atomic.Int64
}

// StartFlood connects so many clients, and the subscriber. The caller must stop it.
func StartFlood(ctx context.Context, sentinel *lab.Process, clients int) (*Flood, error) {
	f := new(Flood)
	for range 1 + clients {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", sentinel.Addr.String())
		if err != nil {
			f.Stop()
			return nil, err
		}
		f.conns = append(f.conns, conn)
	}
	lookups := resp.AppendCommand(nil, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", lab.MasterName)
	lookups = resp.AppendCommand(lookups, "SENTINEL", "REPLICAS", lab.MasterName)
	lookups = resp.AppendCommand(bytes.Repeat(lookups, floodDepth/2), "PING")
	for _, conn := range f.conns[1:] {
		f.workers.Go(func() { f.ask(conn, lookups) })
	}
	// The replies to its own pings fill the subscriber's socket, so that events
	// find it stuck.
	stuck := resp.AppendCommand(nil, "PSUBSCRIBE", "*")
	stuck = resp.AppendCommand(stuck, "PING", string(make([]byte, 64<<10)))
	f.workers.Go(func() { repeat(f.conns[0], stuck) })
	return f, nil
}

func repeat(conn net.Conn, requests []byte) {
	for {
		if _, err := conn.Write(requests); err != nil {
			return
		}
	}
}

// ask repeats requests, which end in PING, each time that they are answered.
func (f *Flood) ask(conn net.Conn, requests []byte) {
	pong := []byte("+PONG\r\n")
	var replies []byte
	for {
		if _, err := conn.Write(requests); err != nil {
			return
		}
		for replies = replies[:0]; !bytes.HasSuffix(replies, pong); {
			replies = slices.Grow(replies, 4<<10)
			n, err := conn.Read(replies[len(replies):cap(replies)])
			if err != nil {
				return
			}
			replies = replies[:len(replies)+n]
			f.received.Add(int64(n))
		}
	}
}

// Received returns how many bytes of replies the clients have had.
func (f *Flood) Received() int64 { return f.received.Load() }

// Stop disconnects the clients.
func (f *Flood) Stop() {
	for _, conn := range f.conns {
		conn.Close()
	}
	f.workers.Wait()
}
