package integration

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/web"
	"github.com/picket-ha/picket/sentinel/site"
)

// tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) tab {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(labtest.Program(t, "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.StartTimeout(lab.WaitLimit))
	ctx, stop := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := tab{t, ctx}
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 720))) // the browser lasts as long as its first context

	// Violations of the page's policy come here too, as does what it lacks.
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err == nil && !strings.Contains(m.Text, "net::ERR_") {
				t.Errorf("in the console: %s", m)
			}
		}
	}()
	t.Cleanup(func() { <-done })
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, lab.WaitLimit)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

// await waits until the visible text of an element matches.
func (b tab) await(selector string, patterns ...string) {
	b.t.Helper()
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join(" ").replace(/\s+/g, " ")`, selector)
	must(b.t, lab.Wait(b.ctx, selector, func(context.Context) error {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
		if err != nil {
			return err
		}
		return matches(text, patterns...)
	}))
}

// photograph takes screenshots, if -artifacts is there to keep them.
func (b tab) photograph(name string) {
	b.t.Helper()
	if flag.Lookup("test.artifacts").Value.String() != "true" {
		return
	}
	for _, scheme := range []string{"light", "dark"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		must(b.t, err)
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), name+"-"+scheme+".png"), picture, 0o600))
	}
}

func TestDashboard(t *testing.T) {
	t.Parallel()
	b := openBrowser(t)
	t.Run("through a failover", func(t *testing.T) { dashboardThroughAFailover(tab{t, b.ctx}) })
	t.Run("at 1,000 groups", func(t *testing.T) { dashboardOfACrowd(tab{t, b.ctx}) })
	t.Run("of a cluster", func(t *testing.T) { dashboardOfACluster(tab{t, b.ctx}) })
}

func dashboardThroughAFailover(b tab) {
	spec := picket.spec(b.t)
	spec.Sentinels[0].Config = []string{
		"user default on nopass allchannels +@all -picket|status -picket|history",
		"user viewer on >pw +picket|status +picket|history",
	}
	r := startWeb(b.t, spec)
	old, sentinel := r.Servers[0], r.Sentinels[0]
	b.do(chromedp.Navigate(r.url(sentinel, "viewer:pw@/")))
	b.await("#summary", "A failover would work now", "nodes up 3 / 3", "sentinels up 3 / 3")
	b.await(".node.master", old.Addr.String())
	b.await(".replicas", `(in sync lag \d+ B.*){2}`)

	next := r.crash()
	b.await(".node.master", next.Addr.String())
	b.await(".replicas", old.Addr.String()+" down")
	b.await("#failovers", "The master was down", old.Addr.String()+" → "+next.Addr.String(), `detecting [\d.]+ m?s`, `promoting [\d.]+ m?s`)
	b.photograph("failover")

	lab.Kill(r.Sentinels[1:]...)
	b.await("#summary", "no leader", "sentinels up 1 / 3")
	b.await(".readiness", "would not work", "reaches 1 of 3")
	b.photograph("minority")

	sentinel.Kill()
	b.await("#offline", "unreachable.*may no longer be true")
	b.await(".stale .node.master", next.Addr.String())
	b.photograph("stale")

	r.up(r.Sentinels...)
	b.await("body:not(.stale) #summary", "A failover would work now")
	b.await("#offline", "^$")
}

// markup is what a page must show as it is.
const markup = `<img/src/onerror="x"><b>&amp;`

// crowd is a sentinel with 1,000 groups, of which the last is in trouble.
type crowd struct{ site.Sentinel }

func (crowd) Freshen(context.Context, ...string) {}

func (crowd) OnEntry(func(status.Entry)) {}

func (crowd) History(status.Query) status.History {
	f := &status.Failover{From: group.Addr{Host: markup, Port: 1}, To: group.Addr{Host: markup, Port: 2}, Cause: markup, Lossy: true}
	return status.History{Entries: []status.Entry{{Time: time.Now(), Group: markup, Failover: f}}}
}

func (crowd) Status(...string) status.Cluster {
	c := status.Cluster{ID: "c", Self: "s", Leader: "s", Sentinels: []status.Sentinel{{ID: "s", Addr: group.Addr{Host: markup, Port: 1}, Voter: true, Up: true}}}
	for i := range 1000 {
		g := status.Group{Name: fmt.Sprintf("cache-%03d", i), Protection: status.Async, Phase: group.Steady, Quorum: 1, Watchers: 1, WatchersUp: 1}
		for host, role := range []status.Role{status.Master, status.Replica, status.Replica} {
			addr := group.Addr{Host: fmt.Sprint("192.0.2.", host+1), Port: 7000 + i}
			g.Nodes = append(g.Nodes, status.Node{Addr: addr, Role: role, State: status.Up, Lag: new(int64(i * 700)), Priority: 100})
		}
		g.Readiness = status.Readiness{Ready: true, Successor: g.Nodes[1].Addr}
		c.Groups = append(c.Groups, g)
	}
	last := &c.Groups[len(c.Groups)-1]
	last.Name, last.Readiness = markup, status.Readiness{Obstacles: []status.Obstacle{{Problem: markup, Remedy: markup}}}
	last.Nodes[1].State, last.Nodes[1].Problem = status.Denied, markup
	return c
}

// visit opens the dashboard of s, behind a path prefix.
func (b tab) visit(s site.Sentinel) {
	server := httptest.NewServer(http.StripPrefix("/proxied", site.New(s, func(string) web.Gate {
		return func(context.Context, web.Visitor) error { return nil }
	})))
	b.t.Cleanup(server.Close)
	b.do(chromedp.Navigate(server.URL + "/proxied/"))
}

func dashboardOfACrowd(b tab) {
	b.visit(crowd{})
	b.await("#cluster", "^$")
	b.await("#summary", "1 of 1,000 groups could not fail over", "nodes up 2,999 / 3,000")
	b.await("#count", "^30 of 1,000")
	for _, selector := range []string{"#sentinels", ".group:first-child h3", ".node p", ".readiness li p", ".failover h3", ".route code"} {
		b.await(selector, regexp.QuoteMeta(markup))
	}
	b.await("#failovers", "writes may be lost")
	b.photograph("crowd")

	b.do(chromedp.Click("#more"))
	b.await("#count", "^60 of 1,000")
	b.do(chromedp.SendKeys("#filter", ":7742"))
	b.await(".group h3", "^cache-742$")
	b.await(".replicas", `lag 507\.2 KB`)
	b.do(chromedp.EmulateViewport(390, 720))
	b.photograph("narrow")
}

// resharding is a sentinel with four shards, of which one is down and one is being filled.
type resharding struct{ crowd }

func (r resharding) Status(...string) status.Cluster {
	c := r.crowd.Status()
	c.Groups, c.SlotMap = c.Groups[:4], &status.SlotMap{}
	for i, g := range c.Groups {
		slots := slot.Span(slot.Slot(i*5000), slot.Slot(min(i*5000+4999, slot.Count-1)))
		c.SlotMap.Shards = append(c.SlotMap.Shards, status.Shard{Name: g.Name, Slots: slots, SlotCount: slots.Len(), Serving: true, Keys: new(int64(61 * slots.Len()))})
	}
	down := &c.SlotMap.Shards[1]
	down.Name, down.Serving, down.Keys, down.Problem = markup, false, nil, markup
	c.SlotMap.Moves = []status.Move{
		{From: markup, To: "cache-003", Slots: slot.Span(9096, 9999), SlotCount: 904, Phase: shard.Queued, Wait: markup, Tries: 2, Problem: markup},
		{From: "cache-000", To: "cache-003", Slots: slot.Span(4096, 4999), SlotCount: 904, Phase: shard.Copying, Keys: 55144, Copied: 20000},
	}
	return c
}

func dashboardOfACluster(b tab) {
	b.do(chromedp.EmulateViewport(1200, 720))
	b.visit(resharding{})
	b.await("#summary", "5,000 of 16,384 slots are not served")
	b.await("#cluster", "4 shards · 1,808 slots to move", "cache-003 1,384 slots · 84,424 keys", "copying 20,000 of 55,144 keys.*queued")
	for _, selector := range []string{"#shards .bad h3", "#shards .bad p", "#moves code", "#moves p"} {
		b.await(selector, regexp.QuoteMeta(markup))
	}
	b.photograph("cluster")
}
