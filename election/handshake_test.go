package election

import (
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
	self := member.contact()
	ours, stranger := member.self.Load().Cluster, card{contact: caller.contact()}
	recovered, foreign := ours, ours
	recovered.Generation++
	foreign.ID = group.ClusterID(randomID())
	in := func(cluster lineage) card { return card{contact: stranger.contact, Cluster: cluster, Stage: waiting} }

	for _, tc := range []struct {
		offer offer
		want  refusal
	}{
		{offer{Purpose: forGreeting, To: self.ID, Token: "", From: stranger}, refusedToken},
		{offer{Purpose: forLink, To: self.ID, Token: stranger.Token, From: in(ours)}, refusedToken},
		{offer{Purpose: forRaft, To: self.ID, Token: "", From: in(ours)}, refusedToken},
		{offer{Purpose: forRaft, To: stranger.ID, Token: self.Token, From: in(ours)}, refusedMember},
		{offer{Purpose: forRaft, To: self.ID, Token: self.Token, From: stranger}, refusedCluster},
		{offer{Purpose: forLink, To: self.ID, Token: self.Token, From: in(foreign)}, refusedCluster},
		{offer{Purpose: forRaft, To: self.ID, Token: self.Token, From: in(recovered)}, refusedCluster},
		{offer{Purpose: forRaft, To: self.ID, Token: self.Token, From: in(ours)}, ""},
	} {
		conn, err := net.Dial("tcp", member.addr.String())
		if err != nil {
			t.Fatal(err)
		}
		got, err := caller.shakeHands(conn, &tc.offer)
		conn.Close()
		if err != nil || got.Refusal != tc.want {
			t.Errorf("%+v: got %q, %v; want %q", tc.offer, got.Refusal, err, tc.want)
		}
		if tc.want == refusedToken && (got.From.contact != contact{ID: self.ID} || len(member.book.all()) != 0) {
			t.Errorf("a caller without the token was told %+v, or remembered", got.From)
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
