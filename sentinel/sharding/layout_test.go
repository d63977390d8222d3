package sharding

import (
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

func (s *stage) expectRecipients(want ...string) {
	s.t.Helper()
	var got []string
	for _, to := range Recipients(s.state(), s.view, "latest") {
		got = append(got, strings.TrimSuffix(to.Addr.Host, ".example"))
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the layout goes to %q, want %q", got, want)
	}
}

func TestLayout(t *testing.T) {
	s := newStage(t, "a", "b")
	s.attach("a", "well")
	s.attach("a", "hidden").Hidden = true
	s.attach("a", "unlinked").LinkUp = false
	s.attach("a", "astray").Master = addrOf("b")
	s.attach("a", "dead")
	s.setHealth("a", "dead", group.Down)
	s.edit("a", func(r *group.Record) { r.Replicas = append(r.Replicas, group.Node{Addr: addrOf("unseen")}) })
	s.edit("b", func(r *group.Record) { r.Failover.Phase = group.Fencing })
	s.view.Groups["b"] = Seen{ODown: s.records["b"].Master}

	l, err := shard.ParseLayout(Layout(s.state(), s.view).Encode())
	if err != nil {
		t.Fatal(err)
	}
	replica := func(name string, down bool) shard.Node {
		return shard.Node{Addr: addrOf(name), Run: group.RunID(name), ID: "bb", Down: down}
	}
	want := []shard.Group{
		{Epoch: 1, Term: 1, Master: shard.Node{Addr: addrOf("a"), Run: "run1", ID: "aa"}, Replicas: []shard.Node{
			replica("well", false), replica("unlinked", true), replica("astray", true), replica("dead", true),
		}},
		{Epoch: 1, Term: 1, Changing: true, Master: shard.Node{Addr: addrOf("b"), Run: "run1", ID: "aa", Down: true}},
	}
	if !slices.EqualFunc(l.Groups, want, shard.Group.Equal) {
		t.Errorf("got %+v\nwant %+v", l.Groups, want)
	}
}

func TestRecipients(t *testing.T) {
	s := newStage(t, "calm", "moving", "promoted", "told")
	s.attach("calm", "replica")
	s.attach("calm", "foreign").Picket.Cluster = "theirs"
	s.attach("calm", "neighbour").Picket.Group = "told"
	s.attach("calm", "unclustered").Picket.Shard = nil
	s.attach("calm", "stock").Picket = nil
	s.master("moving").Picket.Shard.Moves = []group.MoveStatus{{ID: 1}}
	s.master("promoted").Picket.Shard.Serving = false
	s.master("told").Picket.Shard.Layout = "latest"
	s.expectRecipients("promoted", "moving", "calm", "replica")
}
