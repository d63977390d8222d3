package pubsub

import (
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/resp"
)

// Handler runs a command for the connection s.
type Handler[S Subscriber] func(s S, args [][]byte)

const (
	query  = command.PubSub | command.Anytime
	change = query | command.NoScript | command.Subscribed
)

// Commands returns SUBSCRIBE, UNSUBSCRIBE, their pattern forms, and PUBSUB.
// PUBLISH is left to the hub's owner, who knows what else it entails.
func (h *Hub[S]) Commands() []command.Spec[Handler[S]] {
	return []command.Spec[Handler[S]]{
		{Name: "subscribe", Arity: -2, Flags: change, Handler: h.subscribe(&h.channels), Summary: "Listen to channels."},
		{Name: "psubscribe", Arity: -2, Flags: change, Handler: h.subscribe(&h.patterns), Summary: "Listen to channels that match patterns."},
		{Name: "unsubscribe", Arity: -1, Flags: change, Handler: h.unsubscribe(&h.channels), Summary: "Stop listening to channels."},
		{Name: "punsubscribe", Arity: -1, Flags: change, Handler: h.unsubscribe(&h.patterns), Summary: "Stop listening to patterns."},
		{Name: "pubsub", Arity: -2, Summary: "Inspect subscriptions.", Subcommands: []command.Spec[Handler[S]]{
			{Name: "channels", Arity: -2, Flags: query, Handler: h.channels.list("pubsub|channels"), Syntax: "[<pattern>]", Summary: "List the channels that have subscribers."},
			{Name: "numpat", Arity: 2, Flags: query, Handler: h.countPatterns, Summary: "Count the patterns that have subscribers."},
			{Name: "numsub", Arity: -2, Flags: query, Handler: h.channels.count, Syntax: "[<channel> ...]", Summary: "Count the subscribers of channels."},
		}},
	}
}

func (h *Hub[S]) subscribe(t *topics[S]) Handler[S] {
	return func(s S, args [][]byte) {
		for _, arg := range args[1:] {
			name := string(arg)
			t.add(s, name)
			h.confirm(s.Output(), s, t, "subscribe", &name)
		}
	}
}

func (h *Hub[S]) unsubscribe(t *topics[S]) Handler[S] {
	return func(s S, args [][]byte) {
		var names []string
		for _, arg := range args[1:] {
			names = append(names, string(arg))
		}
		if len(names) == 0 {
			names = t.of(s)
		}
		if len(names) == 0 {
			h.confirm(s.Output(), s, t, "unsubscribe", nil)
		}
		for _, name := range names {
			t.remove(s, name)
			h.confirm(s.Output(), s, t, "unsubscribe", &name)
		}
	}
}

func (h *Hub[S]) confirm(w *resp.Writer, s S, t *topics[S], verb string, name *string) {
	channels, patterns := h.Subscriptions(s)
	count := channels + patterns
	switch t {
	case &h.patterns:
		verb = "p" + verb
	case &h.shards:
		verb, count = "s"+verb, h.ShardSubscriptions(s)
	}
	w.Push(3)
	w.BulkString(verb)
	if name == nil {
		w.Null()
	} else {
		w.BulkString(*name)
	}
	w.Int(int64(count))
}

func (t *topics[S]) list(fullName string) Handler[S] {
	return func(s S, args [][]byte) {
		if len(args) > 3 {
			s.Output().Error(command.WrongArity(fullName))
			return
		}
		var names []string
		for name := range t.subscribers {
			if len(args) == 2 || glob.Match(args[2], []byte(name)) {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		s.Output().Strings(names...)
	}
}

func (h *Hub[S]) countPatterns(s S, _ [][]byte) {
	s.Output().Int(int64(len(h.patterns.subscribers)))
}

func (t *topics[S]) count(s S, args [][]byte) {
	w := s.Output()
	w.Array(2 * len(args[2:]))
	for _, name := range args[2:] {
		w.Bulk(name)
		w.Int(int64(len(t.subscribers[string(name)])))
	}
}

// NotAllowed returns the error for a command that lacks [command.Subscribed],
// on a RESP2 connection that has subscriptions.
func NotAllowed(fullName string) string {
	return "ERR Can't execute '" + fullName + "': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context"
}

// Ping answers PING, which a subscribed RESP2 connection must be able to read
// as a message.
func Ping(w *resp.Writer, args [][]byte, subscribed bool) {
	var text []byte
	if len(args) > 1 {
		text = args[1]
	}
	switch {
	case len(args) > 2:
		w.Error(command.WrongArity("ping"))
	case subscribed && !w.RESP3:
		w.Array(2)
		w.BulkString("pong")
		w.Bulk(text)
	case len(args) == 2:
		w.Bulk(text)
	default:
		w.Status("PONG")
	}
}
