package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/insync"
)

const invalidationChannel = "__redis__:invalidate"

// tracker is the server's side of client-side caching. As in Redis, it knows
// keys by their names, whatever their database.
type tracker struct {
	// clients holds those that have tracking on, by id. While it is empty, so
	// is all else.
	clients map[int64]*Client
	// readers holds the sorted ids of the clients that may have cached each key.
	// Some may have left since.
	readers map[string][]int64
	items   int // in all of readers
	added   int // keys added in this turn
	// flushed says that a database was emptied, and nobody has been told.
	flushed bool

	prefixes map[string]*broadcast
	// changed is the broadcasts that have keys, which wait for gate.
	changed []*broadcast
	gate    insync.Gate
}

// broadcast is the clients that hear of every key with some prefix.
type broadcast struct {
	clients map[*Client]struct{}
	// keys have changed in this turn. Each maps to the one client that changed
	// it, or to nil.
	keys map[string]*Client
}

// tracking is what a client has asked for with CLIENT TRACKING.
type tracking struct {
	on, broadcast, optIn, optOut, noLoop bool
	// caching is CLIENT CACHING, which lasts for one command or transaction.
	caching bool
	// redirect, unless nil, gets the invalidations. broken says that one was
	// lost because it had gone.
	redirect *Client
	broken   bool
	prefixes []string
}

func (t *tracker) active() bool { return len(t.clients) > 0 }

// remember notes that c has read the keys of r.
func (t *tracker) remember(c *Client, r *request) {
	if mode := &c.tracking; !mode.on || mode.broadcast || (mode.optIn && !mode.caching) || (mode.optOut && mode.caching) {
		return
	}
	for key := range r.spec.Keys.In(r.args) {
		name := r.args[key.Index]
		ids := t.readers[string(name)]
		if _, found := slices.BinarySearch(ids, c.session.ID); found {
			continue
		}
		t.items -= len(ids)
		if len(ids) == 0 {
			t.added++
		} else if len(ids) == cap(ids) {
			ids = slices.DeleteFunc(ids, func(id int64) bool { return t.clients[id] == nil })
		}
		at, _ := slices.BinarySearch(ids, c.session.ID)
		ids = slices.Insert(ids, at, c.session.ID)
		t.readers[string(name)] = ids
		t.items += len(ids)
	}
}

// invalidate tells of a change to a key. by made it, or is nil.
func (t *tracker) invalidate(name []byte, by *Client) {
	for prefix, b := range t.prefixes {
		if len(name) < len(prefix) || string(name[:len(prefix)]) != prefix {
			continue
		}
		if b.keys == nil {
			b.keys, t.changed = map[string]*Client{}, append(t.changed, b)
		}
		if earlier, again := b.keys[string(name)]; !again {
			b.keys[string(name)] = by
		} else if earlier != by {
			b.keys[string(name)] = nil
		}
	}
	if len(t.readers[string(name)]) > 0 {
		t.forget(string(name), by)
	}
}

// forget drops a key, and has its readers do the same.
func (t *tracker) forget(name string, by *Client) {
	ids := t.readers[name]
	for _, id := range ids {
		if c := t.clients[id]; c != nil && !c.tracking.broadcast && (c != by || !c.tracking.noLoop) {
			if w := c.invalidation(); w != nil {
				w.Strings(name)
			}
		}
	}
	t.items -= len(ids)
	delete(t.readers, name)
}

// tellFlush has every client drop its whole cache, if a database was emptied.
func (t *tracker) tellFlush() {
	if !t.flushed {
		return
	}
	t.flushed, t.readers, t.items = false, map[string][]int64{}, 0
	for _, c := range t.clients {
		if w := c.invalidation(); w != nil {
			w.Null()
		}
	}
}

// invalidation begins a message whose last element, the keys, the caller
// writes. It returns nil if the message has no way to go.
func (c *Client) invalidation() *resp.Writer {
	to := c
	if redirect := c.tracking.redirect; redirect != nil {
		to = redirect
	}
	switch {
	case to != c && to.closed:
		c.tracking.broken = true
		if w := c.push(); w != nil && w.RESP3 {
			w.Push(2)
			w.BulkString("tracking-redir-broken")
			w.Int(to.session.ID)
		}
		return nil
	case !to.out.RESP3 && (c.tracking.redirect == nil || !to.subscribed):
		return nil
	}
	w := to.push()
	switch {
	case w == nil:
	case w.RESP3:
		w.Push(2)
		w.BulkString("invalidate")
	default:
		w.Push(3)
		w.BulkString("message")
		w.BulkString(invalidationChannel)
	}
	return w
}

// tendTracking ends a turn: it sends the broadcasts, and forgets keys that are
// over tracking-table-max-keys, faster than they can be added.
func (e *Engine) tendTracking() {
	t := &e.tracker
	if !t.active() {
		return
	}
	t.tellFlush()
	for _, b := range t.changed {
		b.send()
	}
	if limit := e.cfg.TrackedKeys; limit > 0 && len(t.readers) > limit {
		budget := min(len(t.readers)-limit, t.added+sweepBudget)
		for name := range t.readers {
			t.forget(name, nil)
			if budget--; budget == 0 {
				break
			}
		}
		e.again = e.again || len(t.readers) > limit
	}
	e.sendPushes(t.gate)
	t.changed, t.added, t.gate = nil, 0, insync.Gate{}
}

func (b *broadcast) send() {
	all := slices.Sorted(maps.Keys(b.keys))
	for c := range b.clients {
		keys := all
		if c.tracking.noLoop {
			keys = slices.DeleteFunc(slices.Clone(all), func(key string) bool { return b.keys[key] == c })
		}
		if len(keys) == 0 {
			continue
		}
		if w := c.invalidation(); w != nil {
			w.Strings(keys...)
		}
	}
	b.keys = nil
}

// start turns tracking on, or changes its options. Prefixes add up.
func (t *tracker) start(c *Client, mode tracking) {
	if !t.active() {
		*t = tracker{clients: map[int64]*Client{}, readers: map[string][]int64{}, prefixes: map[string]*broadcast{}}
	}
	t.clients[c.session.ID] = c
	for _, prefix := range mode.prefixes {
		if t.prefixes[prefix] == nil {
			t.prefixes[prefix] = &broadcast{clients: map[*Client]struct{}{}}
		}
		t.prefixes[prefix].clients[c] = struct{}{}
	}
	mode.prefixes = append(mode.prefixes, c.tracking.prefixes...)
	slices.Sort(mode.prefixes)
	mode.prefixes = slices.Compact(mode.prefixes)
	c.tracking = mode
}

func (t *tracker) stop(c *Client) {
	if !c.tracking.on {
		return
	}
	for _, prefix := range c.tracking.prefixes {
		b := t.prefixes[prefix]
		if delete(b.clients, c); len(b.clients) == 0 {
			delete(t.prefixes, prefix)
		}
	}
	c.tracking = tracking{}
	if delete(t.clients, c.session.ID); !t.active() {
		*t = tracker{}
	}
}

// overlap returns one of prefixes that begins with prefix, or that it begins with.
func overlap(prefix string, prefixes []string) (string, bool) {
	for _, other := range prefixes {
		if strings.HasPrefix(prefix, other) || strings.HasPrefix(other, prefix) {
			return other, true
		}
	}
	return "", false
}
