package engine

import (
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/insync"
)

const (
	publishes = command.PubSub | command.MayReplicate
	// maxPublished bounds the bytes of requests whose messages are put off.
	maxPublished = 16 << 10
)

// streak is the work that is put off while one client repeats one command, to be
// done once for all the calls. It ends before anything else runs, before time
// moves on, and before any key is evicted or moved.
type streak struct {
	client *Client // nil if there is none
	spec   *spec
	loans  []loan
	// published counts the bytes of the requests whose messages are still in their
	// subscribers' pushes. No gate holds those.
	published int
}

// putOffPushes reports whether the messages of r can wait for the streak's end.
// A client's own messages cannot, since they would fall behind its later replies.
func (e *Engine) putOffPushes(c *Client, r *request, gate insync.Gate) bool {
	s := &e.streak
	if r.spec == nil || r.spec.Flags&publishes != publishes || gate != (insync.Gate{}) || c.subscribed {
		return false
	}
	if s.published+len(r.raw) > maxPublished {
		s.published = 0
		return false
	}
	s.client, s.spec, s.published = c, r.spec, s.published+len(r.raw)
	return true
}

func (e *Engine) endStreak() {
	s := &e.streak
	if len(s.loans) > 0 {
		s.client.sendLoans(s.loans)
		clear(s.loans)
	}
	if s.published > 0 {
		e.sendPushes(insync.Gate{})
	}
	*s, e.batch.justTimed = streak{loans: s.loans[:0]}, false
}
