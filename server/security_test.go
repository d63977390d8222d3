package server_test

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/tlsconf"
	"github.com/picket-ha/picket/internal/tlsconf/tlstest"
)

func configFile(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "redis.conf")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestChangingAUserReachesItsConnections(t *testing.T) {
	t.Parallel()
	n := start(t, configFile(t, "user app on >pw ~* &a &b* +@all"))
	idle, hearsA, hearsB := n.dial(), n.dial(), n.dial()
	for _, c := range []*client{idle, hearsA, hearsB} {
		c.want("auth app pw", "OK")
	}
	hearsA.want("subscribe a", "[subscribe a 1]")
	hearsB.want("psubscribe b*", "[psubscribe b* 1]")
	idle.send("multi", "set k v")
	idle.expect("OK", "QUEUED")

	n.want("acl setuser app resetchannels &a -set off", "OK")
	hearsB.expectClosed()
	n.want("publish a m", "1")
	idle.want("exec", "[-NOPERM ACLs rules changed...")
	n.want("exists k", "0")
	n.want("auth app pw", "-WRONGPASS...")
	n.wantField("acl_access_denied_cmd", "1")

	idle.want("acl deluser app", "1")
	idle.expectClosed()
	hearsA.expect("[message a m]")
	hearsA.expectClosed()
}

func TestRewriteKeepsUsers(t *testing.T) {
	t.Parallel()
	n := start(t, configFile(t, "user gone on nopass +@all", "user default on nopass ~* &* +@all"))
	c := n.dial()
	c.send("acl deluser gone", `acl setuser app on >pw ~"a +get (%W~b +set)`, "config set requirepass next", "config rewrite")
	c.expect("1", "OK", "OK", "OK")
	want := c.do("acl", "list")
	n.terminate()
	<-n.exited
	n.run()
	c = n.dial()
	c.want("acl list", "-NOAUTH...")
	c.want("auth next", "OK")
	if got := c.do("acl", "list"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	c.want("acl setuser default nopass", "OK") // for the harness to stop it
}

func TestRenamedCommands(t *testing.T) {
	t.Parallel()
	master := start(t)
	replica := start(t, configFile(t, `rename-command DEL ""`, "rename-command get Fetch", `rename-command DEBUG ""`, "user app on nopass ~* +get"))
	replica.follow(master.addr)
	replica.awaitLevel(master)
	master.want("mset a 1 b 2", "OK")
	master.want("del a", "1")
	replica.awaitLevel(master)
	replica.want("del b", "-ERR unknown command...")
	replica.want("get b", "-ERR unknown command...")
	c := replica.dial()
	c.send("auth app x", "FETCH a", "fetch b")
	c.expect("OK", "nil", "2")
}

func TestUnixSocket(t *testing.T) {
	t.Parallel()
	n := start(t, "--unixsocket", "s", "--unixsocketperm", "640")
	path := filepath.Join(n.dir, "s")
	conn, err := net.Dial("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	if got := newClient(t, conn).do("client", "info"); !strings.Contains(got, " addr="+path+":0 ") {
		t.Errorf("got %s", got)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o640 {
		t.Errorf("the mode is %v", info.Mode())
	}
	n.stop()
	if _, err := os.Stat(path); err == nil {
		t.Error("the socket outlives the server")
	}
}

func TestTLSCarriesMoreThanItsBuffersHold(t *testing.T) {
	t.Parallel()
	id := tlstest.NewAuthority(t, "ours").Issue("all")
	store, err := tlsconf.Open(id.Options(), zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	l, addr := listen(t)
	l.Close()
	master := start(t, configFile(t, append(id.Lines(), "tls-port "+strconv.Itoa(addr.Port))...))
	master.fill("early", 300, 10<<10)
	replica := start(t, configFile(t, append(id.Lines(), "tls-replication yes")...))
	replica.follow(addr)
	replica.awaitLevel(master)

	socket, err := net.Dial("tcp", addr.String())
	if err != nil {
		t.Fatal(err)
	}
	c, big := newClient(t, store.Client(socket)), strings.Repeat("0123456789", 200<<10)
	// While the write waits, the server stops reading, and then has to resume.
	master.want("client pause 200 write", "OK")
	c.send("set big "+big, "set again "+big, "get big", "get big", "get again", "quit")
	c.expect("OK", "OK", big, big, big, "OK")
	c.expectClosed()
	replica.awaitLevel(master)
	replica.wantSameData(master)

	master.want("config set tls-cert-file nowhere", "-ERR CONFIG SET failed...")
	master.want("config get tls-cert-file", "[tls-cert-file "+id.CertFile+"]")
}
