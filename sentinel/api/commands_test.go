package api

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/notify"
)

var down = group.Observation{Health: group.Down, DownSince: time.Now()}

func TestDocuments(t *testing.T) {
	c := dial(t, start(t, newFake(), "").remote)
	for line, want := range map[string]string{
		"picket status":         `"name":"m"`,
		"picket status m other": "No such master with that name: ",
		"picket history after 7 FAILOVERS group m last 2": "{After:7 Group:m Failovers:true Last:2}",
		"picket history after -1":                         "syntax error",
		"picket history last":                             "syntax error",
	} {
		if got := show(c.do(line)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestClientsSeeOnlyTheAnnouncedMaster(t *testing.T) {
	f := newFake()
	c := dial(t, start(t, f, "").local)
	for _, step := range []struct {
		name                     string
		change                   func(*View)
		port                     int
		master, replicas, status string
	}{
		{"healthy", func(*View) {}, 1, "master - 0", "2 slave;3 slave;", "ok"},
		{"fencing", func(v *View) {
			v.Seen[addr(1)], v.ODownSince = down, time.Now()
			v.Record.Epoch, v.Record.Failover.Phase = 1, group.Fencing
		}, 1, "s_down,o_down,master,disconnected,failover_in_progress select_slave 0", "2 slave;3 slave;", "odown"},
		{"chosen", func(v *View) {
			r := v.Record
			r.Master, r.Replicas[0] = r.Replicas[0], r.Master
			r.Term, r.Failover.Phase = 1, group.Promoting
		}, 1, "s_down,o_down,master,disconnected,failover_in_progress wait_promotion 0", "2 slave,promoted;3 slave;", "odown"},
		// The phase and the verdict on the old master have yet to be cleared.
		{"announced", func(v *View) { v.Record.Announced = group.Announcement{Addr: addr(2), Epoch: 1} },
			2, "master - 1", "1 s_down,slave,disconnected;3 slave;", "ok"},
		{"hidden replica", func(v *View) {
			v.Seen[addr(3)] = group.Observation{Info: &group.Info{IsReplica: true, Hidden: true}}
		}, 2, "master - 1", "1 s_down,slave,disconnected;", "ok"},
	} {
		f.edit(step.change)
		c.expect("sentinel get-primary-addr-by-name m", fmt.Sprintf("*[$10.0.0.1 $%d]", step.port))
		if got := pick(c.do("sentinel masters").Elems[0], "port", "flags", "failover-state", "config-epoch"); got != fmt.Sprint(step.port, " ", step.master) {
			t.Errorf("%s: the master is %s", step.name, got)
		}
		var replicas string
		for _, entry := range c.do("sentinel replicas m").Elems {
			replicas += pick(entry, "port", "flags") + ";"
		}
		if replicas != step.replicas {
			t.Errorf("%s: the replicas are %s", step.name, replicas)
		}
		want := fmt.Sprintf("master0:name=m,status=%s,address=10.0.0.1:%d,slaves=2,sentinels=3\r\n", step.status, step.port)
		if got := c.do("info sentinel").Text; !strings.HasSuffix(got, want) {
			t.Errorf("%s: INFO says %s", step.name, got)
		}
		c.expect(fmt.Sprintf("sentinel is-master-down-by-addr 10.0.0.1 %d 9 other", step.port), fmt.Sprintf("*[:%d $* :0]", bit(step.status != "ok")))
	}
}

func TestPicketsOwnFields(t *testing.T) {
	f := newFake()
	f.edit(func(v *View) {
		v.Record.Durability, v.Record.Set.Replicas, v.Wait = group.Sync, v.Record.Replicas[:1], "why"
		v.Seen[addr(1)] = group.Observation{Info: &group.Info{Run: "r1", ReplID: "h", Offset: 5}}
	})
	c := dial(t, start(t, f, "").local)
	if got := pick(c.do("sentinel master m"), "picket-durability", "picket-in-sync", "picket-phase", "picket-wait", "picket-raft-leader"); got != "sync 10.0.0.1:2 steady why 10.0.0.1:11" {
		t.Errorf("got %s", got)
	}
	if r := c.do("sentinel slaves m").Elems; pick(r[0], "picket-in-sync") != "1" || pick(r[1], "picket-in-sync") != "0" {
		t.Errorf("got %v", r)
	}
	c.expect("info PICKET", "$# Picket\r\npicket_id:me\r\npicket_cluster:\r\npicket_raft_role:follower\r\npicket_raft_leader:10.0.0.1:11\r\npicket_raft_voters:3\r\n")
	cached := c.do("sentinel info-cache m nope m").Elems
	if info, err := group.ParseInfo(cached[1].Elems[0].Elems[1].Text); len(cached) != 2 || err != nil || info.Run != "r1" || info.Offset != 5 {
		t.Errorf("got %+v, %v from %v", info, err, cached)
	}
}

func TestCheckQuorum(t *testing.T) {
	const majority = "Not enough available Sentinels to reach the majority and authorize a failover"
	for want, change := range map[string]func(*fake, *View){
		"+OK 2 usable": func(_ *fake, v *View) { v.Peers[0].Seen = down },
		"-NOQUORUM 1 usable Sentinels. Not enough available Sentinels to reach the specified quorum for this master. " + majority: func(_ *fake, v *View) {
			v.Peers[0].Seen, v.Peers[1].Seen = down, down
		},
		"-NOQUORUM 3 usable Sentinels. " + majority: func(f *fake, _ *View) { f.self.Leader = group.Addr{} },
		"-NOQUORUM 3 usable Sentinels. 10.0.0.1:2 refuses this Sentinel: wrong password": func(_ *fake, v *View) {
			v.Seen[addr(2)] = group.Observation{Health: group.Denied, Problem: "wrong password"}
		},
	} {
		f := newFake()
		f.edit(func(v *View) { change(f, v) })
		dial(t, start(t, f, "").local).expect("sentinel ckquorum m", want)
	}
}

func TestChangesReachTheBackend(t *testing.T) {
	f := newFake()
	f.edit(func(v *View) { v.Seen[addr(3)], v.Peers[1].Seen = down, down })
	c := dial(t, start(t, f, "").local)
	for _, test := range [][3]string{
		{"monitor Eu.Main ::1 5 2", "+OK", "monitor Eu.Main [::1]:5 2 30s"},
		{"monitor n db.internal 5 2", "-ERR Invalid IP address or hostname specified"},
		{"config set resolve-hostnames yes", "+OK"},
		{"debug default-down-after 100 ping-period 5", "+OK"},
		{"debug default-down-after 200 ping-period 0", "-ERR Invalid argument '0'"},
		{"debug", "*[$DEFAULT-DOWN-AFTER $100 "},
		{"monitor n db.internal 5 2", "+OK", "monitor n db.internal:5 2 100ms"},
		{`monitor "a\r\nb" ::1 5 2`, "-ERR a master name is"},
		{"remove m", "+OK", "remove m"},
		{"set m quorum 3 durability async", "+OK", "set m [quorum 3 durability async]"},
		{"set m quorum 3 durability maybe", "-ERR Invalid argument 'maybe' for SENTINEL SET 'durability'"},
		{"reset *", ":1", "reset [m]"},
		{"failover m COORDINATED", "+OK", "failover m false"},
		{"failover m to 10.0.0.1 2 force", "+OK", "failover m true 10.0.0.1:2"},
		{"failover m to 10.0.0.1 1", "-NOGOODSLAVE No suitable replica to promote: 10.0.0.1:1 is not a replica"},
		{"failover m to 10.0.0.1", "-ERR"},
		{"pause m 90", "+OK", "pause m 1m30s"},
		{"pause m 0", "-ERR a pause lasts"},
		{"pause m 9223372036854775807", "-ERR a pause lasts"},
		{"resume m", "+OK", "pause m 0s"},
		{"forget m 10.0.0.1 3", "+OK", "forget m 10.0.0.1:3"},
		{"forget m 10.0.0.1 12", "+OK", "forget p12"},
		{"forget m 10.0.0.1 2", "-ERR 10.0.0.1:2 is not down"},
		{"forget m 10.0.0.1 11", "-ERR 10.0.0.1:11 is not down"},
		{"forget m 10.0.0.1 1", "-ERR 10.0.0.1:1 is neither"},
		{"simulate-failure crash-after-election", "-ERR picket does not crash itself"},
	} {
		c.expect("sentinel "+test[0], test[1])
		if got := f.called(); got != test[2] {
			t.Errorf("%s: the backend got %q, want %q", test[0], got, test[2])
		}
	}
	c.send("shutdown nosave")
	c.expectEnd()
	if got := f.called(); got != "shutdown" {
		t.Errorf("the backend got %q", got)
	}
}

func TestBackendErrors(t *testing.T) {
	for want, err := range map[string]error{
		"-INPROG Failover already in progress":                 ErrInProgress,
		"-NOGOODSLAVE No suitable replica to promote: all lag": fmt.Errorf("%w: all lag", ErrNoGoodReplica),
		"-NOQUORUM ":         ErrNoLeader,
		"-" + unknownOutcome: fmt.Errorf("commit: %w", context.DeadlineExceeded),
		"-ERR disk full":     errors.New("disk\nfull"),
	} {
		f := newFake()
		f.err = err
		dial(t, start(t, f, "").local).expect("sentinel failover m", want)
	}
}

func TestPendingScripts(t *testing.T) {
	s := start(t, newFake(), "")
	s.notifier.SetScripts("m", notify.Scripts{Notification: "/notify"})
	s.notifier.Emit(notify.Master("m", addr(1)).NewEpoch(1))
	dial(t, s.local).expect("sentinel pending-scripts", "*[*[$argv *[$/notify $+new-epoch $1] $flags $scheduled $pid $0 $run-delay $0 $retry-num $0]]")
}

func TestEverySubcommandIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/sentinel.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, sub := range start(t, newFake(), "").table.Lookup([]byte("sentinel")).Subcommands {
		if name := "`" + strings.ToUpper(sub.Name); !strings.Contains(string(page), name+" ") && !strings.Contains(string(page), name+"`") {
			t.Errorf("docs/sentinel.md lacks SENTINEL %s", sub.Name)
		}
	}
}
