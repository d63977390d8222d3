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

// Message is one delivery. It is encoded once for all who get it.
type Message struct {
	elements int
	encoded  []byte
}

// Write writes the message as its subscriber expects it.
func (m Message) Write(w *resp.Writer) {
	w.Push(m.elements)
	w.Buf = append(w.Buf, m.encoded...)
}

// keptEncoding is the most room for a message that a hub keeps.
const keptEncoding = 64 << 10

// Hub holds subscriptions. The zero value is an empty hub. It has one owner:
// calls, those of its commands included, must not overlap.
type Hub[S Subscriber] struct {
	channels, patterns, shards topics[S]
	encoding                   []byte
}

// Publish delivers a message, and returns to how many subscriptions.
func (h *Hub[S]) Publish(channel, payload []byte) int {
	n := h.deliver(h.channels.subscribers[string(channel)], channel, payload, "message")
	if len(h.patterns.subscribers) == 0 {
		return n
	}
	for pattern, subscribers := range h.patterns.subscribers {
		if glob.Match([]byte(pattern), channel) {
			n += h.deliver(subscribers, channel, payload, "pmessage", pattern)
		}
	}
	return n
}

// deliver sends a message that starts with heading, and returns to how many.
func (h *Hub[S]) deliver(to []S, channel, payload []byte, heading ...string) int {
	if len(to) == 0 {
		return 0
	}
	w := resp.Writer{Buf: h.encoding[:0]}
	for _, word := range heading {
		w.BulkString(word)
	}
	w.Bulk(channel)
	w.Bulk(payload)
	for _, s := range to {
		s.Deliver(Message{len(heading) + 2, w.Buf})
	}
	if cap(w.Buf) <= keptEncoding {
		h.encoding = w.Buf
	}
	return len(to)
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
// indexed both ways. Neither index has an empty entry.
type topics[S Subscriber] struct {
	subscribers map[string][]S
	// names has the place of each subscription in subscribers.
	names map[S]map[string]int
}

func (t *topics[S]) add(s S, name string) {
	if _, again := t.names[s][name]; again {
		return
	}
	if t.names == nil {
		t.subscribers, t.names = map[string][]S{}, map[S]map[string]int{}
	}
	if t.names[s] == nil {
		t.names[s] = map[string]int{}
	}
	t.names[s][name] = len(t.subscribers[name])
	t.subscribers[name] = append(t.subscribers[name], s)
}

func (t *topics[S]) remove(s S, name string) {
	place, ok := t.names[s][name]
	if !ok {
		return
	}
	all := t.subscribers[name]
	last := len(all) - 1
	all[place], t.names[all[last]][name] = all[last], place
	if t.subscribers[name] = slices.Delete(all, last, last+1); last == 0 {
		delete(t.subscribers, name)
	}
	if delete(t.names[s], name); len(t.names[s]) == 0 {
		delete(t.names, s)
	}
}

func (t *topics[S]) of(s S) []string { return slices.Sorted(maps.Keys(t.names[s])) }
