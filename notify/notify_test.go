package notify

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
)

var (
	old, next = group.Addr{Host: "10.0.0.1", Port: 1}, group.Addr{Host: "10.0.0.2", Port: 2}
	master    = Master("m", old)
)

func TestPayloads(t *testing.T) {
	for want, e := range map[string]Event{
		"+sdown master m 10.0.0.1 1":                                                          master.Node(old).Event(SDown),
		"+slave slave 10.0.0.2:2 10.0.0.2 2 @ m 10.0.0.1 1":                                   master.Node(next).Event(ReplicaAdded),
		"+slave slave [::1]:2 ::1 2 @ m 10.0.0.1 1":                                           master.Replica(group.Addr{Host: "::1", Port: 2}).Event(ReplicaAdded),
		"+sentinel sentinel abc 10.0.0.2 2 @ m 10.0.0.1 1":                                    master.Sentinel("abc", next).Event(SentinelAdded),
		"+odown master m 10.0.0.1 1 #quorum 3/2":                                              master.ODown(3, 2).Because("never in a payload"),
		"+switch-master m 10.0.0.1 1 10.0.0.2 2":                                              master.Switch(next, true),
		"+monitor master m 10.0.0.1 1 quorum 2":                                               master.Monitor(2),
		"+new-epoch 4":                                                                        master.NewEpoch(4),
		"+vote-for-leader abc 4":                                                              master.Vote("abc", 4),
		"+role-change master m 10.0.0.1 1 new reported role is master":                        master.RoleChange(false),
		"-role-change slave 10.0.0.2:2 10.0.0.2 2 @ m 10.0.0.1 1 new reported role is master": master.Replica(next).RoleChange(false),
	} {
		if got := string(e.Type) + " " + e.Payload; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// recorder is the clients.
type recorder struct {
	mu       sync.Mutex
	messages []string
}

func (r *recorder) Publish(channel, payload string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.messages = append(r.messages, channel+" "+payload)
}

func (r *recorder) count(prefix string) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.messages {
		if strings.HasPrefix(m, prefix) {
			n++
		}
	}
	return n
}

func run(t *testing.T, n *Notifier) *recorder {
	r := new(recorder)
	var wg sync.WaitGroup
	wg.Go(func() { n.Run(t.Context(), r) })
	t.Cleanup(wg.Wait)
	return r
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

// withScript returns a notifier whose scripts both run body, and a function
// that reads the lines of the file "out".
func withScript(t *testing.T, body string) (n *Notifier, path string, out func() []string) {
	dir := t.TempDir()
	path = filepath.Join(dir, "script")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body), 0o755); err != nil {
		t.Fatal(err)
	}
	n = New(zerolog.Nop(), dir)
	n.SetScripts("m", Scripts{Notification: path, ClientReconfig: path})
	return n, path, func() []string {
		text, _ := os.ReadFile(filepath.Join(dir, "out"))
		return slices.Sorted(strings.Lines(string(text)))
	}
}

func TestAStuckLogHoldsUpNobody(t *testing.T) {
	unread, log := io.Pipe()
	defer unread.Close()
	n := New(zerolog.New(log), "")
	clients := run(t, n)
	for epoch := range uint64(100) {
		n.Emit(master.NewEpoch(epoch))
	}
	eventually(t, "all are published", func() bool { return clients.count("+new-epoch") == 100 })
	for i, m := range clients.messages {
		if m != fmt.Sprint("+new-epoch ", i) {
			t.Fatalf("message %d is %s", i, m)
		}
	}
	go io.Copy(io.Discard, unread) //nolint:errcheck // ends with the pipe
}

func TestQueuesAreBoundedAndDrainedAtTheEnd(t *testing.T) {
	var log strings.Builder
	n := New(zerolog.New(&log).Level(zerolog.ErrorLevel), "")
	for range maxQueued + 5 {
		n.Emit(Tilt(true))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	clients := new(recorder)
	n.Run(ctx, clients)
	if len(clients.messages) != maxQueued || !strings.Contains(log.String(), `"count":10`) {
		t.Errorf("%d were published, and the log says %s", len(clients.messages), &log)
	}
}

func TestScriptArguments(t *testing.T) {
	n, _, out := withScript(t, `IFS='|'; echo "$*" >> out`)
	n.SetScripts("$(id);x", n.scripts["m"])
	n.Emit(master.Replica(next).Event(ReplicaAdded), Master("other", old).Event(SDown), master.Switch(next, false), Master("$(id);x", old).Event(SDown))
	run(t, n)
	eventually(t, "the scripts end", func() bool { return len(n.Jobs()) == 0 })
	want := []string{
		"+sdown|master $(id);x 10.0.0.1 1\n",
		"+switch-master|m 10.0.0.1 1 10.0.0.2 2\n",
		"m|observer|start|10.0.0.1|1|10.0.0.2|2\n",
	}
	if got := out(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestScriptRetries(t *testing.T) {
	for end, want := range map[string]struct {
		tries   int
		outcome string
	}{"exit 1": {maxTries, " 0 1"}, "kill -9 $$": {maxTries, " 9 0"}, "exit 2": {1, " 0 2"}} {
		t.Run(end, func(t *testing.T) {
			n, path, out := withScript(t, "echo >> out; "+end)
			n.SetTiming(Timing{MaxRuntime: time.Minute, RetryDelay: time.Microsecond})
			clients := run(t, n)
			n.Emit(master.Event(SDown))
			eventually(t, "-script-error", func() bool { return clients.count("-script-error "+path+want.outcome) == 1 })
			if tries := len(out()); tries != want.tries {
				t.Errorf("it ran %d times, want %d", tries, want.tries)
			}
		})
	}
}

func TestScriptTimeLimit(t *testing.T) {
	n, path, _ := withScript(t, "sleep 600")
	n.SetTiming(Timing{MaxRuntime: 200 * time.Millisecond, RetryDelay: time.Hour})
	clients := run(t, n)
	n.Emit(master.Event(SDown))
	eventually(t, "it is killed, and waits for another try", func() bool {
		j := n.Jobs()[0]
		return clients.count("-script-timeout "+path) == 1 && !j.Running && j.Tries == 1 && time.Until(j.Start) > time.Minute
	})
}

func TestScriptQueueIsBounded(t *testing.T) {
	n, _, out := withScript(t, "echo >> out; sleep 600")
	run(t, n)
	for epoch := range uint64(2 * maxJobs) {
		n.Emit(master.NewEpoch(epoch))
	}
	eventually(t, "scripts run", func() bool { return len(out()) == maxRunning })
	jobs := n.Jobs()
	if newest := jobs[len(jobs)-1].Argv[2]; len(jobs) != maxJobs || newest != fmt.Sprint(2*maxJobs-1) {
		t.Errorf("%d jobs, of which the newest is %s", len(jobs), newest)
	}
	if running := len(slices.DeleteFunc(jobs, func(j Job) bool { return !j.Running })); running != maxRunning {
		t.Errorf("%d run at once", running)
	}
}
