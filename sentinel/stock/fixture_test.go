package stock

import (
	"errors"
	"testing"

	"github.com/picket-ha/picket/internal/fixture"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/statefile"
)

func TestLedgerFixtures(t *testing.T) {
	want := Page{Vote: Vote{Leader: "leader", Epoch: 9}, Claim: group.Announcement{Addr: group.Addr{Host: "a.example", Port: 7000}, Epoch: 8}}
	fixture.Each(t, ledgerFormat, func(t *testing.T, dir string) {
		l, err := OpenLedger(dir)
		if err == nil {
			_, err = l.edit("cache", func(p *Page) { *p = want })
		}
		if err != nil {
			t.Fatal(err)
		}
	}, func(t *testing.T, dir string) {
		l, err := OpenLedger(dir)
		if err != nil {
			t.Fatal(err)
		}
		if got := l.Page("cache"); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
	if _, err := OpenLedger(fixture.Newer(t, ledgerFormat, "stock.json")); !errors.Is(err, statefile.ErrNewer) {
		t.Errorf("a newer format: %v", err)
	}
}
