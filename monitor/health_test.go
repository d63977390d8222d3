package monitor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const brief = 200 * time.Millisecond

// settle ends the eager INFO schedule, so that the next poll is far off.
func (w *watched) settle() {
	w.update(func() { w.stirredAt = time.Now().Add(-2 * eagerSpan) })
}

func TestRepliesToPing(t *testing.T) {
	for reply, want := range map[string]group.Health{
		"-LOADING dataset\r\n":     group.Up,
		"-MASTERDOWN link\r\n":     group.Up,
		"-NOAUTH required\r\n":     group.Denied,
		"-NOPERM not for you\r\n":  group.Denied,
		"-MISCONF cannot save\r\n": group.Down,
		"+OK\r\n":                  group.Down,
	} {
		t.Run(strings.Fields(reply)[0], func(t *testing.T) {
			t.Parallel()
			f := newFake(t)
			f.answer("PING", reply)
			w := watch(t, Config{Addr: f.addr, Settings: settings(time.Second)})
			since := w.becomes(want, "").LastReply
			o := w.until("down-after to pass", func(o group.Observation) bool { return o.LastReply.Sub(since) > time.Second })
			if o.Health != want || (o.Problem == "") != (want == group.Up) {
				t.Errorf("got %+v", o)
			}
		})
	}
}

func TestProtectedModeIsDenied(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.follow(func(c *fakeConn, _ string) string {
		fmt.Fprint(c, "-DENIED Redis is running in protected mode\r\n")
		return hangUp
	})
	w := watch(t, Config{Addr: f.addr, Settings: asUser(time.Second)})
	since := w.becomes(group.Denied, "protected mode").LastReply
	w.until("down-after to pass", func(o group.Observation) bool { return o.LastReply.Sub(since) > time.Second })
	w.neverWas(group.Down)
}

func TestProblemHoldsNoSecret(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.follow(func(_ *fakeConn, line string) string {
		if strings.HasPrefix(line, "AUTH") {
			return "-ERR unknown command, with args beginning with: " + line + "\r\n"
		}
		return "-NOAUTH required\r\n"
	})
	w := watch(t, Config{Addr: f.addr, Settings: asUser(never)})
	if problem := w.becomes(group.Denied, "AUTH").Problem; strings.Contains(problem, "s3cret") {
		t.Error(problem)
	}
}

func TestRefusalIsNoCrashUnlessAsked(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	s := settings(never)
	s.FailoverOnCrash = false
	was := watch(t, Config{Addr: f.addr, Settings: s})
	was.ready()
	f.crash()
	unseen := watch(t, Config{Addr: f.addr, Settings: settings(never)})
	for _, w := range []*watched{was, unseen} {
		w.becomes(group.Unknown, "refused")
		w.neverWas(group.Down)
		s.DownAfter = brief
		w.Update(s, nil)
		w.becomes(group.Down, "refused")
	}
}

func TestReplyThatBreaksOffIsNoDenial(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	w := watch(t, Config{Addr: f.addr, Settings: settings(never)})
	w.ready()
	f.follow(func(c *fakeConn, line string) string {
		if line != "INFO" {
			return ""
		}
		f.listener.Close()
		fmt.Fprint(c, "$5000\r\nrun_id:")
		return hangUp
	})
	w.Refresh()
	w.becomes(group.Down, "the process is gone")
	w.neverWas(group.Denied)
}

func TestDyingProcessThatStillAccepts(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	w := watch(t, Config{Addr: f.addr, Settings: settings(never)})
	w.ready()
	var resets atomic.Int32
	f.follow(func(*fakeConn, string) string {
		if resets.Add(1) == 3 {
			f.listener.Close()
		}
		return hangUp
	})
	f.closeClients()
	w.becomes(group.Down, "the process is gone")
}

// Holding the clock's lock stops its beats and every task that reads it, as
// SIGSTOP would. The node's reply comes only after the stall.
func TestOwnStallIsNoSilence(t *testing.T) {
	t.Parallel()
	const downAfter = time.Second
	f := newFake(t)
	w := watch(t, Config{Addr: f.addr, Settings: settings(downAfter)})
	w.ready()
	asked, woken := make(chan struct{}, 1), make(chan struct{})
	f.follow(func(*fakeConn, string) string {
		select {
		case asked <- struct{}{}:
		default:
		}
		<-woken
		return ""
	})
	<-asked
	w.monitor.clock.mu.Lock()
	time.Sleep(downAfter * 3 / 2)
	w.monitor.clock.mu.Unlock()
	w.onAlarm()
	close(woken)
	w.pongs(2)
	w.neverWas(group.Down)
}

func TestSlowNodeIsNotDown(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.follow(func(_ *fakeConn, line string) string {
		if line == "PING" {
			time.Sleep(2 * briefAttempt)
		}
		return ""
	})
	w := watch(t, Config{Addr: f.addr, Settings: settings(2 * time.Second)})
	w.ready()
	w.pongs(3)
	w.neverWas(group.Unknown, group.Down)
}

// The old connections stay silent after the partition, and so do the dials that
// began during it.
func TestPartitionHeals(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	var cut atomic.Bool
	w := watch(t, Config{Addr: f.addr, Settings: settings(brief), Dial: func(ctx context.Context, addr group.Addr) (net.Conn, error) {
		if cut.Load() {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return DialTCP(ctx, addr)
	}})
	w.ready()
	cut.Store(true)
	f.set(func() {
		dead := map[*fakeConn]bool{}
		for _, c := range f.conns {
			dead[c], c.channels = true, nil
		}
		f.script = func(c *fakeConn, _ string) string {
			if dead[c] {
				<-t.Context().Done()
			}
			return ""
		}
	})
	w.becomes(group.Down, "no reply")
	healed := time.Now()
	cut.Store(false)
	if o := w.ready(); o.InfoAt.Before(healed) {
		t.Error("Up with an INFO from before the partition")
	}
	f.set(func() { f.publish(group.HelloChannel, "back") })
	eventually(t, "a hello", func() bool { return w.heard("back") > 0 })
}

func TestNewsBringsInfo(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.set(func() { f.extra = "picket_record:0\r\n" })
	w := watch(t, Config{Addr: f.addr, Settings: settings(never)})
	w.ready()
	w.settle()
	// Polling would take far longer than a test may wait in all.
	deadline := time.Now().Add(waitLimit)
	for version := uint64(1); version <= 200 && time.Now().Before(deadline); version++ {
		if version%20 == 0 {
			f.closeClients() // so the news is missed
		}
		f.set(func() {
			f.extra = fmt.Sprintf("picket_record:%d\r\n", version)
			f.publish(group.NewsChannel, "")
		})
		w.until("the news", func(o group.Observation) bool { return o.Info.Picket.Version == version })
	}
	if got := w.Observation().Info.Picket.Version; got != 200 {
		t.Errorf("only %d changes were seen", got)
	}
}

func TestPingsAloneCallNobody(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	w := watch(t, Config{Addr: f.addr, Settings: settings(time.Second)})
	w.ready()
	w.settle()
	w.pongs(10)
	w.mu.Lock()
	defer w.mu.Unlock()
	if infos := f.count("INFO"); len(w.seen) > infos || f.count("SUBSCRIBE "+group.HelloChannel+" ") > 0 {
		t.Errorf("%d calls for %d INFOs, or a stock node was asked for news", len(w.seen), infos)
	}
}

func TestHellosAndMute(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	w := watch(t, Config{Addr: f.addr, Settings: settings(never), Hellos: func(ip string) []string {
		return []string{"from-" + ip, ""}
	}})
	eventually(t, "a hello and its repeat", func() bool { return w.heard("from-127.0.0.1") >= 2 })
	if w.LocalIP() != "127.0.0.1" || w.heard("") > 0 {
		t.Errorf("local IP %q, %d empty hellos", w.LocalIP(), w.heard(""))
	}

	w.Mute(true)
	var pings atomic.Int32
	f.follow(func(c *fakeConn, line string) string {
		if line == "PING" && c.channels != nil {
			pings.Add(1)
		}
		return ""
	})
	turn := func() {
		before := pings.Load()
		w.Hello()
		eventually(t, "a PING in place of a hello", func() bool { return pings.Load() > before })
	}
	turn()
	published := f.count("PUBLISH")
	f.set(func() { f.publish(group.HelloChannel, "strange") })
	turn()
	turn()
	if f.count("PUBLISH") != published || w.heard("strange") > 0 {
		t.Error("hellos were exchanged with a stranger")
	}
	w.Mute(false)
	eventually(t, "a hello", func() bool { return f.count("PUBLISH") > published })
}

func TestGarbageIsDown(t *testing.T) {
	for name, reply := range map[string]string{
		"huge string": "$9223372036854775000\r\n",
		"huge array":  "*99999999999\r\n",
		"deep":        strings.Repeat("*1\r\n", 5000),
		"endless":     "+" + strings.Repeat("x", 2*maxReplyBytes),
		"HTTP":        "HTTP/1.1 400 Bad Request\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFake(t)
			f.answer("", reply)
			w := watch(t, Config{Addr: f.addr, Settings: settings(brief)})
			o := w.until("a cause", func(o group.Observation) bool {
				return o.Health == group.Down && !strings.Contains(o.Problem, "no reply")
			})
			if o.Info != nil || len(o.Problem) > 300 {
				t.Errorf("got %+v", o)
			}
		})
	}
}

func TestStopEndsEverything(t *testing.T) {
	t.Parallel()
	dialled := make(chan struct{}, 1)
	var dialling atomic.Int32
	w := watch(t, Config{Addr: group.Addr{Host: "127.0.0.1", Port: 1}, Settings: settings(never),
		Dial: func(ctx context.Context, _ group.Addr) (net.Conn, error) {
			dialling.Add(1)
			defer dialling.Add(-1)
			select {
			case dialled <- struct{}{}:
			default:
			}
			<-ctx.Done()
			return nil, ctx.Err()
		}})
	<-dialled
	w.Stop()
	if dialling.Load() != 0 {
		t.Error("a dial outlived Stop")
	}
	if err := w.Do(t.Context(), group.Step{}, nil); !errors.Is(err, ErrStopped) {
		t.Errorf("step after Stop: %v", err)
	}
}
