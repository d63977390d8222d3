package netns

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"
)

const patience = 20 * time.Second

func newHosts(t *testing.T, count int) (*Network, []*Host) {
	t.Helper()
	if err := Check(); err != nil {
		t.Skipf("SKIPPED: %v", err)
	}
	n, err := New()
	must(t, err)
	t.Cleanup(n.Close)
	hosts := make([]*Host, count)
	for i := range hosts {
		hosts[i], err = n.AddHost()
		must(t, err)
	}
	return n, hosts
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mailbox receives datagrams, which show one direction at a time.
type mailbox struct{ net.PacketConn }

func newMailbox(t *testing.T, h *Host) (m mailbox) {
	t.Helper()
	must(t, h.ns.do(func() (err error) {
		m.PacketConn, err = net.ListenPacket("udp", h.IP()+":7")
		return err
	}))
	t.Cleanup(func() { m.Close() })
	return m
}

func (m mailbox) send(t *testing.T, to mailbox, text string) {
	t.Helper()
	_, err := m.WriteTo([]byte(text), to.LocalAddr())
	must(t, err)
}

func (m mailbox) expect(t *testing.T, want string) {
	t.Helper()
	must(t, m.SetReadDeadline(time.Now().Add(patience)))
	buf := make([]byte, 64)
	n, _, err := m.ReadFrom(buf)
	must(t, err)
	if got := string(buf[:n]); got != want {
		t.Fatalf("received %q, want %q", got, want)
	}
}

func TestCutDropsOneDirectionOfOnePair(t *testing.T) {
	n, hosts := newHosts(t, 3)
	a, b, c := newMailbox(t, hosts[0]), newMailbox(t, hosts[1]), newMailbox(t, hosts[2])
	a.send(t, b, "before")
	b.expect(t, "before")

	must(t, n.Cut(hosts[0], hosts[1]))
	must(t, n.Cut(hosts[0], hosts[1]))
	a.send(t, b, "dropped")
	b.send(t, a, "other direction")
	a.expect(t, "other direction")
	a.send(t, c, "other receiver")
	c.expect(t, "other receiver")
	c.send(t, b, "other sender")
	b.expect(t, "other sender")

	must(t, n.Heal())
	a.send(t, b, "healed")
	b.expect(t, "healed")
}

func TestCutIsSilent(t *testing.T) {
	n, hosts := newHosts(t, 2)
	closedPort := hosts[1].IP() + ":7"
	if _, err := hosts[0].Dial(t.Context(), "tcp", closedPort); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Fatalf("before the cut: %v, want a refusal", err)
	}
	must(t, n.Cut(hosts[0], hosts[1]))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := hosts[0].Dial(ctx, "tcp", closedPort)
	if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() {
		t.Fatalf("during the cut: %v, want a timeout", err)
	}
}

func TestProcessRunsOnItsHost(t *testing.T) {
	_, hosts := newHosts(t, 1)
	var out bytes.Buffer
	cmd := exec.Command("cat", "/proc/self/net/fib_trie")
	cmd.Stdout = &out
	must(t, hosts[0].Start(cmd))
	must(t, cmd.Wait())
	if !strings.Contains(out.String(), hosts[0].IP()) {
		t.Fatalf("the process does not have the address %s:\n%s", hosts[0].IP(), &out)
	}
}

func TestMachineIsUntouched(t *testing.T) {
	look := func() (links []net.Interface, forwarding []byte) {
		links, err := net.Interfaces()
		must(t, err)
		forwarding, err = os.ReadFile("/proc/sys/net/ipv4/ip_forward")
		must(t, err)
		return links, forwarding
	}
	links, forwarding := look()
	newHosts(t, 2)
	if l, f := look(); !reflect.DeepEqual(l, links) || !bytes.Equal(f, forwarding) {
		t.Fatalf("links and forwarding went from %v %q to %v %q", links, forwarding, l, f)
	}
}

func TestDialRefusesNames(t *testing.T) {
	_, hosts := newHosts(t, 1)
	if _, err := hosts[0].Dial(t.Context(), "tcp", "localhost:7"); err == nil || !strings.Contains(err.Error(), "ParseAddr") {
		t.Fatalf("got %v, want the name refused", err)
	}
}
