package monitor

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

var park = group.Step{Action: group.Park, Run: "run1"}

func readyFake(t *testing.T) (*fake, *watched) {
	t.Parallel()
	f := newFake(t)
	w := watch(t, Config{Addr: f.addr, Settings: settings(never)})
	w.ready()
	return f, w
}

func TestChecksComeBeforeAChange(t *testing.T) {
	f, w := readyFake(t)
	deposed := errors.New("not the leader")
	if err := w.Do(t.Context(), park, func(context.Context) error { return deposed }); !errors.Is(err, deposed) {
		t.Errorf("failed verify: %v", err)
	}
	if w.step(group.Follow, f.addr) == nil {
		t.Error("a node may follow itself")
	}
	f.set(func() { f.run = "run2" })
	if err := w.Do(t.Context(), park, nil); !errors.Is(err, ErrOtherRun) || w.Observation().Info.Run != "run2" {
		t.Errorf("other run: %v, observed %s", err, w.Observation().Info.Run)
	}
	if f.count("SLAVEOF") > 0 {
		t.Error("a change was sent")
	}
}

func TestChangeStaysOnTheProvedConnection(t *testing.T) {
	f, w := readyFake(t)
	err := w.Do(t.Context(), park, func(context.Context) error {
		f.set(func() { f.run = "run2" })
		f.closeClients()
		return nil
	})
	w.until("the new process", func(o group.Observation) bool { return o.Info.Run == "run2" })
	if err == nil || f.count("SLAVEOF") > 0 {
		t.Errorf("the change reached the new process: %v", err)
	}
}

func TestUnansweredChangeIsNotRepeated(t *testing.T) {
	f, w := readyFake(t)
	var sent atomic.Int32
	f.follow(func(_ *fakeConn, line string) string {
		if line == "SLAVEOF NO ONE" {
			sent.Add(1)
			return hangUp
		}
		return ""
	})
	if err := w.step(group.Promote, group.Addr{}); !errors.Is(err, ErrOutcomeUnknown) || sent.Load() != 1 {
		t.Errorf("sent %d times: %v", sent.Load(), err)
	}
}

func TestRefusalsAreErrors(t *testing.T) {
	f, w := readyFake(t)
	f.answer("SLAVEOF", "-LOADING dataset\r\n")
	if err := w.Do(t.Context(), park, nil); code(err) != "LOADING" {
		t.Errorf("park: %v", err)
	}
	f.answer("PICKET", "-ERR another cluster\r\n")
	err := w.Do(t.Context(), group.Step{Action: group.Deliver, Order: &group.Order{}}, nil)
	if err == nil || !strings.Contains(err.Error(), "PICKET ORDER: ERR another cluster") {
		t.Errorf("deliver: %v", err)
	}
}

// tap records each write that carries more than a probe or a hello.
type tap struct {
	net.Conn
	record func(string)
}

func (c tap) Write(p []byte) (int, error) {
	var words []string
	for line := range strings.FieldsSeq(string(p)) {
		if line[0] != '*' && line[0] != '$' {
			words = append(words, line)
		}
	}
	if !slices.Contains([]string{"PING", "HELLO", "MULTI"}, words[0]) || words[0] == "MULTI" && len(words) > 1 {
		c.record(strings.Join(words, " "))
	}
	return c.Conn.Write(p)
}

func TestWhatStepsSend(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	var mu sync.Mutex
	var writes []string
	record := func(s string) {
		mu.Lock()
		defer mu.Unlock()
		if !strings.Contains(s, "permission check") {
			writes = append(writes, s)
		}
	}
	w := watch(t, Config{Addr: f.addr, Settings: settings(never), Dial: func(ctx context.Context, addr group.Addr) (net.Conn, error) {
		conn, err := DialTCP(ctx, addr)
		return tap{conn, record}, err
	}})
	w.ready()
	const settle = " CONFIG REWRITE CLIENT KILL TYPE normal CLIENT KILL TYPE pubsub EXEC INFO"
	for action, want := range map[group.Action]string{
		group.Park:    "INFO|verify|SLAVEOF 127.0.0.1 0 INFO",
		group.Promote: "INFO|verify|MULTI SLAVEOF NO ONE" + settle,
		group.Follow:  "INFO|verify|MULTI SLAVEOF db 7" + settle,
		group.Deliver: `PICKET ORDER {"cluster":"c",`,
	} {
		step := group.Step{Action: action, Run: "run1", Master: group.Addr{Host: "db", Port: 7}, Order: &group.Order{Cluster: "c"}}
		must(t, w.Do(t.Context(), step, func(context.Context) error { record("verify"); return nil }))
		mu.Lock()
		// INFO is read again if it crossed with a probe.
		if got := strings.Join(writes, "|"); !strings.HasPrefix(got, want) {
			t.Errorf("%s sent %s", action, got)
		}
		writes = nil
		mu.Unlock()
	}
}

func TestOlderInfoNeverWins(t *testing.T) {
	f, w := readyFake(t)
	var once atomic.Bool
	held, release := make(chan struct{}), make(chan struct{})
	f.follow(func(_ *fakeConn, line string) (old string) {
		if line == "INFO" && once.CompareAndSwap(false, true) {
			f.set(func() { old = bulk(f.info()) })
			close(held)
			<-release
		}
		return old
	})
	w.Refresh()
	<-held
	err := w.Do(t.Context(), park, nil) // nor does it wait for the hung probe
	w.ready()
	close(release)
	must(t, err)
	w.pongs(1)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range append(w.seen, w.Observation()) {
		if !o.Info.IsReplica {
			t.Fatal("the INFO from before the step came back")
		}
	}
}

// A probe that is sent after a step can still run before it.
func TestStepIsObservedDespiteALaterProbe(t *testing.T) {
	f, w := readyFake(t)
	f.follow(func(c *fakeConn, line string) string {
		if since := time.Now(); strings.HasPrefix(line, "SLAVEOF") && !c.inMulti {
			w.Refresh()
			for !w.Observation().InfoAt.After(since) && t.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
		}
		return ""
	})
	must(t, w.Do(t.Context(), park, nil))
	if !w.Observation().Info.IsReplica {
		t.Error("Do returned before its effect was observed")
	}
}

func TestSlowVerifyIsNoSilence(t *testing.T) {
	f, w := readyFake(t)
	w.Update(settings(time.Second), nil)
	must(t, w.Do(t.Context(), park, func(context.Context) error { w.pongs(12); return nil }))
	w.neverWas(group.Unknown, group.Down)
	if f.count("SLAVEOF") != 1 {
		t.Errorf("%d changes", f.count("SLAVEOF"))
	}
}

func TestStepsTakeTurns(t *testing.T) {
	_, w := readyFake(t)
	var inside atomic.Int32
	var steps sync.WaitGroup
	for range 20 {
		steps.Go(func() {
			err := w.Do(t.Context(), park, func(context.Context) error {
				defer inside.Add(-1)
				if inside.Add(1) > 1 {
					return errors.New("two steps at once")
				}
				time.Sleep(time.Millisecond)
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	steps.Wait()
}
