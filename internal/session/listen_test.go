package session

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/conf"
)

func TestStranger(t *testing.T) {
	users := func(password string) *acl.Users {
		table := command.NewTable(func(b command.Builtin) command.Builtin { return b })
		users, err := Secure(table, &conf.Common{RequirePass: password})
		if err != nil {
			t.Fatal(err)
		}
		return users
	}
	for _, c := range []struct {
		protected bool
		password  string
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
		if got := Stranger(c.protected, users(c.password), netip.MustParseAddr(c.remote)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if !Stranger(true, users(""), netip.Addr{}) {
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
