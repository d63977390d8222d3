// Package webhook posts events as JSON, once for the whole cluster.
//
// Every sentinel queues every event, and they take turns by id among those that
// have the same URL: the first posts at once, and each other only after a grace,
// and while none is posting. A delivery is made known to the peers by a receipt,
// which strikes the event from their queues. So an event outlives the sentinel
// that was to post it, and none of this needs a leader or a majority.
//
// Sentinels that lose touch may both post an event. One that follows from the Raft
// log has the same id on all of them. Queues are in memory only.
package webhook

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"sync"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/notify"
)

// Message is the body of a request.
type Message struct {
	// ID is the same each time that an event is posted.
	ID      string          `json:"id"`
	Cluster group.ClusterID `json:"cluster,omitempty"`
	// Sentinel is the one that tells of it.
	Sentinel group.Addr `json:"sentinel,omitzero"`
	status.Entry
}

// Self is who a sentinel is at present.
type Self struct {
	ID      group.SentinelID
	Addr    group.Addr
	Cluster group.ClusterID
}

// State is what a sentinel tells its peers, by the digest of each URL.
type State map[string]HookState

// HookState is how a sentinel is doing with one URL.
type HookState struct {
	Posting bool `json:"posting,omitempty"`
	// Receipts are its latest deliveries: the digest of the event's gist, followed
	// by its id.
	Receipts []string `json:"receipts,omitempty"`
}

// Cluster is how senders hear of each other. No method may block.
type Cluster interface {
	Self() Self
	// Tell makes state this sentinel's latest, and keeps it.
	Tell(state State)
	// Peers returns the state of each other sentinel that is in touch.
	Peers() map[group.SentinelID]State
}

// Sender posts to some URLs. It is safe for concurrent use.
type Sender struct {
	cluster Cluster
	client  *http.Client
	hooks   []*hook

	mu    sync.Mutex
	state State
}

// New returns a sender that posts once it runs.
func New(urls []*url.URL, cluster Cluster, log zerolog.Logger) *Sender {
	s := &Sender{cluster: cluster, client: newClient(), state: State{}}
	for i, u := range urls {
		// The rest of a URL is often its password.
		name := fmt.Sprintf("#%d %s://%s", i+1, u.Scheme, u.Host)
		s.hooks = append(s.hooks, newHook(s, u, log.With().Str("webhook", name).Logger()))
	}
	return s
}

// Add queues an event, if it is one for webhooks. It never blocks.
func (s *Sender) Add(note notify.Note) {
	if len(s.hooks) == 0 || note.Origin.Late || !wanted(notify.Type(note.Type)) {
		return
	}
	self := s.cluster.Self()
	occasion := fmt.Sprint(self.Cluster, " ", note.Origin.Agreed)
	if note.Origin.Agreed == 0 {
		occasion = rand.Text()
	}
	m := &Message{ID: digest(occasion + " " + note.Gist), Cluster: self.Cluster, Sentinel: self.Addr, Entry: note.Entry}
	for _, h := range s.hooks {
		h.add(m, digest(note.Gist))
	}
}

// wanted leaves out what sentinels say as they find their way, and what another
// event tells as well.
func wanted(t notify.Type) bool {
	switch t {
	case notify.Leader, notify.SentinelAdded, notify.SentinelAddressSwitch, notify.ReplicaAdded,
		notify.ODown, notify.TryFailover, notify.ConvertToReplica, notify.FixReplicaConfig:
		return false
	}
	return true
}

const digestLen = 16

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:digestLen] }

// PeersChanged says that [Cluster.Peers] has news. It never blocks.
func (s *Sender) PeersChanged() {
	for _, h := range s.hooks {
		h.wake()
	}
}

// Run posts until ctx ends. What is then left is for the peers to post.
func (s *Sender) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, h := range s.hooks {
		wg.Go(func() { h.run(ctx) })
	}
	wg.Wait()
	s.client.CloseIdleConnections()
}

func (s *Sender) tell(key string, own HookState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := State{key: own}
	for other, state := range s.state {
		if other != key {
			next[other] = state
		}
	}
	s.state = next
	s.cluster.Tell(next)
}
