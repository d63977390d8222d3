package sentinel

import (
	"encoding/json"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/notify/webhook"
)

// webhookPeers lets the sentinels' senders hear of each other through the reports.
type webhookPeers struct{ s *supervisor }

func (p webhookPeers) Self() webhook.Self {
	return webhook.Self{ID: p.s.raft.ID(), Addr: p.s.raft.Addr(), Cluster: p.s.raft.Status().Cluster}
}

func (p webhookPeers) Tell(state webhook.State) {
	value, _ := json.Marshal(state) // plain values cannot fail
	p.s.post(webhooksKey, value)
}

func (p webhookPeers) Peers() map[group.SentinelID]webhook.State {
	r := p.s.reports
	r.mu.RLock()
	defer r.mu.RUnlock()
	states := map[group.SentinelID]webhook.State{}
	for id, rep := range r.peers {
		if time.Since(rep.at) <= reportLife {
			states[id] = rep.webhooks
		}
	}
	return states
}
