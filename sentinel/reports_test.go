package sentinel

import (
	"slices"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

func TestReportCountsOnlyWhileFreshAndForItsMaster(t *testing.T) {
	rec := running()
	peer := newReports(nil, nil)
	peer.publish("g", finding{Master: rec.Master, Term: rec.Term, Down: 1})
	var woken []string
	r := newReports(func(name string) { woken = append(woken, name) }, nil)
	r.received("peer", peer.encode())
	r.received("peer", peer.encode())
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
	r.received("peer", []byte("{"))
	if _, fresh := r.of("peer", "g", time.Now()); fresh {
		t.Error("a report outlived a malformed one")
	}
}
