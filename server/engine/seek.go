package engine

import (
	"context"
	"time"

	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/replication"
)

// seeking is a restarted node's search for its sentinels: see [insync.Node.Seek].
type seeking struct {
	next time.Time
	// cancel ends the latest round.
	cancel context.CancelFunc
}

func (s *seeking) stop() {
	if s.cancel != nil {
		s.cancel()
	}
}

// seekSentinels has nothing to do for a node with a link, since its master lists it.
func (e *Engine) seekSentinels() {
	s := &e.seeking
	if e.loading != nil || e.isMaster() || e.upstream.up() || e.now.Before(s.next) {
		return
	}
	link, peers := e.node.Seek(e.uptime())
	if len(peers) == 0 {
		return
	}
	s.stop()
	ctx, cancel := context.WithCancel(context.Background())
	s.next, s.cancel = e.now.Add(insync.SeekPeriod), cancel
	for _, peer := range peers {
		req := e.syncRequest()
		req.Master, req.Link = peer, &link
		e.background.Go(func() { replication.Introduce(ctx, req) })
	}
}
