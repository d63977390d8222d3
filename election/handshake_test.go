package election

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
)

func TestHandshakeChecks(t *testing.T) {
	w := newWorld(t, 1)
	w.protected = true
	w.mute.Store(true)
	member := w.formed(1)[0]
	w.quorum = 0
	caller := w.start(1)[0]
	right, ours := member.contact(), member.self.Load().Cluster
	noToken, otherID, recovered := right, right, ours
	noToken.Token, otherID.ID = "", group.SentinelID(randomID())
	recovered.Generation++

	for _, why := range []purpose{forGreeting, forLink, forRaft} {
		if _, _, err := caller.connect(t.Context(), noToken, why, ours); !errors.Is(err, refusedToken) {
			t.Errorf("%s without a token: %v", why, err)
		}
	}
	if len(member.book.all())+len(caller.book.all()) != 0 {
		t.Error("a refused handshake taught someone something")
	}
	for _, tc := range []struct {
		to   contact
		as   lineage
		want error
	}{{otherID, ours, refusedMember}, {right, lineage{}, refusedCluster}, {right, recovered, refusedCluster}, {right, ours, nil}} {
		if _, _, err := caller.connect(t.Context(), tc.to, forRaft, tc.as); !errors.Is(err, tc.want) {
			t.Errorf("got %v, want %v", err, tc.want)
		}
	}
	for want, args := range map[string][]string{"-NOPROTO": {"2", "{}"}, "-ERR": {protocol, "{}"}, "-ERR malformed": nil} {
		client, server := net.Pipe()
		go member.Accept(server, args, true)
		if reply, _ := io.ReadAll(client); !strings.HasPrefix(string(reply), want) {
			t.Errorf("%q: got %q, want %s", args, reply, want)
		}
	}
}

func TestAWrongPasswordIsNamedOnceAndNoSecretIsLogged(t *testing.T) {
	w := newWorld(t, 2)
	w.password = "right-secret"
	all := w.formed(3)
	all[2].kill()
	w.tweak = func(_ *sentinel, cfg *Config) {
		cfg.Credentials = func() (string, string) { return "user", "wrong-secret" }
	}
	all[2].start()
	logs := func() (text string) {
		all[2].locked(func() { text = w.logs.String() })
		return text
	}
	w.eventually("a complaint about each peer", func() bool { return strings.Count(logs(), "refuses our credentials") >= 2 })
	all[0].put("cache", 1)
	if count := strings.Count(logs(), "refuses our credentials"); count != 2 {
		t.Errorf("%d complaints", count)
	}
	for _, s := range all {
		if strings.Contains(logs(), s.contact().Token) || strings.Contains(logs(), "-secret") {
			t.Error("a secret is in the log")
		}
	}
	if got := rejected("-ERR unknown command 'PICKET', with args beginning with: 'token'"); strings.Contains(string(got), "token") {
		t.Errorf("the reply is quoted: %s", got)
	}
}
