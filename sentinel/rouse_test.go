package sentinel

import (
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/task"
	"github.com/picket-ha/picket/sentinel/failover"
)

func TestTroubledWatchesAreRousedFirstAndAllInTheEnd(t *testing.T) {
	const count = firstRoused + 2*nextRoused + 1
	woken := make(chan *watch, count)
	watches := make([]*watch, count)
	for i := range watches {
		w := new(watch)
		w.rounds = task.New(func() time.Duration { woken <- w; return task.UntilKicked })
		w.shown.Store(&shown{troubled: i == count-1})
		watches[i] = w
	}
	seen := map[*watch]bool{}
	await := func(total int) {
		for len(seen) < total {
			seen[<-woken] = true
		}
	}
	var r rousing
	r.begin(watches)
	if await(firstRoused + 1); !seen[watches[count-1]] {
		t.Error("the troubled watch waits behind the others")
	}
	for r.due != nil {
		r.wake(nextRoused)
	}
	await(count)
}

func TestAGroupThatMayHoldWritesIsTroubled(t *testing.T) {
	master, member := group.Node{Addr: group.Addr{Host: "m", Port: 1}}, group.Node{Addr: group.Addr{Host: "r", Port: 1}}
	rec := &group.Record{Master: master, Replicas: []group.Node{member}, Set: group.Set{Version: 2, Replicas: []group.Node{member}}}
	rec.Failover.Phase = group.Steady
	for name, c := range map[string]struct {
		member   group.Health
		want     *group.Set
		troubled bool
	}{
		"all is well":                   {member: group.Up},
		"a member is down":              {member: group.Down, troubled: true},
		"the master has not had a drop": {member: group.Up, want: &group.Set{Version: 1}, troubled: true},
	} {
		w := &watch{}
		w.shown.Store(&shown{})
		w.show(rec, failover.View{Nodes: map[group.Addr]group.Observation{
			master.Addr: {Health: group.Up, Info: &group.Info{Picket: &group.Status{Want: c.want}}},
			member.Addr: {Health: c.member},
		}})
		if got := w.shown.Load().troubled; got != c.troubled {
			t.Errorf("%s: troubled is %v", name, got)
		}
	}
}
