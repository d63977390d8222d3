package sentinel

import (
	"slices"
	"testing"
	"time"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
)

func TestReportCountsOnlyWhileFreshAndForItsMaster(t *testing.T) {
	rec := running()
	var woken []string
	r := newReports(nil, func(name string) { woken = append(woken, name) }, nil)
	peer := newReports(func(key string, value []byte) {
		r.received("peer", election.Report{Items: map[string][]byte{key: value}})
	}, nil, nil)
	for range 2 {
		peer.publish("g", finding{Master: rec.Master, Term: rec.Term, Down: 1})
		r.received("peer", election.Report{})
	}
	if !slices.Equal(woken, []string{"g"}) {
		t.Errorf("a report and its repetition woke %v", woken)
	}

	f, _ := r.of("peer", "g", time.Now().Add(-time.Hour))
	again, other := rec.Clone(), rec.Clone()
	again.Term++
	other.Master = group.Node{Addr: addrA, Run: "a"}
	if !f.accuses(rec) || f.accuses(again) || f.accuses(other) {
		t.Errorf("%+v should count against one master in one term", f)
	}
	if _, fresh := r.of("peer", "g", time.Now().Add(2*reportLife)); fresh {
		t.Error("an old report still counts")
	}
	for what, news := range map[string]election.Report{
		"its withdrawal":   {Items: map[string][]byte{findingPrefix + "g": nil}},
		"a malformed one":  {Items: map[string][]byte{findingPrefix + "g": []byte(`{"down":1,"term":""}`)}},
		"a new connection": {Whole: true},
	} {
		peer.publish("g", finding{})
		peer.publish("g", finding{Down: 1})
		woken = nil
		if r.received("peer", news); len(r.peers["peer"].findings) > 0 || len(woken) != 1 {
			t.Errorf("after %s, the findings are %v, and %v woke", what, r.peers["peer"].findings, woken)
		}
	}
}
