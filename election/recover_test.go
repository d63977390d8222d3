package election

import (
	"errors"
	"io/fs"
	"reflect"
	"testing"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

func TestRecover(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	survivor, cluster := all[2], all[0].Status().Cluster
	w.allHave(all[0].put("cache", 1), all...)
	if _, err := Recover(survivor.stateDir()); !errors.Is(err, ErrLocked) {
		t.Errorf("recovering a running sentinel: %v", err)
	}
	survivor.kill()
	unseen := all[0].put("cache", 2)
	all[0].kill()
	all[1].kill()

	rec, err := Recover(survivor.stateDir())
	if err != nil || rec.Cluster != cluster || len(rec.Records) != 1 {
		t.Fatalf("got %+v, %v", rec, err)
	}
	w.settled(survivor.start())
	if r := survivor.Record("cache"); r.Epoch != 1 || r.Version <= unseen.Version || survivor.Status().Cluster != cluster {
		t.Fatalf("after recovery: %+v in %+v", r, survivor.Status())
	}
	r := survivor.put("cache", 3)

	// The former members come back as a majority of the old cluster.
	w.putOn(1, all[:2]...)
	w.led(all[0].start(), all[1].start())[0].SetRank(100)
	w.putOn(0, all[:2]...)
	w.allHave(r, w.settled(all...)...)
	if survivor.wasReset() || !all[0].wasReset() || !all[1].wasReset() {
		t.Error("the wrong side gave way")
	}
	survivor.kill()
	w.allHave(all[0].put("cache", 4), all[:2]...)
}

func TestRecoverNeedsAMember(t *testing.T) {
	s := newWorld(t, 2).prepare()
	if _, err := Recover(s.stateDir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with no state: %v", err)
	}
	s.start().kill()
	if _, err := Recover(s.stateDir()); err == nil {
		t.Error("recovered a sentinel that never joined")
	}
}

// rewindMark makes a stopped sentinel forget that later entries were committed.
func (s *sentinel) rewindMark(to mark) {
	home, err := openHome(s.stateDir())
	if err != nil {
		s.w.t.Fatal(err)
	}
	_, store, err := home.load(zerolog.Nop())
	if err == nil {
		store.saveMark(to)
		err = store.close()
	}
	if err = errors.Join(err, home.close()); err != nil {
		s.w.t.Fatal(err)
	}
}

// The others may have committed another map under the same serial, which the nodes have acted on.
func TestRecoveredMapClaimsNoSerialThatIsInDoubt(t *testing.T) {
	switched, grown := fullMap(2), fullMap(2)
	switched.Moves, grown.Shards = nil, append(grown.Shards, shard.Shard{Name: "c"})
	for name, c := range map[string]struct {
		last shard.Change
		want *shard.Map
	}{
		"a move":  {shard.Change{Map: switched}, fullMap(1)},
		"a shard": {shard.Change{Map: grown, Records: []*group.Record{record("c")}}, grown.Clone()},
	} {
		t.Run(name, func(t *testing.T) {
			all := newWorld(t, 2).formed(2)
			s := all[0]
			s.commitMap(&shard.Change{Map: fullMap(1), Records: shardRecords()})
			known := s.fsm.applied()
			c.last.Replaces = s.Map().Revision()
			s.commitMap(&c.last)
			s.kill()
			all[1].kill()
			s.rewindMark(known)
			if _, err := Recover(s.stateDir()); err != nil {
				t.Fatal(err)
			}
			c.want.Serial, c.want.Recovered = 1, true
			if got := s.start().Map(); !reflect.DeepEqual(got, c.want) {
				t.Errorf("got map %d with %d shards and %d moves", got.Serial, len(got.Shards), len(got.Moves))
			}
		})
	}
}
