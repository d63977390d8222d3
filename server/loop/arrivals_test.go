package loop

import (
	"net"
	"slices"
	"testing"
	"time"
)

// recorder keeps what it receives, and first calls before.
type recorder struct {
	expected, got string
	before        func()
}

func (r *recorder) Expect(data []byte) { r.expected += string(data) }
func (r *recorder) Writable()          {}
func (r *recorder) Ended(error)        {}

func (r *recorder) Received(data []byte) {
	r.before()
	r.got += string(data)
}

func TestPollingKeepsEachConnectionInOrder(t *testing.T) {
	l, err := New()
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	listener, err := net.Listen("unix", t.TempDir()+"/s")
	if err != nil {
		t.Fatal(err)
	}
	var clients []net.Conn
	send := func(text string) {
		for i, client := range clients {
			if _, err := client.Write([]byte(text + string(rune('0'+i)))); err != nil {
				t.Fatal(err)
			}
		}
	}
	for range 3 {
		client, err := net.Dial("unix", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		clients = append(clients, client)
	}
	send("a")

	var all []*recorder
	polled := false
	err = l.Listen(listener.(Socket), func(c *Conn) Handler {
		all = append(all, &recorder{before: func() {
			if !polled {
				polled = true
				send("b")
				c.SetReading(false)
				l.Poll()
				c.SetReading(true)
			}
		}})
		return all[len(all)-1]
	})
	if err != nil {
		t.Fatal(err)
	}
	err = l.Run(func() (time.Duration, bool) {
		return time.Hour, polled && !slices.ContainsFunc(all, func(r *recorder) bool { return len(r.got) < len("a0b0") })
	})
	for i, want := range []string{"a0b0", "a1b1", "a2b2"} {
		if r := all[i]; err != nil || r.got != want || r.expected != want {
			t.Errorf("expected %q and received %q, want %q; %v", r.expected, r.got, want, err)
		}
	}
}
