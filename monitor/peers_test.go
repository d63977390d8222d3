package monitor

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

// minimalUser has the rights that Redis documents for Sentinel.
const minimalUser = "user watcher on >s3cret resetchannels &__sentinel__:hello +multi +slaveof +ping +exec +subscribe " +
	"+config|rewrite +role +publish +info +client|setname +client|kill +script|kill"

func asUser(downAfter time.Duration) group.Settings {
	s := settings(downAfter)
	s.AuthUser, s.AuthPass = "watcher", "s3cret"
	return s
}

func onPeers(t *testing.T, test func(*testing.T, lab.System)) {
	t.Parallel()
	t.Run("redis", func(t *testing.T) { t.Parallel(); test(t, labtest.Redis(t)) })
	t.Run("valkey", func(t *testing.T) { t.Parallel(); test(t, labtest.Valkey(t)) })
}

func savedAsReplica(t *testing.T, p *lab.Process) bool {
	text, err := os.ReadFile(p.ConfigFile())
	must(t, err)
	return strings.Contains(string(text), "\nreplicaof ")
}

func TestSwitchoverAsMinimalUser(t *testing.T) {
	onPeers(t, func(t *testing.T, system lab.System) {
		servers := labtest.Start(t, lab.Spec{Servers: lab.Nodes(2, system.Server, minimalUser)}).Servers
		old := watch(t, Config{Addr: servers[0].Addr, Settings: asUser(never), Hellos: say("hi")})
		next := watch(t, Config{Addr: servers[1].Addr, Settings: asUser(never)})
		old.ready()
		next.ready()
		old.Hello()
		eventually(t, "a hello through replication", func() bool { return next.heard("hi") > 0 })

		must(t, old.step(group.Park, group.Addr{}))
		parked := old.Observation().Info
		if !parked.IsReplica || parked.Master != servers[0].Addr || savedAsReplica(t, servers[0]) {
			t.Fatalf("parked: %+v", parked)
		}
		client := servers[1].Client().Conn()
		defer client.Close()
		must(t, client.Ping(t.Context()).Err())
		must(t, next.step(group.Promote, group.Addr{}))
		if next.Observation().Info.IsReplica || savedAsReplica(t, servers[1]) {
			t.Fatal("the promotion is not observed, or not saved")
		}
		if client.Ping(t.Context()).Err() == nil {
			t.Error("a client survived the promotion")
		}
		must(t, old.step(group.Follow, servers[1].Addr))
		if old.Observation().Info.Master != servers[1].Addr || !savedAsReplica(t, servers[0]) {
			t.Fatal("the demotion is not observed, or not saved")
		}
		old.until("the link", func(o group.Observation) bool { return o.Info.LinkUp })
		old.neverWas(group.Unknown, group.Denied, group.Down)
		next.neverWas(group.Unknown, group.Denied, group.Down)
	})
}

func TestNodeStuckInFailoverTakesARole(t *testing.T) {
	onPeers(t, func(t *testing.T, system lab.System) {
		servers := labtest.Start(t, lab.Spec{Servers: lab.Nodes(3, system.Server, minimalUser)}).Servers
		stuck, target, next := servers[0], servers[1], servers[2]
		w := watch(t, Config{Addr: stuck.Addr, Settings: asUser(never)})
		w.ready()
		target.Freeze()
		eventually(t, "FAILOVER to start", func() bool {
			return stuck.Do(t.Context(), "FAILOVER", "TO", target.Addr.Host, target.Addr.Port, "TIMEOUT", 1, "FORCE").Err() == nil
		})
		eventually(t, "FAILOVER to wait for its target", func() bool {
			return strings.Contains(stuck.Client().Info(t.Context(), "replication").Val(), "failover-in-progress")
		})
		must(t, next.Do(t.Context(), "REPLICAOF", "NO", "ONE").Err())

		if err := w.step(group.Follow, next.Addr); err == nil || !strings.Contains(err.Error(), "FAILOVER: NOPERM") {
			t.Fatalf("without the permission: %v", err)
		}
		must(t, stuck.Do(t.Context(), "ACL", "SETUSER", "watcher", "+failover").Err())
		must(t, w.step(group.Follow, next.Addr))
		if got := w.Observation().Info.Master; got != next.Addr {
			t.Errorf("follows %v, want %v", got, next.Addr)
		}
	})
}

func TestRoleChangesWithoutOptionalCommands(t *testing.T) {
	for name, line := range map[string]string{
		"no CONFIG":        `rename-command CONFIG ""`,
		"no EXEC":          `rename-command EXEC ""`,
		"no HELLO":         `rename-command HELLO ""`,
		"MULTI forbidden":  "user default on nopass ~* &* +@all -multi",
		"EXEC forbidden":   "user default on nopass ~* &* +@all -exec",
		"CLIENT forbidden": "user default on nopass ~* &* +@all -client",
	} {
		t.Run(name, func(t *testing.T) {
			onPeers(t, func(t *testing.T, system lab.System) {
				p := labtest.Server(t, system, line)
				w := watch(t, Config{Addr: p.Addr, Settings: settings(never), Hellos: say("hi")})
				w.ready()
				eventually(t, "a hello", func() bool { return w.heard("hi") > 0 })
				must(t, w.step(group.Park, group.Addr{}))
				must(t, w.step(group.Promote, group.Addr{}))
				if w.Observation().Info.IsReplica {
					t.Error("not promoted")
				}
				w.neverWas(group.Denied, group.Down)
			})
		})
	}
}

func TestRenamedCommands(t *testing.T) {
	onPeers(t, func(t *testing.T, system lab.System) {
		p := labtest.Server(t, system, "rename-command SLAVEOF hidden")
		w := watch(t, Config{Addr: p.Addr, Settings: settings(never)})
		w.becomes(group.Denied, "SLAVEOF: the node has no such command")
		w.Update(settings(never), map[string]string{"slaveof": "hidden"})
		w.ready()
		must(t, w.step(group.Park, group.Addr{}))
	})
}

func TestMissingPermissionIsNamed(t *testing.T) {
	for _, right := range []string{"slaveof", "ping", "info", "subscribe", "publish"} {
		t.Run(right, func(t *testing.T) {
			onPeers(t, func(t *testing.T, system lab.System) {
				p := labtest.Server(t, system, strings.Replace(minimalUser, " +"+right, "", 1))
				w := watch(t, Config{Addr: p.Addr, Settings: asUser(5 * time.Second), Hellos: say("hi")})
				w.becomes(group.Denied, strings.ToUpper(right)+": NOPERM")
				must(t, p.Do(t.Context(), "ACL", "SETUSER", "watcher", "+"+right).Err())
				w.Hello()
				if w.becomes(group.Up, "").Info.IsReplica {
					t.Error("the check changed the role")
				}
				w.neverWas(group.Down)
			})
		})
	}
}

func TestPasswords(t *testing.T) {
	onPeers(t, func(t *testing.T, system lab.System) {
		p := labtest.Server(t, system)
		s := settings(time.Second)
		s.AuthPass = "early"
		w := watch(t, Config{Addr: p.Addr, Settings: s})
		w.ready() // a password that the node does not need yet

		must(t, p.Do(t.Context(), "CONFIG", "SET", "requirepass", "right").Err())
		s.AuthPass = ""
		w.Update(s, nil)
		w.becomes(group.Denied, "NOAUTH")
		s.AuthPass = "wrong"
		w.Update(s, nil)
		since := w.becomes(group.Denied, "WRONGPASS").LastReply
		w.until("down-after to pass", func(o group.Observation) bool { return o.LastReply.Sub(since) > s.DownAfter })
		s.AuthPass = "right"
		w.Update(s, nil)
		w.becomes(group.Up, "")
		w.neverWas(group.Down)
	})
}

func TestCrashAndRestart(t *testing.T) {
	onPeers(t, func(t *testing.T, system lab.System) {
		p := labtest.Server(t, system)
		w := watch(t, Config{Addr: p.Addr, Settings: settings(never)})
		for range 3 {
			before := w.ready().Info.Run
			p.Kill()
			w.becomes(group.Down, "the process is gone")
			must(t, p.Start(t.Context()))
			if w.becomes(group.Up, "").Info.Run == before {
				t.Fatal("Up with the INFO of the dead process")
			}
		}
	})
}

func TestFrozenNode(t *testing.T) {
	onPeers(t, func(t *testing.T, system lab.System) {
		p := labtest.Server(t, system)
		w := watch(t, Config{Addr: p.Addr, Settings: settings(300 * time.Millisecond)})
		w.ready()
		p.Freeze()
		down := w.becomes(group.Down, "no reply")
		if silent := down.DownSince.Sub(down.LastOK); silent < 300*time.Millisecond {
			t.Errorf("down after only %v", silent)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		err := w.Do(ctx, group.Step{Action: group.Park, Run: down.Info.Run}, nil)
		if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrOutcomeUnknown) {
			t.Errorf("step on a frozen node: %v", err)
		}
		p.Thaw()
		w.becomes(group.Up, "")
		must(t, w.step(group.Probe, group.Addr{}))
		if w.Observation().Info.IsReplica {
			t.Error("the step ran when the node woke")
		}
	})
}

func TestClientKillIsNoFault(t *testing.T) {
	onPeers(t, func(t *testing.T, system lab.System) {
		p := labtest.Server(t, system)
		w := watch(t, Config{Addr: p.Addr, Settings: settings(never)})
		w.ready()
		for range 10 {
			must(t, p.Do(t.Context(), "CLIENT", "KILL", "TYPE", "normal").Err())
			must(t, p.Do(t.Context(), "CLIENT", "KILL", "TYPE", "pubsub").Err())
			w.pongs(1)
			eventually(t, "a subscriber", func() bool {
				return p.Do(t.Context(), "PUBLISH", group.HelloChannel, "x").Val() == int64(1)
			})
		}
		w.neverWas(group.Unknown, group.Denied, group.Down)
	})
}

func TestPausedPublishDelaysNothing(t *testing.T) {
	onPeers(t, func(t *testing.T, system lab.System) {
		p := labtest.Server(t, system)
		must(t, p.Do(t.Context(), "CLIENT", "PAUSE", never.Milliseconds(), "WRITE").Err())
		w := watch(t, Config{Addr: p.Addr, Settings: settings(2 * time.Second), Hellos: say("hi")})
		w.ready()
		eventually(t, "a blocked PUBLISH", func() bool {
			fields, _ := p.Fields(t.Context())
			return fields["blocked_clients"] == "1"
		})
		w.pongs(3)
		must(t, w.step(group.Park, group.Addr{}))
		must(t, w.step(group.Promote, group.Addr{}))
		w.neverWas(group.Unknown, group.Down)
		must(t, p.Do(t.Context(), "CLIENT", "UNPAUSE").Err())
		eventually(t, "the hello", func() bool { return w.heard("hi") > 0 })
	})
}

func TestBusyScriptIsKilled(t *testing.T) {
	onPeers(t, func(t *testing.T, system lab.System) {
		p := labtest.Server(t, system, "lua-time-limit 10", minimalUser)
		w := watch(t, Config{Addr: p.Addr, Settings: asUser(300 * time.Millisecond)})
		w.ready()
		client := p.Client().WithTimeout(waitLimit)
		defer client.Close()
		if err := client.Eval(t.Context(), "while true do end", nil).Err(); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the script ended with %v", err)
		}
		w.becomes(group.Up, "")
	})
}

func TestPicketServer(t *testing.T) {
	t.Parallel()
	p := labtest.Server(t, labtest.Picket(t))
	w := watch(t, Config{Addr: p.Addr, Settings: settings(never), Hellos: say("hi")})
	if w.ready().Info.Picket == nil {
		t.Fatal("not recognised as a picket node")
	}
	eventually(t, "a hello", func() bool { return w.heard("hi") > 0 })
	found, err := w.rehearse(newOptions(settings(never), nil), true)
	must(t, errors.Join(err, found.needed, found.optional))
	must(t, w.step(group.Park, group.Addr{}))
	must(t, w.step(group.Promote, group.Addr{}))

	record := group.NewRecord("g", p.Addr, settings(never))
	record.Version, record.Durability, record.Master = 7, group.Enrolling, w.Observation().Info.Node(p.Addr)
	must(t, w.Do(t.Context(), group.Step{Action: group.Deliver, Order: new(record.Order("c", p.Addr))}, nil))
	if status := w.Observation().Info.Picket; status.Version != 7 {
		t.Errorf("after the order: %+v", status)
	}
	w.neverWas(group.Unknown, group.Denied, group.Down)
	p.Kill()
	w.becomes(group.Down, "the process is gone")
}
