package monitor

import (
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// crowd makes the monitor pace itself as if it watched so many nodes.
func (w *watched) crowd(nodes int64) { w.monitor.load.nodes.Store(nodes) }

func TestPingPeriods(t *testing.T) {
	for _, c := range []struct {
		nodes                      int64
		downAfter, master, replica time.Duration
	}{
		{3, 30 * time.Second, time.Second, time.Second},
		{maxPingRate, 30 * time.Second, time.Second, time.Second},
		{maxPingRate + 1, 30 * time.Second, 2 * time.Second, 4 * time.Second},
		{100 * maxPingRate, 30 * time.Second, 7500 * time.Millisecond, 10 * time.Second},
		{maxPingRate / 10, time.Second, 100 * time.Millisecond, 100 * time.Millisecond},
		{100 * maxPingRate, time.Second, time.Second / 4, time.Second / 3},
	} {
		n := &Node{monitor: new(Monitor), opts: newOptions(settings(c.downAfter), nil)}
		n.monitor.load.nodes.Store(c.nodes)
		master := n.pingPeriod()
		n.obs.Info = &group.Info{IsReplica: true, LinkUp: true}
		if replica := n.pingPeriod(); master != c.master || replica != c.replica {
			t.Errorf("%+v: a master every %v, and a replica every %v", c, master, replica)
		}
	}
}

func TestHellosInACrowd(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	w := watch(t, Config{Addr: f.addr, Settings: settings(never), Hellos: say("hi")})
	w.ready()
	w.crowd(1e9)
	more := func(count int, why string, cause func()) {
		t.Helper()
		before := w.heard("hi")
		cause()
		eventually(t, "hellos after "+why, func() bool { return w.heard("hi") >= before+count })
	}
	more(1, "a request", w.Hello)
	more(1, "a reconnect", f.closeClients)
	more(3, "stock sentinels came", func() { w.KeepHelloPeriod(true) })
}

func TestOneNodesBytesNeverAnswerForAnother(t *testing.T) {
	for name, extra := range map[string]string{"reply": "+stray\r\n", "push": ">1\r\n+stray\r\n", "part of a push": ">2\r\n"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			noisy, sound := newFake(t), newFake(t)
			noisy.answer("PING", "+PONG\r\n"+extra)
			shared := make(drivers, 1)
			defer shared.close()
			ping := func(addr group.Addr) ([]reply, error) {
				conn, err := DialTCP(t.Context(), addr)
				must(t, err)
				must(t, conn.SetDeadline(time.Now().Add(waitLimit)))
				l := &link{opts: newOptions(settings(never), nil), conn: conn, drivers: shared}
				defer l.close()
				return l.exchange(cmdPing)
			}
			for _, addr := range []group.Addr{sound.addr, noisy.addr, sound.addr} {
				if replies, err := ping(addr); addr == sound.addr && (err != nil || replies[0].text() != "PONG") {
					t.Fatalf("got %+v, %v", replies, err)
				}
			}
		})
	}
}
