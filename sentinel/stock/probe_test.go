package stock

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
)

// serve answers requests, joined by spaces, from a table until it is stopped.
func serve(t *testing.T, replies map[string]string) (addr group.Addr, stop func()) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			context.AfterFunc(ctx, func() { conn.Close() })
			wg.Go(func() {
				r := resp.NewReader(conn, readBuffer)
				for args, err := r.ReadCommand(); err == nil; args, err = r.ReadCommand() {
					_, _ = io.WriteString(conn, replies[string(bytes.Join(args, []byte(" ")))])
				}
			})
		}
	})
	stop = func() {
		l.Close()
		cancel()
		wg.Wait()
	}
	t.Cleanup(stop)
	return at(l.Addr().(*net.TCPAddr).Port), stop
}

func TestProberFindings(t *testing.T) {
	type probe struct {
		name string
		addr group.Addr
		f    Finding
	}
	var mu sync.Mutex
	found := map[probe]bool{}
	p := NewProber(ProbeConfig{
		Dial: func(ctx context.Context, addr group.Addr) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr.String())
		},
		Credentials: func() (string, string) { return "user", "secret" },
		Found: func(name string, addr group.Addr, f Finding) {
			mu.Lock()
			defer mu.Unlock()
			found[probe{name, addr, f}] = true
		},
	})
	defer p.Close()
	await := func(want ...probe) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); len(want) > 0; time.Sleep(redialPause) {
			mu.Lock()
			if found[want[0]] {
				want = want[1:]
			}
			mu.Unlock()
			if time.Now().After(deadline) {
				t.Fatalf("never found %v", want)
			}
		}
	}

	const auth, info, ask = "AUTH user secret", "INFO server", "SENTINEL CKQUORUM "
	valkey, stop := serve(t, map[string]string{
		auth: "+OK\r\n", info: "+redis_mode:sentinel\r\n",
		ask + "a": "+OK 3 usable\r\n", ask + "b": "-NOQUORUM 1 usable\r\n", ask + "c": "-ERR No such master with that name\r\n",
	})
	picket, _ := serve(t, map[string]string{auth: "+OK\r\n", info: "$19\r\nx\r\npicket_version:1\r\n"})
	locked, _ := serve(t, map[string]string{auth: "-WRONGPASS\r\n", info: "-NOAUTH\r\n", ask + "a": "-NOAUTH\r\n"})
	frozen, _ := serve(t, nil)
	p.Probe("a", []group.Addr{valkey, picket, locked, frozen})
	p.Probe("b", []group.Addr{valkey})
	p.Probe("c", []group.Addr{valkey})
	await(probe{"a", valkey, Electable}, probe{"b", valkey, Unelectable}, probe{"c", valkey, NotWatching},
		probe{"a", picket, NotWatching}, probe{"a", locked, NoAnswer}, probe{"a", frozen, NoAnswer})
	stop()
	await(probe{"a", valkey, Refused}, probe{"b", valkey, Refused})

	for _, name := range []string{"a", "b", "c"} {
		p.Probe(name, nil)
	}
	p.tasks.Wait() // with nothing to probe, nothing runs
}
