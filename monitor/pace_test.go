package monitor

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// calm is a watched node with no probe due for as long as a test takes.
func calm(t *testing.T, info string) (*fake, *watched) {
	f := newFake(t)
	f.set(func() { f.extra = info })
	w := watch(t, Config{Addr: f.addr, Settings: settings(time.Hour)})
	w.ready()
	eventually(t, "the first INFOs", func() (done bool) {
		w.update(func() {
			if done = !w.infoWanted && w.holder == heldByNobody; done {
				w.stirredAt, w.infoDue = time.Time{}, time.Now().Add(time.Hour)
			}
		})
		return done
	})
	return f, w
}

func TestNewsWaitsItsTurnUnlessThisSentinelActs(t *testing.T) {
	t.Parallel()
	f, w := calm(t, "picket_stance:free\r\n")
	w.monitor.load.owedInfos.last = time.Now().Add(time.Hour)
	announce := func(run string) {
		f.set(func() {
			f.extra = "picket_stance:free\r\nmaster_replid:" + run + "\r\n"
			f.publish(group.NewsChannel, "")
		})
	}
	shows := func(id string) func(group.Observation) bool {
		return func(o group.Observation) bool { return o.Info.ReplID == id }
	}
	announce("first")
	eventually(t, "the news to be put off", func() (owed bool) {
		w.update(func() { owed = w.infoOwed })
		return owed
	})
	if shows("first")(w.Observation()) {
		t.Fatal("the news passed its turn")
	}
	w.update(func() { w.infoDue = time.Now().Add(time.Hour) })
	w.SetActing(true)
	w.until("the news that was put off", shows("first"))
	announce("second")
	w.until("later news", shows("second"))
}

func TestStepTakesTheLinkFromAProbe(t *testing.T) {
	t.Parallel()
	_, w := calm(t, "")
	var held *link
	handed := make(chan *link, 1)
	eventually(t, "an idle link", func() bool {
		w.update(func() {
			if w.holder == heldByNobody {
				held, w.holder, w.nextHolder = w.link, heldByProber, handed
			}
		})
		return held != nil
	})
	if len(handed) > 0 {
		t.Fatal("the link was taken from under a probe")
	}
	w.update(func() { w.holder = heldByNobody })
	if l := <-handed; l != held {
		t.Fatal("the step was left to dial")
	}
	w.giveBack(held)
	must(t, w.step(group.Probe, group.Addr{}))
}

func TestOlderVersionAtTheSameAddress(t *testing.T) {
	t.Parallel()
	f, w := calm(t, "redis_version:8.0.0\r\n")
	var refused atomic.Bool
	f.follow(func(_ *fakeConn, line string) string {
		if strings.HasPrefix(line, "INFO ") {
			refused.Store(true)
			return "-ERR syntax error\r\n"
		}
		return ""
	})
	// No INFO may reach the old link, whose process would have taken it.
	w.update(func() {
		f.set(func() { f.run, f.extra = "run2", "redis_version:6.2.0\r\n" })
		w.dropLink()
	})
	w.until("the new process", func(o group.Observation) bool { return o.Health == group.Up && o.Info.Run == "run2" })
	w.neverWas(group.Denied, group.Down)
	if !refused.Load() {
		t.Error("the new link asked for every section")
	}
}
