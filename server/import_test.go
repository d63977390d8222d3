package server_test

import (
	"fmt"
	"testing"

	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

// importing plays the source of a move, which only the target has been told of.
func (s *shards) importing(move int) *client {
	c := s.b.master.dial()
	c.want(fmt.Sprint("PICKET IMPORT map ", s.m.Moves[move].ID), "OK")
	return c
}

func TestImportTakesOnlyWritesToItsSlots(t *testing.T) {
	s := newShards(t)
	for _, line := range []string{
		"GET " + goes, "SET " + ofB + " 1", "DEL " + goes + " " + ofB, "FLUSHALL", "MULTI", "BLPOP " + goes + " 0", "EVAL return 1 " + goes,
		"CONFIG GET masterauth", "PICKET CHECKPOINT NOW", "PICKET CHECKPOINT SEAL SEAL", "NOSUCH", "INCRBY " + goes + " x",
	} {
		s.begin(s.b.master)
		c := s.importing(0)
		c.want(line, "-ERR...")
		c.expectClosed()
	}
}

// The replies to its writes are cut out of the output, which must hold nothing else.
func TestImportNeedsAConnectionThatIsSentNoMessages(t *testing.T) {
	s := newShards(t)
	s.begin(s.b.master)
	for _, line := range []string{"MONITOR", "CLIENT TRACKING ON BCAST", "REPLCONF listening-port 1"} {
		c := s.b.master.dial()
		c.want(line, "OK")
		c.want(fmt.Sprint("PICKET IMPORT map ", s.m.Moves[0].ID), "-ERR PICKET IMPORT comes once...")
		c.Close()
	}
	s.b.master.want("PICKET CHECKPOINT", "-ERR PICKET CHECKPOINT needs...")
	s.b.master.want("PICKET IMPORT map x", "-TRYAGAIN...")
}

func TestIdleImportOutlastsTheTimeout(t *testing.T) {
	t.Parallel()
	s := newShards(t)
	s.begin(s.b.master)
	source, idler := s.importing(0), s.b.master.dial()
	idler.want("CONFIG SET timeout 1", "OK")
	idler.expectClosed()
	source.want("PICKET CHECKPOINT", "OK")
}

// One move that is stuck must not make the clients of the next fail at once.
func TestEachSealIsWaitedFor(t *testing.T) {
	t.Parallel()
	s := newShards(t)
	s.begin()
	second := s.m.Moves[0]
	second.ID, second.Slots = second.ID+1, slot.Span(4096, 8191)
	s.m.Moves = []shard.Move{s.m.Moves[0], second}
	s.commit(s.b.master)
	s.importing(0).want("PICKET CHECKPOINT SEAL", "OK")
	s.b.master.want("GET "+goes, redirection("MOVED", goes, s.a.master))
	s.importing(1).want("PICKET CHECKPOINT SEAL", "OK")
	c := s.b.master.dial()
	c.send("GET " + stays)
	c.expectSilence()
}
