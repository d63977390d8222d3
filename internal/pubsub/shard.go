package pubsub

import (
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
)

// ShardCommands returns SSUBSCRIBE, SUNSUBSCRIBE and their part of PUBSUB.
// Without a cluster, shard channels are only a second set of names, which no
// pattern matches.
func (h *Hub[S]) ShardCommands() []command.Spec[Handler[S]] {
	return []command.Spec[Handler[S]]{
		{Name: "ssubscribe", Arity: -2, Flags: change, Handler: h.subscribe(&h.shards), Summary: "Listen to shard channels."},
		{Name: "sunsubscribe", Arity: -1, Flags: change, Handler: h.unsubscribe(&h.shards), Summary: "Stop listening to shard channels."},
		{Name: "pubsub", Arity: -2, Subcommands: []command.Spec[Handler[S]]{
			{Name: "shardchannels", Arity: -2, Flags: query, Handler: h.shards.list("pubsub|shardchannels"), Syntax: "[<pattern>]", Summary: "List the shard channels that have subscribers."},
			{Name: "shardnumsub", Arity: -2, Flags: query, Handler: h.shards.count, Syntax: "[<channel> ...]", Summary: "Count the subscribers of shard channels."},
		}},
	}
}

// PublishToShard is [Hub.Publish] for a shard channel.
func (h *Hub[S]) PublishToShard(channel, payload []byte) int {
	return h.deliver(h.shards.subscribers[string(channel)], channel, payload, "smessage")
}

// ShardSubscriptions returns how many shard channels s is subscribed to.
func (h *Hub[S]) ShardSubscriptions(s S) int { return len(h.shards.names[s]) }

// ShardChannels returns how many shard channels have a subscriber.
func (h *Hub[S]) ShardChannels() int { return len(h.shards.subscribers) }

// EndShardChannels ends every subscription to the shard channels that have gone.
// Each is confirmed unasked, to the writer that tell returns, unless that is nil.
func (h *Hub[S]) EndShardChannels(gone func(channel string) bool, tell func(S) *resp.Writer) {
	for name, subscribers := range h.shards.subscribers {
		if !gone(name) {
			continue
		}
		for _, s := range slices.Clone(subscribers) {
			h.shards.remove(s, name)
			if w := tell(s); w != nil {
				h.confirm(w, s, &h.shards, "unsubscribe", &name)
			}
		}
	}
}
