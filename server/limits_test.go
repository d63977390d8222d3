package server_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/server"
)

func TestMaxClients(t *testing.T) {
	n := start(t, "--maxclients", "1")
	first := n.dial()
	first.want("PING", "PONG")
	second := n.dial()
	second.expect("-ERR max number of clients reached")
	second.expectClosed()
	first.want("PING", "PONG")
}

func TestIdleTimeoutSparesSubscribers(t *testing.T) {
	n := start(t, "--timeout", "1")
	subscriber, idle := n.dial(), n.dial()
	subscriber.want("SUBSCRIBE a", "[subscribe a 1]")
	idle.want("PING", "PONG")
	idle.expectClosed()
	n.want("PUBLISH a hi", "1")
}

func TestQueryBufferLimit(t *testing.T) {
	n := start(t, "--client-query-buffer-limit", "1mb")
	big := strings.Repeat("x", 600<<10)
	for _, input := range []string{encode("MSET a " + big + " b " + big + " c " + big), encode("MULTI", "SET a "+big, "SET b "+big)} {
		_, _ = io.WriteString(n.dial(), input) // the server may close before the end
	}
	n.awaitField("client_query_buffer_limit_disconnections", "2")
	n.want("DBSIZE", "0")
	n.want("SET a "+big, "OK")
}

func TestOutputBufferLimits(t *testing.T) {
	n := start(t, "--client-output-buffer-limit", "pubsub 1mb 0 0 normal 0 1mb 0")
	n.dial().want("SUBSCRIBE a", "[subscribe a 1]")
	message := strings.Repeat("x", 256<<10)
	eventually(t, "the subscriber that does not read is gone", func() bool { return n.do("PUBLISH", "a", message) == "0" })

	n.fill("k", 1, 512<<10)
	n.dial().send(slices.Repeat([]string{"GET k0"}, 100)...)
	n.awaitField("client_output_buffer_limit_disconnections", "2")
}

// The client reads nothing until it has sent everything.
func TestLongPipeline(t *testing.T) {
	n := start(t)
	n.fill("k", 50_000, 10)
	n.want("DBSIZE", "50000")
	n.fill("big", 2, 8<<20)
	n.want("STRLEN big1", "8388612")
}

func writeFile(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadConfigStopsStartUp(t *testing.T) {
	for line, want := range map[string]string{
		"colour blue":                        "unknown directive",
		"replica-priority high":              "replica-priority",
		"replicaof localhost 65536":          "invalid port",
		"client-output-buffer-limit a 0 0 0": "class",
		"appendfilename a/b":                 "not the plain name",
		"save 900":                           "pairs of seconds",
		"maxmemory-policy oldest":            "allkeys-lru",
		"tls-port 6380":                      "tls-cert-file",
		"user alice on >secret +@al":         "user",
	} {
		dir := t.TempDir()
		err := server.Run(t.Context(), []string{writeFile(t, dir, "redis.conf", "bind 127.0.0.1\n"+line+"\n"), "--dir", dir})
		if err == nil || !strings.Contains(err.Error(), "redis.conf:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want the line and %q", line, err, want)
		}
	}

	dir := t.TempDir()
	writeFile(t, dir, "dump.rdb", "REDIS0011")
	if err := server.Run(t.Context(), []string{"--bind", "127.0.0.1", "--dir", dir}); err == nil || !strings.Contains(err.Error(), "dump.rdb: RDB data at byte 9") {
		t.Errorf("beside a dump: got %v", err)
	}
}

func TestConfigRewriteSurvivesRestart(t *testing.T) {
	master := start(t)
	master.want("CONFIG REWRITE", "-ERR The server is running without a config file")
	file := writeFile(t, t.TempDir(), "redis.conf", "# mine\nsave 900 1\nsave \"\"\nhz 10\nappendonly no\nslave-priority 5\n")
	n := start(t, file)
	if !strings.Contains(n.log(), "hz") {
		t.Error("the log does not name the unused directive")
	}
	n.want("CONFIG SET appendfsync sometimes", "-ERR CONFIG SET failed...")

	// This is how Redis Sentinel changes a node's role.
	bystander, c := n.dial(), n.dial()
	bystander.want("CONFIG SET replica-priority 9", "OK")
	c.send("MULTI", "SLAVEOF 127.0.0.1 "+master.port(), "CONFIG REWRITE", "CLIENT KILL TYPE normal", "CLIENT KILL TYPE pubsub", "EXEC")
	c.expect("OK", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "[OK OK ...")
	bystander.expectClosed()

	n.restart()
	n.awaitLevel(master)
	n.wantField("slave_priority", "9")
	n.want("REPLICAOF NO ONE", "OK")
	n.want("CONFIG REWRITE", "OK")
	n.restart()
	n.wantField("role", "master")
}
