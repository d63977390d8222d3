package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

// webRig is a rig whose processes have HTTP ports.
type webRig struct {
	rig
	ports map[*lab.Process]group.Addr
}

func startWeb(t *testing.T, spec lab.Spec) webRig {
	r := unstartedWeb(t, spec)
	must(t, r.Boot(r.ctx))
	return r
}

func unstartedWeb(t *testing.T, spec lab.Spec) webRig {
	r := webRig{unstarted(t, spec), map[*lab.Process]group.Addr{}}
	for _, p := range r.Processes() {
		addr, err := p.OpenHTTP()
		must(t, err)
		r.ports[p] = addr
	}
	return r
}

// url takes a path, which may follow "user:password@".
func (r webRig) url(p *lab.Process, path string) string {
	login, path, _ := strings.Cut(path, "/")
	return "http://" + login + r.ports[p].String() + "/" + path
}

// get returns status 0 and the error if there is no answer.
func get(t *testing.T, url string) (status int, body string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

// awaitPage waits until url has the status and matches the patterns, and returns it.
func awaitPage(t *testing.T, url string, want int, patterns ...string) (body string) {
	t.Helper()
	must(t, lab.Wait(t.Context(), url, func(context.Context) error {
		var status int
		if status, body = get(t, url); status != want {
			return fmt.Errorf("status %d, want %d: %s", status, want, body)
		}
		return matches(body, patterns...)
	}))
	return body
}

func matches(text string, patterns ...string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			return fmt.Errorf("no match for %q in:\n%.6000s", pattern, text)
		}
	}
	return nil
}

func example(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("..", "configs", name))
	must(t, err)
	return string(text)
}

func TestHTTPThroughAFailover(t *testing.T) {
	t.Parallel()
	spec := picket.spec(t)
	spec.Password = "hunter2"
	spec.Sentinels = lab.Nodes(3, spec.Sentinels[0].Command, "user metrics on >pw +picket|status")
	r := startWeb(t, spec)
	old, sentinel := r.Servers[0], r.Sentinels[0]
	awaitPage(t, r.url(old, "/master"), 200)
	awaitPage(t, r.url(sentinel, "/readyz"), 200)
	awaitPage(t, r.url(sentinel, "/metrics"), 200, `^picket_group_failover_ready{group="mymaster"} 1$`, `^picket_group_failovers_total.* 0$`)

	// The old master wakes with nobody there to tell it that it is deposed.
	since := time.Now()
	old.Freeze()
	r.event(since, "+switch-master", sentinel)
	next := r.converge()
	awaitPage(t, r.url(next, "/master"), 200)
	awaitPage(t, r.url(sentinel, "/events?failovers=yes&group=mymaster"), 200, `"to":"`+next.Addr.String())
	metrics := awaitPage(t, r.url(sentinel, "/metrics"), 200, `^picket_group_failovers_total.* 1$`, `^picket_group_replicas_up.* 1$`)
	lab.Kill(r.Sentinels...)
	old.Thaw()
	if status, body := get(t, r.url(old, "/master")); status != http.StatusServiceUnavailable {
		t.Errorf("the deposed master's check gave %d: %s", status, body)
	}
	awaitPage(t, r.url(next, "/master"), 200)

	must(t, sentinel.AppendConfig("requirepass hunter3"))
	r.up(sentinel)
	awaitPage(t, r.url(sentinel, "/livez"), 200)
	awaitPage(t, r.url(sentinel, "/readyz"), 503, "no leader")
	awaitPage(t, r.url(sentinel, "metrics:pw@/metrics"), 200, `^picket_sentinel_has_leader 0$`, `^picket_group_failover_ready.* 0$`)
	awaitPage(t, r.url(sentinel, "metrics:pw@/events"), 403)
	awaitPage(t, r.url(sentinel, ":hunter3@/events?last=x"), 400, `"last"`)
	for _, page := range []string{"/", "/status", "/events", "/metrics"} {
		awaitPage(t, r.url(sentinel, page), 401)
		if body := awaitPage(t, r.url(sentinel, ":hunter3@"+page), 200); strings.Contains(body, "hunter") {
			t.Errorf("%s shows a password:\n%s", page, body)
		}
	}

	metrics += awaitPage(t, r.url(next, ":hunter2@/metrics"), 200)
	for _, name := range regexp.MustCompile(`picket_(group|sentinel|server)_\w+`).FindAllString(example(t, "prometheus/alerts.yml"), -1) {
		wantText(t, metrics, `(?m)^`+name+`\b`)
	}
}

func TestPrometheusTools(t *testing.T) {
	t.Parallel()
	promtool, exporter := labtest.Program(t, "promtool"), labtest.Program(t, "prometheus-redis-exporter", "redis_exporter")
	check := func(input string, args ...string) {
		cmd := exec.CommandContext(t.Context(), promtool, args...)
		cmd.Dir, cmd.Stdin = "../configs/prometheus", strings.NewReader(input)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
	check("", "check", "config", "prometheus.yml")
	check("", "test", "rules", "alerts_test.yml")

	system := labtest.Picket(t)
	r := startWeb(t, lab.Spec{Servers: lab.Nodes(2, system.Server), Sentinels: lab.Nodes(1, system.Sentinel)})
	master, sentinel := r.Servers[0], r.Sentinels[0]
	r.do(master, "SET", "k", "v")
	for _, p := range []*lab.Process{master, sentinel} {
		check(awaitPage(t, r.url(p, "/metrics"), 200), "check", "metrics")
	}

	addr, err := r.Reserve()
	must(t, err)
	labtest.Background(t, exporter, "-web.listen-address", addr.String(), "-redis.addr", "")
	for p, want := range map[*lab.Process][]string{
		master:       {`^redis_db_keys{db="db0"} 1$`, `^redis_connected_slaves 1$`, `^redis_commands_total{cmd="set"} 1$`, `^redis_memory_used_bytes [1-9]`},
		r.Servers[1]: {`^redis_master_link_up{.*} 1$`},
		sentinel:     {`^redis_sentinel_masters 1$`, `^redis_sentinel_master_status{.*} 1$`, `^redis_sentinel_master_ok_slaves{.*} 1$`},
	} {
		awaitPage(t, fmt.Sprintf("http://%s/scrape?target=%s", addr, p.Addr), 200, append(want, `^redis_up 1$`, `^redis_exporter_last_scrape_error{err=""} 0$`)...)
	}
}

func TestHAProxyFollowsTheMaster(t *testing.T) {
	t.Parallel()
	haproxy := labtest.Program(t, "haproxy", "/usr/sbin/haproxy")
	r := startWeb(t, picket.spec(t))
	front, err := r.Reserve()
	must(t, err)
	addresses := []string{"127.0.0.1:6380", front.String()}
	for i, p := range r.Servers {
		addresses = append(addresses, fmt.Sprintf("192.0.2.2%d:6379 port 8379", i), fmt.Sprint(p.Addr, " port ", r.ports[p].Port))
	}
	config := strings.NewReplacer(addresses...).Replace(example(t, "haproxy/haproxy.cfg"))
	if strings.Contains(config, "192.0.2.") || !strings.Contains(config, front.String()) {
		t.Fatalf("the example's addresses have changed:\n%s", config)
	}
	path := filepath.Join(t.TempDir(), "haproxy.cfg")
	must(t, os.WriteFile(path, []byte("global\n maxconn 100\n"+config), 0o600))
	labtest.Background(t, haproxy, "-db", "-f", path)

	// This client would wait on a frozen master for good, unless HAProxy cut it off.
	client := goredis.NewClient(&goredis.Options{Addr: front.String(), ReadTimeout: lab.WaitLimit, MaxRetries: -1, PoolSize: 1})
	defer client.Close()
	var keys []string
	write := func() {
		key := strconv.Itoa(len(keys))
		must(t, lab.Wait(r.ctx, "a write through HAProxy", func(ctx context.Context) error { return client.Set(ctx, key, "v", 0).Err() }))
		keys = append(keys, key)
	}
	write()
	first := r.converge()
	first.Kill()
	write()
	r.up(first)
	r.converge().Freeze()
	write()
	if held := r.do(r.converge(), "DBSIZE"); held != int64(len(keys)) {
		t.Errorf("the master holds %d of %d keys", held, len(keys))
	}
}
