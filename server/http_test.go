package server_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/server/engine"
)

// webNode is a server with an HTTP port.
type webNode struct {
	*node
	host string
}

// withHTTP restarts n with an HTTP port.
func withHTTP(n *node) webNode {
	n.stop()
	for args := n.args; ; {
		l, addr := listen(n.t)
		l.Close()
		n.args = slices.Concat(args, []string{"--http-listen", addr.String()})
		if n.run() {
			return webNode{n, addr.String()}
		}
	}
}

// get takes a path, which may follow "user:password@".
func (n webNode) get(path string) (status int, body string) {
	n.t.Helper()
	login, path, _ := strings.Cut(path, "/")
	response, err := http.Get("http://" + login + n.host + "/" + path)
	if err != nil {
		n.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		n.t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func (n webNode) wantPage(path string, status int, parts ...string) {
	n.t.Helper()
	got, body := n.get(path)
	if got != status {
		n.t.Fatalf("%s gave %d, want %d:\n%.500s", path, got, status, body)
	}
	for _, part := range parts {
		if !strings.Contains(body, part) {
			n.t.Errorf("%s lacks %q:\n%s", path, part, body)
		}
	}
}

func (n webNode) awaitPass(path string) {
	n.t.Helper()
	eventually(n.t, path+" passes", func() bool {
		status, _ := n.get(path)
		return status == http.StatusOK
	})
}

func newWebGroup(t *testing.T) (g *syncGroup, master, replica webNode) {
	master, replica = withHTTP(start(t)), withHTTP(start(t))
	g = enrol(t, master.node, replica.node)
	master.awaitPass("/master")
	replica.awaitPass("/replica")
	return g, master, replica
}

func TestDeposedMasterFailsTheCheck(t *testing.T) {
	t.Parallel()
	g, old, next := newWebGroup(t)
	old.wantPage("/replica", 503, "not a replica")
	next.wantPage("/master", 503, "not the master")

	g.enter(group.Fencing, g.replica)
	next.wantPage("/readyz", 503, "being changed")
	g.choose(g.replica)
	g.tell(g.replica)
	next.awaitPass("/master")
	// Nobody has told it, and it is otherwise well.
	old.wantPage("/master", 503, "no answer in time")
	old.wantField("role", "master")
	old.wantPage("/livez", 200)

	g.tell(g.master)
	old.wantPage("/master", 503, "not the master")
	old.awaitLevel(g.replica)
	old.wantPage("/readyz", 503, "not in the in-sync set")
}

func TestChecksOfAMasterThatMayNotServe(t *testing.T) {
	t.Parallel()
	g, master, _ := newWebGroup(t)
	g.enter(group.Draining, g.master, g.replica)
	master.wantPage("/master", 503, "being changed")

	master.restart()
	master.wantPage("/livez", 200)
	for _, path := range []string{"/master", "/replica", "/readyz"} {
		master.wantPage(path, 503, "serving no data")
	}
}

func TestLongScriptIsAliveButNotReady(t *testing.T) {
	t.Parallel()
	n := withHTTP(start(t, "--busy-reply-threshold", "1"))
	n.dial().write("EVAL \"while true do end\" 0\r\n")
	eventually(t, "the script is busy", func() bool { return strings.HasPrefix(n.do("PING"), "-BUSY") })
	n.awaitPass("/livez")
	n.wantPage("/readyz", 503)
	n.want("SCRIPT KILL", "OK")
	n.awaitPass("/readyz")
}

func TestMetricsShowAFailingDisk(t *testing.T) {
	t.Parallel()
	n := withHTTP(start(t))
	n.want("SET k v", "OK")
	n.wantPage("/metrics", 200, "picket_server_disk_failing 0\n", "picket_server_changes_since_save 1\n")
	obstacle := filepath.Join(n.dir, "dump.rdb.tmp")
	if err := os.MkdirAll(filepath.Join(obstacle, "full"), 0o700); err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(obstacle)
	n.want("BGSAVE", "Background saving started")
	eventually(t, "the metric shows it", func() bool {
		_, body := n.get("/metrics")
		return strings.Contains(body, "picket_server_disk_failing 1\n")
	})
}

func TestPagesAreForThoseWhoMayRunInfo(t *testing.T) {
	t.Parallel()
	n := withHTTP(start(t, configFile(t, "requirepass hunter2", "user scraper on >pw +info", "user app on >pw ~* +@read")))
	c := n.dial()
	c.send("AUTH hunter2", "SET secret-key v EX 100", "GET secret-key", "INCR secret-key")
	c.expect("OK", "OK", "v", "-ERR...")

	n.awaitPass("/master")
	for _, page := range []string{"/metrics", "/status"} {
		n.wantPage(page, 401)
		n.wantPage("scraper:wrong@"+page, 401)
		n.wantPage("app:pw@"+page, 403, "'info'")
		if status, body := n.get(":hunter2@" + page); status != 200 || strings.Contains(body, "hunter2") || strings.Contains(body, "secret-key") {
			t.Errorf("%s gave %d:\n%s", page, status, body)
		}
	}
	n.wantPage("scraper:pw@/metrics", 200, "picket_server_master 1\n", `picket_server_expiring_keys{db="0"} 1`+"\n",
		`picket_server_commands_total{command="get"} 1`+"\n", `picket_server_command_errors_total{command="incr"} 1`+"\n", "go_goroutines")

	var report engine.Report
	_, body := n.get("scraper:pw@/status")
	if err := json.Unmarshal([]byte(body), &report); err != nil || report.Role != "master" || report.Data.Hits != 1 {
		t.Errorf("%v: %s", err, body)
	}
	c.want("ACL SETUSER scraper off", "OK")
	n.wantPage("scraper:pw@/metrics", 401)
}
