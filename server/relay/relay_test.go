package relay

import (
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/replication"
)

// serve answers so many requests of one connection, and reports each. It then reads no more.
func serve(t *testing.T, requests int, answered chan<- struct{}) group.Addr {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	go func() {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for in := resp.NewReader(conn, 4096); requests > 0; requests-- {
			if _, err := in.ReadValue(); err != nil {
				return
			}
			_, _ = io.WriteString(conn, "+OK\r\n") // the next read meets any error
			answered <- struct{}{}
		}
		<-t.Context().Done()
	}()
	return group.Addr{Host: "127.0.0.1", Port: l.Addr().(*net.TCPAddr).Port}
}

func TestStuckPeerLosesOnlyItsOwnMessages(t *testing.T) {
	const size, fit, sent = 1 << 20, MaxQueued>>20 - 1, MaxQueued>>20 + 6
	answered, causes := make(chan struct{}, 1+sent), make(chan error, sent)
	stuck, well := serve(t, 1, make(chan struct{}, 1)), serve(t, 1+sent, answered)
	var background sync.WaitGroup
	r := New(Host{Go: background.Go, Failing: func(_ group.Addr, cause error) { causes <- cause }})
	defer background.Wait()
	defer r.Close()
	r.SetPeers("map", []group.Addr{stuck, well})
	var b Batch
	b.Add([]byte("channel"), make([]byte, size))
	for i := range 1 + sent {
		if i < sent {
			r.Send(&b, replication.Access{})
		}
		select {
		case <-answered:
		case <-time.After(30 * time.Second):
			t.Fatalf("the other peer did not get request %d", i)
		}
	}
	if _, dropped := r.Counts(); dropped != sent-fit || len(causes) != 1 || !errors.Is(<-causes, errFull) {
		t.Errorf("%d messages were dropped; want %d, and one report of a full queue", dropped, sent-fit)
	}
}
