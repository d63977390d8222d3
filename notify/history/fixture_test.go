package history

import (
	"reflect"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/fixture"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
)

func TestFixtures(t *testing.T) {
	at := time.Date(2027, 1, 2, 3, 4, 5, 6000, time.UTC)
	want := []status.Entry{
		{Seq: 1, Time: at, Type: "+sdown", Group: "cache", Warning: true, Text: "master cache a.example 7000", Reason: "no reply"},
		{Seq: 2, Time: at.Add(time.Second), Type: status.TypeFailover, Group: "cache", Text: "b took over", Failover: &status.Failover{
			Cause: group.CauseDown, From: group.Addr{Host: "a.example", Port: 7000}, To: group.Addr{Host: "b.example", Port: 7000},
			Epoch: 3, Lossy: true, Steps: []status.Step{{Name: "fence", Took: 1.5}, {Name: "promote", Took: 2}}, Took: 3.5,
		}},
	}
	load := func(t *testing.T, dir string) *History {
		h, err := Open(dir, zerolog.Nop())
		if err != nil {
			t.Fatal(err)
		}
		return h
	}
	fixture.Each(t, format, func(t *testing.T, dir string) {
		h := load(t, dir)
		for _, e := range want {
			h.Add(e)
		}
		h.save()
	}, func(t *testing.T, dir string) {
		if got, _ := load(t, dir).Select(status.Query{}); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
