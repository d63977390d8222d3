package session

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"
)

func TestStranger(t *testing.T) {
	for _, c := range []struct {
		protected bool
		password  Password
		remote    string
		want      bool
	}{
		{true, "", "192.0.2.1", true},
		{true, "", "2001:db8::1", true},
		{true, "", "127.0.0.1", false},
		{true, "", "::1", false},
		{true, "", "::ffff:127.0.0.1", false},
		{true, "secret", "192.0.2.1", false},
		{false, "", "192.0.2.1", false},
	} {
		if got := Stranger(c.protected, c.password, netip.MustParseAddr(c.remote)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if !Stranger(true, Password(""), netip.Addr{}) {
		t.Error("an unknown address is trusted")
	}
}

func TestListen(t *testing.T) {
	const absent = "192.0.2.1" // reserved for documentation
	listeners, err := Listen([]string{"-" + absent, "127.0.0.1"}, 0)
	if err != nil || len(listeners) != 1 {
		t.Fatalf("with an optional address: %v, %v", listeners, err)
	}
	defer listeners[0].Close()

	if _, err := Listen([]string{"-127.0.0.1"}, listeners[0].Addr().(*net.TCPAddr).Port); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("on a port in use: %v", err)
	}
	for _, bind := range [][]string{{"127.0.0.1", absent}, {"-" + absent}, nil} {
		if _, err := Listen(bind, 0); err == nil {
			t.Errorf("bind %q succeeded", bind)
		}
	}
}
