package loop

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// echo writes back what it receives.
type echo struct{ conn *Conn }

func (e echo) Received(data []byte) { _, _ = e.conn.Write(data) }
func (e echo) Writable()            {}
func (e echo) Ended(error)          { e.conn.Close() }

// dozing returns a loop that has waited in vain, and a client of it.
func dozing(t *testing.T) (*Loop, net.Conn) {
	t.Helper()
	l, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	addr := listener.Addr().String()
	if err := l.Listen(listener, func(c *Conn) Handler { return echo{c} }); err != nil {
		t.Fatal(err)
	}
	if waitInVain(l); l.doze.file == nil {
		t.Fatal("an idle loop does not doze")
	}
	client, err := net.Dial("tcp4", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return l, client
}

// waitInVain waits until no signal cuts that short.
func waitInVain(l *Loop) {
	for _, err := l.wait(longWait); errors.Is(err, unix.EINTR); {
		_, err = l.wait(longWait)
	}
}

func TestLoopThatMustStayAwakeDoesNotDoze(t *testing.T) {
	l, _ := dozing(t)
	l.StopListening()
	l.StayAwake(true)
	if waitInVain(l); l.doze.file != nil {
		t.Fatal("the loop dozes")
	}
	l.StayAwake(false)
	if waitInVain(l); l.doze.file == nil {
		t.Fatal("the loop does not doze again")
	}
}

func TestDozingLoopWakesForSocketsAndPosts(t *testing.T) {
	l, client := dozing(t)
	done := false
	go func() {
		defer l.Post(func() { done = true })
		for i := range byte(50) {
			got := []byte{i}
			if _, err := client.Write(got); err != nil {
				t.Error(err)
			}
			if _, err := io.ReadFull(client, got); err != nil || got[0] != i {
				t.Errorf("echo %d: %v, %v", i, got, err)
			}
		}
	}()
	// A missed wake-up would outlast the test.
	if err := l.Run(func() (time.Duration, bool) { return time.Hour, done }); err != nil {
		t.Fatal(err)
	}
}

func TestDozingLoopKeepsAnEarlierDeadline(t *testing.T) {
	l, _ := dozing(t)
	events, err := l.wait(time.Hour)
	if len(events) != 1 || err != nil {
		t.Fatalf("the new connection: %v, %v", events, err)
	}
	l.dispatch(events[0])
	if events, err := l.wait(time.Millisecond); len(events) != 0 || err != nil {
		t.Fatalf("an idle wait: %v, %v", events, err)
	}
}

func TestBusyLoopStopsDozing(t *testing.T) {
	l, _ := dozing(t)
	// Far more than it takes, since a wait that the system interrupts starts the count anew.
	for range 1000 * busyWaits {
		if _, err := l.wait(0); err != nil {
			t.Fatal(err)
		}
	}
	if l.doze.file != nil {
		t.Fatal("a busy loop still dozes")
	}
}
