package notify

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
)

type published []string

func (p *published) Publish(channel, _ string) { *p = append(*p, channel) }

func TestPeopleHearOfAPeerOnceAndClientsForEachGroup(t *testing.T) {
	const groups = 100
	var log bytes.Buffer
	var notes []string
	n := New(zerolog.New(&log), "")
	n.OnNote(func(note Note) { notes = append(notes, note.Type+" "+note.Text) })
	addr := group.Addr{Host: "h", Port: 1}
	for _, t := range []Type{SentinelAdded, SDown, SDownCleared, SDown, SentinelRemoved} {
		for i := range groups {
			n.Emit(Master(fmt.Sprint("g", i), addr).Sentinel("id", addr).Event(t))
		}
	}
	g := Master("g", addr)
	n.Emit(g.NewEpoch(1), g.Failover(status.Failover{Cause: group.CauseDown, From: addr, To: group.Addr{Host: "i", Port: 1}, Epoch: 1}))
	var clients published
	stopped, stop := context.WithCancel(t.Context())
	stop()
	n.Run(stopped, &clients)

	want := []string{
		"+sentinel sentinel id h 1", "+sdown sentinel id h 1", "-sdown sentinel id h 1", "+sdown sentinel id h 1", "-sentinel sentinel id h 1",
		"failover g: i:1 took over from h:1, in epoch 1: the master was down",
	}
	if !slices.Equal(notes, want) || strings.Count(log.String(), "\n") != len(want)+1 {
		t.Errorf("the notes are %q, and the log is\n%s", notes, &log)
	}
	if len(clients) != 5*groups+1 || slices.Contains(clients, string(Failover)) {
		t.Errorf("clients got %d events", len(clients))
	}
}
