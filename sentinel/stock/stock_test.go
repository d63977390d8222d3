package stock

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

func at(port int) group.Addr { return group.Addr{Host: "127.0.0.1", Port: port} }

var (
	start  = time.Unix(1000, 0)
	sample = Hello{Addr: at(26379), ID: "abc", Epoch: 7, Group: "cache", Master: group.Announcement{Addr: at(1), Epoch: 3}}
)

func TestHelloIsSentinelsMessage(t *testing.T) {
	own := sample
	own.Picket, own.Epoch = true, 0
	for text, want := range map[string]Hello{
		"127.0.0.1,26379,abc,7,cache,127.0.0.1,1,3":  sample,
		"127.0.0.1,26379,abc,00,cache,127.0.0.1,1,3": own,
	} {
		if got, ok := ParseHello(text); !ok || got != want || want.String() != text {
			t.Errorf("%s reads as %+v (%v), and is written as %s", text, got, ok, want)
		}
	}
	if h, _ := ParseHello("127.0.0.1,26379,abc,0,cache,127.0.0.1,1,0"); h.Picket {
		t.Error("a stock sentinel in epoch 0 is taken for picket")
	}
	for _, text := range []string{
		"", "picket 1 a b c", "h,1,id,1,g,h,1,1,more", "h,0,id,1,g,h,1,1", "h,1,*,1,g,h,1,1", "h,1,i d,1,g,h,1,1",
		"h,1,id,-1,g,h,1,1", "h,1,id,1,g,,1,1", "h,1,id,1,g,h,1,9223372036854775807",
	} {
		if h, ok := ParseHello(text); ok {
			t.Errorf("%q reads as %+v", text, h)
		}
	}
}

func TestStandings(t *testing.T) {
	type step func(*Roster)
	hello := func(r *Roster) { r.Hear(sample, start) }
	inFile := func(r *Roster) { r.Expect([]group.StockSentinel{{Addr: sample.Addr, ID: sample.ID}}) }
	inRecord := func(r *Roster) { r.Expect([]group.StockSentinel{{Addr: sample.Addr, ID: sample.ID, Met: true}}) }
	heir := func(r *Roster) { r.Hear(Hello{Addr: at(9), ID: sample.ID, Picket: true}, start) }
	finds := func(f Finding, rounds int) step {
		return func(r *Roster) {
			for range rounds {
				r.Probed(sample.Addr, f, start)
			}
		}
	}
	ok := finds(Electable, 1)
	for name, c := range map[string]struct {
		steps []step
		want  Standing
	}{
		"only in a file":                     {[]step{inFile}, Awaited},
		"in a file, and refused":             {[]step{inFile, finds(Refused, 1)}, Gone},
		"in a file, and picket":              {[]step{inFile, finds(NotWatching, 1)}, Gone},
		"in a file, and never heard":         {[]step{inFile, finds(NoAnswer, patience)}, Gone},
		"another deployment's":               {[]step{inFile, finds(Electable, patience)}, Gone},
		"heard, not yet asked":               {[]step{hello}, Doubtful},
		"heard and asked":                    {[]step{hello, ok}, Able},
		"heard, behind another password":     {[]step{hello, finds(NoAnswer, 20), hello}, Able},
		"heard, announcing a wrong address":  {[]step{hello, finds(Refused, patience-1), hello}, Able},
		"in the record, and not reached":     {[]step{inRecord, finds(Refused, 1)}, Awaited},
		"in the record, and refused for 5 s": {[]step{inRecord, finds(Refused, patience)}, Gone},
		"stopped":                            {[]step{hello, ok, finds(Refused, 1)}, Gone},
		"stopped, with a hello on its way":   {[]step{hello, ok, finds(Refused, 1), hello}, Gone},
		"restarted":                          {[]step{hello, ok, finds(Refused, 1), hello, ok}, Able},
		"quiet for less than down-after":     {[]step{hello, ok, finds(NoAnswer, 9)}, Able},
		"quiet for down-after":               {[]step{hello, ok, finds(NoAnswer, 10)}, Silent},
		"briefly without a majority":         {[]step{hello, finds(Unelectable, patience-1), ok, finds(Unelectable, 1)}, Doubtful},
		"without a majority":                 {[]step{hello, finds(Unelectable, patience)}, Unable},
		"succeeded by picket":                {[]step{inRecord, heir}, Gone},
		"its file copied while it runs":      {[]step{hello, ok, heir}, Able},
	} {
		var r Roster
		for _, s := range c.steps {
			s(&r)
		}
		got := Gone
		if present := r.Sentinels(10 * time.Second); len(present) > 0 {
			got = present[0].Standing
		}
		if got != c.want || got != Gone && !slices.Contains(r.ToProbe(), sample.Addr) {
			t.Errorf("%s: standing %d, want %d; probing %v", name, got, c.want, r.ToProbe())
		}
	}
}

func TestRosterIsBoundedAndMakesRoom(t *testing.T) {
	var r Roster
	hear := func(port int) { r.Hear(Hello{Addr: at(port), ID: fmt.Sprint(port), Master: sample.Master}, start) }
	for port := range 2 * maxSentinels {
		hear(port + 1)
	}
	r.Probed(at(1), NotWatching, start)
	hear(999)
	if got := r.ToProbe(); len(got) != maxSentinels || got[len(got)-1] != at(999) {
		t.Errorf("probing %v", got)
	}
}

// record has the master 1, announced in epoch 3, and the replica 2.
func record(deferred bool) *group.Record {
	rec := group.NewRecord("cache", at(1), group.DefaultSettings(2))
	rec.Epoch, rec.Term, rec.Announced.Epoch = 3, 3, 3
	rec.Master, rec.Replicas = group.Node{Addr: at(1)}, []group.Node{{Addr: at(2), Run: "2"}}
	if deferred {
		rec.Stock = view(Able).listed()
	}
	return rec
}

func up(port int, master group.Addr) group.Observation {
	info := &group.Info{Run: group.RunID(fmt.Sprint(port)), ReplID: "h", Keys: 1, IsReplica: !master.IsZero(), Master: master}
	return group.Observation{Health: group.Up, Info: info, InfoAt: start}
}

func view(standings ...Standing) View {
	v := View{Epoch: 7, Claim: Claim{Announcement: sample.Master, At: start}, InTouch: 2}
	v.Nodes = map[group.Addr]group.Observation{at(1): up(1, group.Addr{}), at(2): up(2, at(1))}
	for i, s := range standings {
		v.Sentinels = append(v.Sentinels, Sentinel{Addr: at(100 + i), Met: true, Standing: s})
	}
	return v
}

func TestWhoIsInCharge(t *testing.T) {
	type edit func(*group.Record, *View)
	claims2 := func(_ *group.Record, v *View) { v.Claim.Announcement = group.Announcement{Addr: at(2), Epoch: 5} }
	for name, c := range map[string]struct {
		before, after bool // whether the record defers
		standings     []Standing
		edit          edit
	}{
		"one can be elected":           {true, true, []Standing{Silent, Able}, nil},
		"one may yet answer":           {true, true, []Standing{Awaited}, nil},
		"one has just lost a majority": {true, true, []Standing{Doubtful}, nil},
		"none is left":                 {true, false, nil, nil},
		"none can be elected":          {true, false, []Standing{Unable, Unable}, nil},
		"a minority is silent":         {true, false, []Standing{Silent, Silent}, nil},
		"a majority is silent":         {true, true, []Standing{Silent, Silent, Silent}, nil},
		"too few for their quorum":     {true, false, []Standing{Silent, Silent, Silent}, func(r *group.Record, _ *View) { r.Settings.Quorum = 4 }},
		"a majority with a picket":     {true, true, []Standing{Silent, Silent}, func(_ *group.Record, v *View) { v.OutOfTouch = 1 }},
		"picket has no cluster":        {true, true, []Standing{Unable}, func(_ *group.Record, v *View) { v.Forming = true }},
		"the master's INFO is old":     {true, true, nil, func(_ *group.Record, v *View) { v.Claim.At = start.Add(1) }},

		"one arrives":                {false, true, []Standing{Able}, nil},
		"one arrives, unasked yet":   {false, false, []Standing{Doubtful}, nil},
		"one arrives before forming": {false, true, []Standing{Doubtful}, func(_ *group.Record, v *View) { v.Forming = true }},
		"during a failover":          {false, false, []Standing{Able}, func(r *group.Record, _ *View) { r.Failover.Phase = group.Fencing }},
		"during a step":              {false, false, []Standing{Able}, func(_ *group.Record, v *View) { v.Busy = true }},
		"in a sync group":            {false, false, []Standing{Able}, func(r *group.Record, _ *View) { r.Durability = group.Sync }},
		"with a node parked":         {false, false, []Standing{Able}, func(_ *group.Record, v *View) { v.Nodes[at(2)] = up(2, at(2)) }},
		"with a node still enrolled": {false, false, []Standing{Able}, func(_ *group.Record, v *View) {
			v.Nodes[at(2)].Info.Picket = &group.Status{Stance: group.StanceReplica}
		}},
		"naming a replica": {false, false, []Standing{Able}, claims2},
		"naming a master": {false, true, []Standing{Able}, func(r *group.Record, v *View) {
			claims2(r, v)
			v.Nodes[at(2)] = up(2, group.Addr{})
		}},
	} {
		rec, v := record(c.before), view(c.standings...)
		if c.edit != nil {
			c.edit(rec, &v)
		}
		if next := Decide(rec, v); next != nil {
			rec = next
		}
		if rec.Deferred() != c.after {
			t.Errorf("%s: deferred is %v", name, rec.Deferred())
		}
		if again := Decide(rec, v); again != nil {
			t.Errorf("%s: the decision does not stand: %+v", name, again)
		}
	}
}

func TestTakeoverStartsAboveTheirEpochFromTheirMaster(t *testing.T) {
	v := view()
	v.Claim.Announcement = group.Announcement{Addr: at(2), Epoch: 5}
	v.Nodes = map[group.Addr]group.Observation{at(1): {Health: group.Down}, at(2): up(2, group.Addr{})}
	next := Decide(record(true), v)
	if next.Epoch != 8 || next.Announced != v.Claim.Announcement || next.Master.Run != "2" || next.History.Current() != "h" ||
		!slices.Equal(next.Replicas, []group.Node{{Addr: at(1)}}) {
		t.Errorf("got %+v", next)
	}
}

func TestAWrongClaimIsOutbidByTheLeaderAlone(t *testing.T) {
	rec, v := record(false), view(Able)
	v.Claim.Announcement = group.Announcement{Addr: at(2), Epoch: 40}
	if got := Advertised(rec, v, true); got != (group.Announcement{Addr: at(1), Epoch: 41}) {
		t.Errorf("the leader advertises %v", got)
	}
	if got := Advertised(rec, v, false); got != rec.Announced {
		t.Errorf("a follower advertises %v", got)
	}
	if got := Followed(rec, v, false); !got.Addr.IsZero() {
		t.Errorf("a sentinel without a leader follows %v, which is a replica", got)
	}
	v.Claim.At = start.Add(1)
	if got := Advertised(rec, v, true); got != rec.Announced {
		t.Errorf("on an INFO from before the claim, the leader advertises %v", got)
	}
	v.Claim.At, v.Nodes[at(2)] = start, up(2, group.Addr{})
	if got := Followed(rec, v, false); got != v.Claim.Announcement {
		t.Errorf("a sentinel without a leader follows %v, and not the new master", got)
	}
}

func TestOneVoteAnEpochAcrossRestarts(t *testing.T) {
	dir := t.TempDir()
	open := func() *Ledger {
		l, err := OpenLedger(dir)
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	l := open()
	var wg sync.WaitGroup
	var grants atomic.Int32
	for i := range 8 {
		wg.Go(func() {
			if _, granted, _ := l.Vote("cache", Vote{fmt.Sprint(i), 5}, 4); granted {
				grants.Add(1)
			}
		})
	}
	wg.Wait()
	first := l.Page("cache").Vote
	if grants.Load() != 1 || first.Epoch != 5 {
		t.Fatalf("%d votes were granted, and %v stands", grants.Load(), first)
	}
	for _, c := range []struct {
		asked, want Vote
		spent       uint64
	}{{Vote{"x", 5}, first, 0}, {Vote{"x", 4}, first, 0}, {Vote{"x", 6}, first, 6}, {Vote{"x", 7}, Vote{"x", 7}, 6}} {
		if got, _, err := open().Vote("cache", c.asked, c.spent); err != nil || got != c.want {
			t.Errorf("asked for %v, got %v (%v), want %v", c.asked, got, err, c.want)
		}
	}

	l = open()
	l.path = filepath.Join(dir, "missing", "stock.json")
	if got, granted, err := l.Vote("cache", Vote{"y", 9}, 0); err == nil || granted || got != (Vote{}) {
		t.Errorf("a vote that could not be stored gave %v, %v, %v", got, granted, err)
	}
	if err := os.WriteFile(filepath.Join(dir, "stock.json"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenLedger(dir); err == nil {
		t.Error("a damaged ledger opens as if no vote had been given")
	}
}
