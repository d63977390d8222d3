// Package pubsub routes published messages to subscribers, and implements the
// commands that manage subscriptions.
package pubsub

import (
	"maps"
	"slices"

	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/resp"
)

// Subscriber is a connection as a hub sees it.
type Subscriber interface {
	comparable
	// Output is where the replies to the subscriber's own commands go.
	Output() *resp.Writer
	// Deliver hands over a message, whose bytes are valid only during the call.
	// It must not block or call the hub.
	Deliver(Message)
}

// Message is one delivery.
type Message struct {
	Channel, Payload []byte
	// ByPattern says that the delivery is due to the subscription to Pattern.
	ByPattern bool
	Pattern   string
	// Shard says that Channel is a shard channel.
	Shard bool
}

// Write writes the message as its subscriber expects it.
func (m Message) Write(w *resp.Writer) {
	switch {
	case m.ByPattern:
		w.Push(4)
		w.BulkString("pmessage")
		w.BulkString(m.Pattern)
	case m.Shard:
		w.Push(3)
		w.BulkString("smessage")
	default:
		w.Push(3)
		w.BulkString("message")
	}
	w.Bulk(m.Channel)
	w.Bulk(m.Payload)
}

// Hub holds subscriptions. The zero value is an empty hub. It has one owner:
// calls, those of its commands included, must not overlap.
type Hub[S Subscriber] struct {
	channels, patterns, shards topics[S]
}

// Publish delivers a message, and returns to how many subscriptions.
func (h *Hub[S]) Publish(channel, payload []byte) int {
	subscribers := h.channels.subscribers[string(channel)]
	n := len(subscribers)
	for s := range subscribers {
		s.Deliver(Message{Channel: channel, Payload: payload})
	}
	if len(h.patterns.subscribers) == 0 {
		return n
	}
	for pattern, subscribers := range h.patterns.subscribers {
		if !glob.Match([]byte(pattern), channel) {
			continue
		}
		n += len(subscribers)
		for s := range subscribers {
			s.Deliver(Message{Channel: channel, Payload: payload, ByPattern: true, Pattern: pattern})
		}
	}
	return n
}

// Drop ends all of a subscriber's subscriptions, and tells it nothing.
func (h *Hub[S]) Drop(s S) {
	for _, t := range []*topics[S]{&h.channels, &h.patterns, &h.shards} {
		for name := range t.names[s] {
			t.remove(s, name)
		}
	}
}

// Subscriptions returns how many channels and patterns s is subscribed to.
func (h *Hub[S]) Subscriptions(s S) (channels, patterns int) {
	return len(h.channels.names[s]), len(h.patterns.names[s])
}

// Subscribed reports whether s has any subscription.
func (h *Hub[S]) Subscribed(s S) bool {
	channels, patterns := h.Subscriptions(s)
	return channels+patterns+h.ShardSubscriptions(s) > 0
}

// Subscribers returns how many are subscribed to a channel by its name.
func (h *Hub[S]) Subscribers(channel string) int { return len(h.channels.subscribers[channel]) }

// Size returns how many channels and patterns have a subscriber.
func (h *Hub[S]) Size() (channels, patterns int) {
	return len(h.channels.subscribers), len(h.patterns.subscribers)
}

// topics is the relation between subscribers and one kind of name,
// indexed both ways.
type topics[S Subscriber] struct {
	subscribers multimap[string, S]
	names       multimap[S, string]
}

func (t *topics[S]) add(s S, name string) {
	t.subscribers.add(name, s)
	t.names.add(s, name)
}

func (t *topics[S]) remove(s S, name string) {
	t.subscribers.remove(name, s)
	t.names.remove(s, name)
}

func (t *topics[S]) of(s S) []string { return slices.Sorted(maps.Keys(t.names[s])) }

// multimap holds no empty set.
type multimap[K, V comparable] map[K]map[V]struct{}

func (m *multimap[K, V]) add(k K, v V) {
	if *m == nil {
		*m = multimap[K, V]{}
	}
	if (*m)[k] == nil {
		(*m)[k] = map[V]struct{}{}
	}
	(*m)[k][v] = struct{}{}
}

func (m *multimap[K, V]) remove(k K, v V) {
	if delete((*m)[k], v); len((*m)[k]) == 0 {
		delete(*m, k)
	}
}
