package peer

import (
	"testing"
	"time"
)

func TestGuess(t *testing.T) {
	now, g := time.Unix(1000, 0), Unknown()
	if g.GaveUp(Redis72, false, now) {
		t.Error("one broken transfer was taken for a refusal")
	}
	if !g.GaveUp(Redis72, false, now) || !g.GaveUp(Redis70, true, now) || g.GaveUp(Redis62, true, now) || g.Newest(now) != Redis62 {
		t.Errorf("after it refused every version: %+v", g)
	}
	if got := g.Newest(now.Add(verdictLife + 1)); got != Redis74 {
		t.Errorf("the verdict lasts: %s", got)
	}

	g = Unknown()
	g.Loaded(Redis74)
	g.GaveUp(Redis74, true, now)
	if g.GaveUp(Redis74, true, now) || !g.Oldest.Has(FieldExpiry) {
		t.Errorf("two failures outweigh a snapshot that it has loaded: %+v", g)
	}
	if !g.GaveUp(Redis74, true, now) || g.Newest(now).Has(FieldExpiry) {
		t.Errorf("an older server at the same address is never noticed: %+v", g)
	}
}
