package tlsconf_test

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/tlsconf"
	"github.com/picket-ha/picket/internal/tlsconf/tlstest"
)

const patience = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, o tlsconf.Options, log zerolog.Logger) *tlsconf.Store {
	t.Helper()
	store, err := tlsconf.Open(o, log)
	must(t, err)
	return store
}

// serve answers each connection with one byte.
func serve(t *testing.T, store *tlsconf.Store) (addr string) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := store.Listen(inner)
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_, _ = io.CopyN(conn, conn, 1)
			conn.Close()
		}
	}()
	return l.Addr().String()
}

func visit(t *testing.T, o tlsconf.Options, addr string) error {
	socket, err := net.Dial("tcp", addr)
	must(t, err)
	conn := open(t, o, zerolog.Nop()).Client(socket)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	if _, err = conn.Write([]byte{1}); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return err
}

func TestWhoIsTrusted(t *testing.T) {
	ca, other := tlstest.NewAuthority(t, "ours"), tlstest.NewAuthority(t, "theirs")
	good, foreign, expired := ca.Issue("good").Options(), other.Issue("foreign").Options(), ca.IssueUntil("old", time.Now().Add(-time.Hour)).Options()
	foreign.CAFile = ca.File
	anonymous := tlsconf.Options{CAFile: ca.File}
	with := func(o tlsconf.Options, auth tlsconf.ClientAuth, protocols string) tlsconf.Options {
		o.AuthClients, o.Protocols = auth, protocols
		return o
	}
	twoFaced := foreign
	twoFaced.ClientCertFile, twoFaced.ClientKeyFile = good.CertFile, good.KeyFile
	for name, c := range map[string]struct {
		server, client tlsconf.Options
		want           string
	}{
		"mutual":               {good, good, ""},
		"TLS 1.2":              {with(good, "", "TLSv1.2"), good, ""},
		"a client certificate": {good, twoFaced, ""},
		"optional and absent":  {with(good, tlsconf.Optional, ""), anonymous, ""},
		"unasked":              {with(good, tlsconf.Unasked, ""), foreign, ""},
		"optional and foreign": {with(good, tlsconf.Optional, ""), foreign, "rejects our certificate"},
		"anonymous client":     {good, anonymous, "rejects our certificate"},
		"expired client":       {good, expired, "rejects our certificate"},
		"foreign server":       {foreign, good, "unknown authority"},
		"expired server":       {expired, good, "expired"},
		"no CA":                {good, tlsconf.Options{}, "unknown authority"},
		"no common version":    {with(good, "", "TLSv1.3"), with(good, "", "TLSv1.2"), "protocol version"},
	} {
		err := visit(t, c.client, serve(t, open(t, c.server, zerolog.Nop())))
		if (err == nil) != (c.want == "") || !strings.Contains(tlsconf.Refusal(err), c.want) {
			t.Errorf("%s: got %v, which reads %q", name, err, tlsconf.Refusal(err))
		}
	}
}

type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func (l logLines) await(t *testing.T, text string) {
	t.Helper()
	for timeout := time.After(patience); ; {
		select {
		case line := <-l:
			if strings.Contains(line, text) {
				return
			}
		case <-timeout:
			t.Fatalf("the log lacks %q", text)
		}
	}
}

func TestReloadOutlastsAHalfWrittenFile(t *testing.T) {
	t.Parallel()
	old, next := tlstest.NewAuthority(t, "old"), tlstest.NewAuthority(t, "next")
	id, log := old.Issue("server"), make(logLines, 100)
	before, after := old.Issue("client").Options(), next.Issue("client").Options()
	before.CAFile = tlstest.Bundle(t, old)
	store := open(t, id.Options(), zerolog.New(log))
	defer store.Watch()()
	addr := serve(t, store)

	both, err := os.ReadFile(tlstest.Bundle(t, next, old))
	must(t, err)
	must(t, os.WriteFile(id.CAFile, both[:len(both)-100], 0o600))
	log.await(t, "incomplete")
	must(t, visit(t, before, addr))

	id.Become(t, next.Issue("server"))
	must(t, os.WriteFile(id.CAFile, both, 0o600))
	log.await(t, "reloaded")
	must(t, visit(t, after, addr))
	if visit(t, before, addr) == nil {
		t.Error("the old certificate is still in use")
	}
}

func TestSilentConnectionsKeepNobodyOut(t *testing.T) {
	t.Parallel()
	o := tlstest.NewAuthority(t, "ours").Issue("both").Options()
	addr := serve(t, open(t, o, zerolog.Nop()))
	var silent []net.Conn
	for range 1100 {
		conn, err := net.Dial("tcp", addr)
		must(t, err)
		defer conn.Close()
		silent = append(silent, conn)
	}
	must(t, visit(t, o, addr))
	must(t, silent[0].SetDeadline(time.Now().Add(5*time.Second))) // before the handshake's own limit
	if _, err := silent[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest has not given way: %v", err)
	}
}
