package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

// unstarted returns a lab in which the test starts each process itself.
func unstarted(t *testing.T, spec lab.Spec) rig { return rig{labtest.New(t, spec), t, t.Context()} }

// editConfig replaces text in the config file of a process, for its next start.
func (r rig) editConfig(p *lab.Process, oldAndNew ...string) {
	r.t.Helper()
	text, err := os.ReadFile(p.ConfigFile())
	must(r.t, err)
	must(r.t, os.WriteFile(p.ConfigFile(), []byte(strings.NewReplacer(oldAndNew...).Replace(string(text))), 0o600))
}

func hostAndPort(a group.Addr) string { return fmt.Sprint(a.Host, " ", a.Port) }

func (r rig) seed(sentinel, with *lab.Process) {
	r.editConfig(sentinel, hostAndPort(r.Servers[0].Addr), hostAndPort(with.Addr))
}

func (r rig) until(what string, check func() error) {
	r.t.Helper()
	must(r.t, lab.Wait(r.ctx, what, func(context.Context) error { return check() }))
}

func (r rig) waitField(p *lab.Process, field, want string) {
	r.t.Helper()
	r.until(field, func() error {
		fields, err := p.Fields(r.ctx)
		if err == nil && fields[field] != want {
			err = fmt.Errorf("%s has %s:%s, want %s", p, field, fields[field], want)
		}
		return err
	})
}

func (r rig) waitListed(sentinel, replica *lab.Process, want bool) {
	r.t.Helper()
	r.until("the listing of "+replica.Name, func() error {
		entries, err := sentinel.Entries(r.ctx, "REPLICAS")
		if _, listed := entries[replica.Addr]; err == nil && listed != want {
			err = fmt.Errorf("listed: %t", listed)
		}
		return err
	})
}

func (r rig) monitor(sentinel *lab.Process, master group.Addr) {
	r.t.Helper()
	r.do(sentinel, "SENTINEL", "MONITOR", lab.MasterName, master.Host, master.Port, 2)
}

func TestSentinelsStartBeforeTheNodesAndOnAnyOfThem(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		r := unstarted(t, kind.spec(t))
		for i, s := range r.Sentinels {
			r.seed(s, r.Servers[i])
		}
		r.up(r.Sentinels[2], r.Sentinels[0], r.Servers[2], r.Sentinels[1], r.Servers[1], r.Servers[0])
		r.wantMaster(r.Servers[0])
		w := r.written()
		r.crash()
		r.intact(w)
	})
}

func TestSentinelsStartOnAPlaceholder(t *testing.T) {
	t.Parallel()
	spec := redis.spec(t)
	spec.Servers = append(spec.Servers, lab.Node{Command: spec.Servers[0].Command, Standalone: true})
	r := unstarted(t, spec)
	for _, s := range r.Sentinels {
		r.seed(s, r.Servers[3])
	}
	r.up(r.Sentinels...)
	r.up(r.Servers[:3]...)
	for _, s := range r.Sentinels {
		r.do(s, "SENTINEL", "REMOVE", lab.MasterName)
		r.monitor(s, r.Servers[0].Addr)
	}
	r.wantMaster(r.Servers[0])
	must(t, r.Sentinels[0].Restart(r.ctx))
	r.crash()
}

func TestEmptyNodeNeverOverwritesAFullOne(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		spec := kind.spec(t)
		for i := range spec.Servers {
			spec.Servers[i].Standalone = true
		}
		r := unstarted(t, spec)
		full := r.Servers[2]
		r.up(r.Servers...)
		r.do(full, "SET", "precious", "data")
		for i, s := range r.Sentinels {
			r.seed(s, r.Servers[i])
			for _, peer := range r.Sentinels {
				must(t, s.AppendConfig("sentinel peer "+hostAndPort(peer.Addr)))
			}
		}
		// The two with empty nodes must not be alone together. They could make a
		// sync group of those, which then leaves the full node alone.
		r.up(r.Sentinels[2])
		for i, p := range r.Servers[:2] {
			r.up(r.Sentinels[i])
			r.until("the data to reach "+p.Name, func() error { return p.Do(r.ctx, "GET", "precious").Err() })
		}
		r.until("one master", func() error {
			master, err := r.Master(r.ctx)
			if err == nil && master != full {
				err = fmt.Errorf("it is %s", master)
			}
			return err
		})
	})
}

func TestSentinelsAreReplacedOneByOne(t *testing.T) {
	t.Parallel()
	const rounds = 5
	spec := picket.spec(t)
	spec.Quorum, spec.Sentinels = 2, lab.Nodes(6, spec.Sentinels[0].Command)
	r := unstarted(t, spec)
	r.up(r.Servers...)
	r.up(r.Sentinels[:3]...)
	w := r.written()
	queue := slices.Clone(r.Sentinels)
	for i := range 3 * rounds {
		// The first and last rounds keep the addresses; the others move.
		old, next := queue[0], queue[3]
		if round := i / 3; round == 0 || round == rounds-1 {
			next, queue = old, slices.Concat(queue[1:3], queue[:1], queue[3:])
		} else {
			queue = append(queue[1:], old)
		}
		old.Kill()
		must(t, next.RestartWiped(r.ctx))
		r.converge()
		r.waitField(r.leader(), "picket_raft_voters", "3")
	}
	r.leader().Kill()
	r.crash()
	r.intact(w)
}

func TestRecoverFromAStaleSurvivor(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		r := start(t, kind.spec(t))
		survivor, lost := r.Sentinels[0], r.Sentinels[1:]
		recoverIt := func() (string, error) {
			out, err := exec.CommandContext(r.ctx, labtest.Binary(t), "recover", survivor.ConfigFile()).CombinedOutput()
			return string(out), err
		}
		if out, err := recoverIt(); err == nil || !strings.Contains(out, "stop it first") {
			t.Fatalf("recovering a running sentinel: %v: %s", err, out)
		}

		// The survivor misses a failover.
		survivor.Kill()
		master := r.crash()
		r.up(r.Servers[0])
		w := r.written()
		lab.Kill(lost...)
		if out, err := recoverIt(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		r.up(survivor)
		for _, s := range lost {
			must(t, s.RestartWiped(r.ctx))
		}
		r.wantMaster(master)
		r.crash()
		r.intact(w)
	})
}

func TestFailoverWhileToolsReconcile(t *testing.T) {
	for name, commands := range map[string]func(seed group.Addr) [][]any{
		"RESET": func(group.Addr) [][]any { return [][]any{{"SENTINEL", "RESET", "*"}} },
		"REMOVE and MONITOR": func(seed group.Addr) [][]any {
			return [][]any{{"SENTINEL", "REMOVE", lab.MasterName}, {"SENTINEL", "MONITOR", lab.MasterName, seed.Host, seed.Port, 2}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			over(t, bothWays, func(t *testing.T, kind servers) {
				r := start(t, kind.spec(t))
				w, old := r.written(), r.Servers[0]
				ctx, stop := context.WithCancel(r.ctx)
				var tool sync.WaitGroup
				defer tool.Wait()
				defer stop()
				rounds := make(chan struct{}, 1)
				tool.Go(func() {
					for ok := true; ok; ok = lab.Sleep(ctx, time.Second) == nil {
						for _, command := range commands(old.Addr) {
							for _, s := range r.Sentinels {
								s.Do(r.ctx, command...)
							}
						}
						select {
						case rounds <- struct{}{}:
						default:
						}
					}
				})
				<-rounds
				old.Kill()
				r.until("a new master", func() error { _, err := r.Converged(r.ctx); return err })
				stop()
				tool.Wait()
				r.intact(w)
			})
		})
	}
}

func TestLongDeadReplicaLeavesTheListings(t *testing.T) {
	t.Parallel()
	spec := redis.spec(t)
	spec.FailoverTimeout = 200 * time.Millisecond
	r := start(t, spec)
	old := r.Servers[0]
	master := r.crash()
	for _, s := range r.Sentinels {
		r.waitListed(s, old, false)
	}
	// It is not forgotten: when it returns as a master, it is demoted.
	r.up(old)
	r.wantMaster(master)
}

func TestForgetAndPause(t *testing.T) {
	t.Parallel()
	r := start(t, redis.spec(t))
	s, master, dead := r.Sentinels[0], r.Servers[0], r.Servers[2]
	forget := []any{"SENTINEL", "FORGET", lab.MasterName, dead.Addr.Host, dead.Addr.Port}
	r.waitError(s, dead.Addr.String()+" is not down", forget...)
	dead.Kill()
	r.until("FORGET to pass", func() error { return s.Do(r.ctx, forget...).Err() })
	r.waitListed(r.Sentinels[1], dead, false)

	r.do(s, "SENTINEL", "PAUSE", lab.MasterName, 600)
	killed := time.Now()
	master.Kill()
	r.event(killed, "+odown")
	r.noSwitch(killed)
	r.do(r.Sentinels[1], "SENTINEL", "PAUSE", lab.MasterName, 1)
	r.wantMaster(r.Servers[1])
}

func TestReusedAddressIsLeftAlone(t *testing.T) {
	t.Parallel()
	spec := redis.spec(t)
	spec.Servers = append(spec.Servers, lab.Node{Command: spec.Servers[0].Command, Standalone: true})
	r := unstarted(t, spec)
	r.up(r.Servers[:3]...)
	r.up(r.Sentinels...)
	r.written()
	reused, theirs := r.Servers[2], r.Servers[3]
	r.up(theirs)
	r.do(theirs, "SET", "their", "data")

	// The sentinels are held, so that they meet a deployment that is complete.
	thaw := freeze(r.Sentinels...)
	reused.Kill()
	must(t, reused.AppendConfig("replicaof "+hostAndPort(theirs.Addr)))
	r.up(reused)
	r.waitField(reused, "master_link_status", "up")
	thaw()
	r.until("the stranger to be named", func() error {
		if !strings.Contains(r.leader().Log(), "leaving "+reused.Addr.String()+" alone") {
			return fmt.Errorf("not yet")
		}
		return nil
	})
	killed := time.Now()
	r.Servers[0].Kill()
	r.event(killed, "+switch-master")
	r.waitField(r.Servers[1], "role", "master")
	r.waitField(reused, "master_port", fmt.Sprint(theirs.Addr.Port))
	r.do(reused, "GET", "their")
}

func TestMasterIsNeverItsOwnReplica(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		r := unstarted(t, kind.spec(t))
		master := r.Servers[0]
		for _, s := range r.Sentinels {
			must(t, s.AppendConfig("sentinel resolve-hostnames yes", lab.SentinelLine("known-replica", fmt.Sprint("localhost ", master.Addr.Port))))
		}
		must(t, r.Boot(r.ctx))
		w := r.written()
		r.until("the second name to go", func() error {
			entries, err := r.Sentinels[0].Entries(r.ctx, "REPLICAS")
			if err == nil && len(entries) != 2 {
				err = fmt.Errorf("the replicas are %v", entries)
			}
			return err
		})
		r.wantMaster(master)
		r.intact(w)
	})
}

func TestLoadingMasterGivesWay(t *testing.T) {
	t.Parallel()
	spec := redis.spec(t)
	// Without that the crash alone would bring the failover.
	spec.Sentinels = lab.Nodes(3, spec.Sentinels[0].Command, lab.SentinelLine("failover-on-crash", "no"))
	spec.DownAfter = time.Hour
	r := start(t, spec)
	w, old := r.written(), r.Servers[0]
	r.do(old, "SAVE")
	must(t, old.AppendConfig("key-load-delay 100000", "loading-process-events-interval-bytes 1024"))
	r.do(old, "EVAL", "for i = 1, 2000 do redis.call('SET', i, string.rep(i, 300)) end return 1", 0)
	r.converge()
	r.do(old, "CONFIG", "SET", "rdbcompression", "no")
	r.do(old, "SAVE")
	restarted := time.Now()
	must(t, old.Restart(r.ctx))
	r.event(restarted, "+switch-master")
	r.waitField(old, "loading", "1")
	old.Kill()
	r.intact(w)
}

func TestCommitsGoOnAfterALongAbsence(t *testing.T) {
	t.Parallel()
	// Raft's own back-off has reached its 10 s limit by then.
	const absence = 20 * time.Second
	r := start(t, picket.spec(t))
	leader := r.leader()
	away, other := lab.Except(r.Sentinels, leader)[0], lab.Except(r.Sentinels, leader)[1]
	away.Kill()
	r.do(leader, "SENTINEL", "SET", lab.MasterName, "parallel-syncs", 2)
	must(t, lab.Sleep(r.ctx, absence))
	r.up(away)
	r.converge()
	other.Kill()
	// A change that is not committed within 5 s is refused.
	r.do(leader, "SENTINEL", "SET", lab.MasterName, "parallel-syncs", 3)
	r.crash()
}
