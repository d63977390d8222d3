package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/notify/webhook"
)

// tool runs picket against a sentinel, and checks its exit status and its output.
func (r rig) tool(asked *lab.Process, line string, code int, patterns ...string) {
	r.t.Helper()
	cmd := command(r.t, strings.Fields(line)...)
	cmd.Env = append(cmd.Env, "PICKET_SENTINEL="+asked.Addr.String())
	out, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code {
		r.t.Fatalf("picket %s: exit status %d, want %d\n%s", line, got, code, out)
	}
	wantText(r.t, string(out), patterns...)
}

// waitStatus waits until a sentinel's status satisfies ok.
func (r rig) waitStatus(asked *lab.Process, what string, ok func(status.Cluster) bool) {
	r.t.Helper()
	must(r.t, lab.Wait(r.ctx, what, func(ctx context.Context) error {
		text, err := asked.Do(ctx, "PICKET", "STATUS").Text()
		var doc status.Cluster
		if err == nil && (json.Unmarshal([]byte(text), &doc) != nil || !ok(doc)) {
			return fmt.Errorf("the status is %s", text)
		}
		return err
	}))
}

func isReady(c status.Cluster) bool { return len(c.Groups) > 0 && c.Groups[0].Readiness.Ready }

func hindered(kind string) func(status.Cluster) bool {
	return func(c status.Cluster) bool {
		return slices.ContainsFunc(c.Groups[0].Readiness.Obstacles, func(o status.Obstacle) bool { return o.Kind == kind })
	}
}

func quoted(p *lab.Process) string { return regexp.QuoteMeta(p.Addr.String()) }

func TestStatusForetellsTheFailover(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		spec := kind.spec(t)
		spec.Servers[2].Config = append(slices.Clone(spec.Servers[2].Config), "replica-priority 10")
		r := start(t, spec)
		follower := lab.Except(r.Sentinels, r.leader())[0]
		mode := map[bool]string{true: "sync", false: "async"}[kind.sync]
		r.tool(follower, "status --wait 1m", 0, "mymaster: "+mode, "3 of 3 up", "would work now, to "+quoted(r.Servers[2]))
		r.Servers[0].Kill()
		r.wantMaster(r.Servers[2])

		r.do(r.Servers[1], "CONFIG", "SET", "replica-priority", "0")
		r.waitStatus(follower, "the priority to matter", hindered("no-good-replica"))
		r.tool(follower, "status", 2, "would not work", quoted(r.Servers[1])+" has replica-priority 0", "To do: ")
		r.tool(follower, "switchover mymaster", 1, "No suitable replica", "has replica-priority 0")

		lab.Kill(lab.Except(r.Sentinels, follower)...)
		r.waitStatus(follower, "the majority to be missed", hindered("no-majority"))
		r.tool(follower, "status", 2, "1 of 3 up, no leader", "reaches 1 of 3", quoted(r.Servers[2])+" +master +up")
		follower.Kill()
		r.tool(follower, "status", 1, "connection refused")
	})
}

func TestOperatorsCommands(t *testing.T) {
	t.Parallel()
	r := start(t, picket.spec(t))
	asked, absent := r.Sentinels[0], r.Sentinels[2]
	r.tool(asked, "status --wait 1m", 0)
	r.tool(asked, "switchover mymaster --to "+r.Servers[2].Addr.String(), 0, quoted(r.Servers[2])+" took over from "+quoted(r.Servers[0]), `draining [\d.]+m?s, promoting`)
	r.wantMaster(r.Servers[2])
	r.tool(asked, "switchover mymaster --to "+r.Servers[2].Addr.String(), 0, "master already")
	r.tool(asked, "switchover other", 1, "No such master")
	r.tool(asked, "__complete switchover my", 0, "(?m)^mymaster$")
	r.tool(asked, "group pause mymaster --for 1h", 0)
	r.tool(asked, "status", 2, "paused for another", "picket group resume mymaster")
	r.tool(asked, "group resume mymaster", 0)

	must(t, lab.Terminate(r.ctx, absent))
	r.waitStatus(asked, "a leader", func(c status.Cluster) bool { return isReady(c) && c.Groups[0].WatchersUp == 2 })
	missed := quoted(absent) + " +NOT REACHED: connection refused"
	r.tool(asked, "group set mymaster parallel-syncs 5", 0, missed, quoted(asked)+" +set")
	r.tool(asked, "group set mymaster rename-command a b", 1, missed)
	r.tool(asked, "group set mymaster quorum none", 1, "Invalid argument")
	r.tool(asked, "group add mymaster 127.0.0.1:1", 1, "already")
	r.tool(asked, "group add twin "+r.Servers[1].Addr.String(), 1, "a node of the group mymaster")
	r.tool(asked, "group remove mymaster", 1, missed, "still watched on "+quoted(absent))

	r.up(absent)
	r.tool(absent, "events --failovers", 0, "a switchover was requested", "draining")
	r.tool(asked, "group remove mymaster", 0, quoted(absent)+" +removed", quoted(asked)+" +does not watch it")
	r.tool(asked, "group remove mymaster", 1, "no sentinel watches")
	r.tool(asked, "group add mymaster "+r.Servers[1].Addr.String()+" parallel-syncs 7", 0, "watched by 3 sentinels, with quorum 2")
	r.waitStatus(absent, "the group to be back", func(c status.Cluster) bool { return isReady(c) && c.Groups[0].Watchers == 3 })
	if entry, err := absent.MasterEntry(r.ctx); err != nil || entry["parallel-syncs"] != "7" {
		t.Errorf("the entry is %v, %v", entry, err)
	}
}

func TestToolsLogIn(t *testing.T) {
	t.Parallel()
	spec := picket.spec(t)
	spec.Servers, spec.Sentinels, spec.Quorum, spec.Password = spec.Servers[:1], spec.Sentinels[:1], 1, "s3 cret"
	r := start(t, spec)
	r.do(r.Sentinels[0], "ACL", "SETUSER", "default", ">s3 cret")
	file := filepath.Join(t.TempDir(), "password")
	r.tool(r.Sentinels[0], "status", 1, "PICKET_PASSWORD")
	must(t, os.WriteFile(file, []byte("wrong"), 0o600))
	r.tool(r.Sentinels[0], "status --password-file "+file, 1, "does not accept")
	must(t, os.WriteFile(file, []byte("\ufeffs3 cret\r\n"), 0o600))
	r.tool(r.Sentinels[0], "status --password-file "+file, 2, "unprotected", "has no replica")
	r.tool(r.Servers[0], "status --password-file "+file, 1, "not a picket sentinel")
}

// The receiver keeps the first sentinel that tells of the failover waiting, and
// that one is killed, after the leader was killed together with the master.
func TestWebhookOutlivesItsSender(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var posts []webhook.Message
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		var m webhook.Message
		if json.NewDecoder(req.Body).Decode(&m) != nil || m.Type != status.TypeFailover {
			return
		}
		mu.Lock()
		posts = append(posts, m)
		first := len(posts) == 1
		mu.Unlock()
		if first {
			<-req.Context().Done()
		}
	}))
	t.Cleanup(receiver.Close)
	spec := picket.spec(t)
	for i := range spec.Sentinels {
		spec.Sentinels[i].Config = append(slices.Clone(spec.Sentinels[i].Config), "sentinel webhook "+receiver.URL+"/hunter2")
	}
	r := start(t, spec)
	post := func(n int) (m webhook.Message) {
		must(t, lab.Wait(r.ctx, "a post", func(context.Context) error {
			mu.Lock()
			defer mu.Unlock()
			if len(posts) <= n {
				return fmt.Errorf("there are %d", len(posts))
			}
			m = posts[n]
			return nil
		}))
		return m
	}
	lab.Kill(r.leader(), r.Servers[0])
	first := post(0)
	r.At(first.Sentinel).Kill()
	second := post(1)
	if f := second.Failover; second.ID != first.ID || second.Sentinel == first.Sentinel || f.Cause != group.CauseDown || f.From != r.Servers[0].Addr || len(f.Steps) < 2 {
		t.Errorf("after %+v came %+v, with %+v", first, second, f)
	}
	for _, p := range r.Sentinels {
		if strings.Contains(p.Log(), "hunter2") {
			t.Errorf("%s has logged the URL", p)
		}
	}
}
