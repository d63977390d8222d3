// Package relay carries published messages to the other nodes of a cluster.
//
// Each peer has a queue, and a connection that is made when there is first
// something to send. Requests are pipelined, in the order of [Relay.Send]:
//
//	PICKET RELAY <map> [<channel> <message> ...]
//
// Nothing is sent twice. A message is dropped for a peer whose queue is full, or
// that cannot be reached, refuses it, or fails before it has answered.
package relay

import (
	"context"
	"sync/atomic"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/replication"
)

// MaxQueued bounds the bytes that wait for one peer. An empty queue takes any batch.
const MaxQueued = 64 << 20

// Batch is messages that travel in one request. The zero value is empty.
type Batch struct {
	encoded  resp.Writer
	messages int
}

// Add copies a message into b.
func (b *Batch) Add(channel, payload []byte) {
	b.encoded.Bulk(channel)
	b.encoded.Bulk(payload)
	b.messages++
}

// Take moves the messages of other to the end of b.
func (b *Batch) Take(other *Batch) {
	b.encoded.Buf, b.messages = append(b.encoded.Buf, other.encoded.Buf...), b.messages+other.messages
	*other = Batch{}
}

// Len returns the number of messages in b.
func (b *Batch) Len() int { return b.messages }

// Size returns the bytes that b takes.
func (b *Batch) Size() int { return len(b.encoded.Buf) }

// request is a batch as all peers are sent it.
type request struct {
	bytes    []byte
	messages int
}

func (b *Batch) request(mapID string) request {
	var w resp.Writer
	w.Array(3 + 2*b.messages)
	w.BulkString("PICKET")
	w.BulkString("RELAY")
	w.BulkString(mapID)
	return request{append(w.Buf, b.encoded.Buf...), b.messages}
}

// Host is what a relay needs of its server. Any goroutine may call it.
type Host struct {
	// Go starts a goroutine, for which the server waits after [Relay.Close].
	Go func(func())
	// Failing is told when a peer begins to miss messages.
	Failing func(peer group.Addr, cause error)
}

// Relay sends to a set of peers. It has one owner, and no method blocks.
type Relay struct {
	host  Host
	mapID string
	peers map[group.Addr]*peer
	// delivered and dropped count a message once for each peer.
	delivered, dropped atomic.Int64
}

// New returns a relay with no peers.
func New(host Host) *Relay { return &Relay{host: host} }

// SetPeers names the cluster, and its other nodes.
func (r *Relay) SetPeers(mapID string, addrs []group.Addr) {
	next := make(map[group.Addr]*peer, len(addrs))
	for _, addr := range addrs {
		if next[addr] = r.peers[addr]; next[addr] == nil || mapID != r.mapID {
			next[addr] = &peer{relay: r, addr: addr, mapID: mapID, wake: make(chan struct{}, 1)}
		}
	}
	for addr, p := range r.peers {
		if next[addr] != p && p.cancel != nil {
			p.cancel()
		}
	}
	r.mapID, r.peers = mapID, next
}

// Close ends all connections.
func (r *Relay) Close() { r.SetPeers("", nil) }

// Send queues a batch for every peer. access serves for the connections that are made from now on.
func (r *Relay) Send(b *Batch, access replication.Access) {
	req := b.request(r.mapID)
	for _, p := range r.peers {
		if p.add(req, access); p.cancel == nil {
			var ctx context.Context
			ctx, p.cancel = context.WithCancel(context.Background())
			r.host.Go(func() { p.run(ctx) })
		}
	}
}

// Drop counts messages that no peer is going to get.
func (r *Relay) Drop(messages int) { r.dropped.Add(int64(messages * len(r.peers))) }

// Counts returns how many messages peers have confirmed, and how many they may have missed.
func (r *Relay) Counts() (delivered, dropped int64) { return r.delivered.Load(), r.dropped.Load() }
