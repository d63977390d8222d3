package commands

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
	"github.com/picket-ha/picket/server/zset"
)

func sortSpecs() []Spec {
	keys := oneKey.With(command.Reads)
	source := keys
	keys.Find, keys.Moving = sortKeys, command.Overwrites
	// As in Redis, the keys that BY and GET name make those of SORT_RO movable too.
	source.Find = func(args [][]byte) []command.Key { return sortKeys(args)[:1] }
	return inCategory(command.CatList|command.CatSet|command.CatSortedSet|command.CatDangerous, []Spec{
		{Name: "sort", Arity: -2, Flags: grow, Keys: keys, Handler: sortCommand(true), Summary: "Return or store the elements of a list, set or sorted set in order."},
		{Name: "sort_ro", Arity: -2, Flags: read, Keys: source, Handler: sortCommand(false), Summary: "SORT without STORE."},
	})
}

// sortOption returns how many values follow a word of SORT, or -1 if it is none.
func sortOption(word []byte) int {
	switch {
	case command.Is(word, "limit"):
		return 2
	case command.Is(word, "by"), command.Is(word, "get"), command.Is(word, "store"):
		return 1
	case command.Is(word, "asc"), command.Is(word, "desc"), command.Is(word, "alpha"):
		return 0
	}
	return -1
}

// sortKeys finds the source and the last STORE.
func sortKeys(args [][]byte) []command.Key {
	keys := []command.Key{{Index: 1, Access: command.Reads}}
	for i := 2; i+1 < len(args); i += 1 + max(sortOption(args[i]), 0) {
		if command.Is(args[i], "store") {
			keys = append(keys[:1], command.Key{Index: i + 1, Access: command.Overwrites})
		}
	}
	return keys
}

type sortRequest struct {
	descending, alpha bool
	unsorted          bool // a BY had no star
	by                []byte
	gets              [][]byte
	offset, count     int64
	store             int // the destination's argument, or 0
}

func (r *sortRequest) parse(c *Context, mayStore bool) (ok bool) {
	r.count, ok = -1, true
	for i := 2; ok && i < len(c.Args); i++ {
		word, values := c.Args[i], sortOption(c.Args[i])
		if values < 0 || i+values >= len(c.Args) || !mayStore && command.Is(word, "store") {
			return c.refuse(errSyntax)
		}
		switch i += values; {
		case command.Is(word, "limit"):
			if r.offset, ok = c.integer(c.Args[i-1]); ok {
				r.count, ok = c.integer(c.Args[i])
			}
		case command.Is(word, "by"):
			r.by = c.Args[i]
			r.unsorted = r.unsorted || bytes.IndexByte(r.by, '*') < 0
		case command.Is(word, "get"):
			r.gets = append(r.gets, c.Args[i])
		case command.Is(word, "store"):
			r.store = i
		case command.Is(word, "alpha"):
			r.alpha = true
		default:
			r.descending = command.Is(word, "desc")
		}
	}
	return ok
}

// window returns the part of so many elements that LIMIT selects.
func (r *sortRequest) window(size int) (start, n int) {
	start = min(max(int(r.offset), 0), size)
	if n = size - start; r.count >= 0 {
		n = min(n, int(r.count))
	}
	return start, n
}

// sortItem is an element, with what it is ordered by.
type sortItem struct {
	text     []byte
	weight   []byte // for ALPHA
	score    float64
	weighted bool
	index    int
}

func (r *sortRequest) compare(a, b sortItem) int {
	var order int
	switch {
	case !r.alpha:
		if order = cmp.Compare(a.score, b.score); order == 0 {
			order = bytes.Compare(a.text, b.text)
		}
	case a.weighted == b.weighted:
		order = bytes.Compare(a.weight, b.weight)
	case a.weighted:
		order = 1
	default:
		order = -1
	}
	if r.descending {
		order = -order
	}
	return cmp.Or(order, a.index-b.index)
}

// sorter runs one SORT.
type sorter struct {
	sortRequest
	c      *Context
	name   []byte // the last key that a pattern gave
	digits []byte // the text of integers
}

func (s *sorter) text(e listpack.Entry) []byte {
	if !e.IsInt() {
		return e.Text
	}
	const block = 4 << 10
	if cap(s.digits)-len(s.digits) < len(listpack.Digits{}) {
		s.digits = make([]byte, 0, min(max(2*cap(s.digits), 128), block))
	}
	start := len(s.digits)
	s.digits = append(s.digits, s.c.decimal(e.Int)...)
	return s.digits[start:]
}

// lookup returns what a pattern gives for an element: the string whose name has
// the element in place of the first star, or after "->" a field of that hash.
func (s *sorter) lookup(pattern, element []byte) (value []byte, found bool) {
	if string(pattern) == "#" {
		return element, true
	}
	prefix, suffix, starred := bytes.Cut(pattern, matchAll)
	if !starred {
		return nil, false
	}
	before, field, _ := bytes.Cut(suffix, []byte("->"))
	if len(field) > 0 {
		suffix = before
	}
	s.name = append(append(append(s.name[:0], prefix...), element...), suffix...)
	it, found := s.c.db().Get(keyspace.NewKey(s.name))
	if s.c.counted(found); len(field) == 0 || it.Type != keyspace.Hash {
		return it.Value, len(field) == 0 && it.Type == keyspace.String
	}
	var h collection.Hash
	s.c.loadHash(&h, &it)
	if place, found := h.Find(field); found {
		return s.text(h.Value(place)), true
	}
	return nil, false
}

// weigh fills in what an item is ordered by, and reports whether that is valid.
func (s *sorter) weigh(item *sortItem) (ok bool) {
	if item.weight, item.weighted = item.text, true; s.by != nil {
		item.weight, item.weighted = s.lookup(s.by, item.text)
	}
	if s.alpha || !item.weighted {
		return true
	}
	// As C's strtod, it takes nothing for 0, and skips leading space.
	item.score, ok = resp.ParseDouble(bytes.TrimLeft(item.weight, " \t\n\v\f\r"))
	return ok || len(item.weight) == 0
}

// elements returns the items that the request selects, in order.
func (s *sorter) elements(it *keyspace.Item) ([]sortItem, bool) {
	// The order of a set differs between servers. What is stored must not, nor
	// what a script sees, which is among the callers that cannot block.
	switch {
	case !s.unsorted || it.Type != keyspace.Set:
	case s.store > 0 || !s.c.CanBlock:
		s.unsorted, s.alpha, s.by = false, true, nil
	default:
		s.descending = false
	}
	size := sortableSize(it)
	start, n := s.window(size)
	from, taken := 0, size
	if s.unsorted {
		if from, taken = start, n; s.descending {
			from = size - start - n
		}
	}
	items := make([]sortItem, 0, taken)
	for e := range sortableRange(it, from, taken) {
		items = append(items, sortItem{text: s.text(e), index: len(items)})
	}
	if s.unsorted {
		if s.descending {
			slices.Reverse(items)
		}
		return items, true
	}
	for i := range items {
		if !s.weigh(&items[i]) {
			return nil, s.c.refuse("ERR One or more scores can't be converted into double")
		}
	}
	slices.SortFunc(items, s.compare)
	return items[start : start+n], true
}

func sortableSize(it *keyspace.Item) int {
	if it.Type == keyspace.Set {
		s := collection.SetOf(it)
		return s.Len()
	}
	if it.Type == keyspace.SortedSet {
		s := zset.Of(it)
		return s.Len()
	}
	l := collection.ListOf(it)
	return l.Len()
}

// sortableRange yields n elements from an index on, in the collection's own order.
func sortableRange(it *keyspace.Item, from, n int) iter.Seq[listpack.Entry] {
	return func(yield func(listpack.Entry) bool) {
		if it.Type == keyspace.Set {
			s, i := collection.SetOf(it), 0
			for e := range s.All {
				if i++; i > from+n || i > from && !yield(e) {
					return
				}
			}
			return
		}
		if it.Type == keyspace.SortedSet {
			s := zset.Of(it)
			s.Range(from, from+n, false)(func(e listpack.Entry, _ float64) bool { return yield(e) })
			return
		}
		l := collection.ListOf(it)
		for _, e := range l.Walk(from, n, false) {
			if !yield(e) {
				return
			}
		}
	}
}

// output yields the result, with whether each value exists.
func (s *sorter) output(items []sortItem) iter.Seq2[[]byte, bool] {
	return func(yield func([]byte, bool) bool) {
		for i := range items {
			if len(s.gets) == 0 && !yield(items[i].text, true) {
				return
			}
			for _, pattern := range s.gets {
				if !yield(s.lookup(pattern, items[i].text)) {
					return
				}
			}
		}
	}
}

// Several GETs multiply the data, so their result has a limit of its own.
const (
	maxSortResult = 1 << 24
	errSortResult = "ERR the GET options of SORT would give more than 16777216 values"
)

func sortCommand(mayStore bool) func(*Context) {
	return func(c *Context) {
		s := sorter{c: c}
		if !s.parse(c, mayStore) {
			return
		}
		it, found := c.db().Get(c.Key)
		if c.counted(found); it.Type != keyspace.Set && it.Type != keyspace.SortedSet && !c.holds(&it, keyspace.List) {
			return
		}
		switch items, ok := s.elements(&it); {
		case !ok:
		case len(s.gets) > 1 && len(items)*len(s.gets) > maxSortResult:
			c.Out.Error(errSortResult)
		case s.store > 0:
			s.storeList(items)
		default:
			c.Out.Array(len(items) * max(len(s.gets), 1))
			for value, found := range s.output(items) {
				if found {
					c.Out.Bulk(value)
				} else {
					c.Out.Null()
				}
			}
		}
	}
}

func (s *sorter) storeList(items []sortItem) {
	c, dst := s.c, s.c.key(s.store)
	var l collection.List
	for value, found := range s.output(items) {
		if !found {
			value = nil
		}
		l.Push(listpack.Parse(value), c.Limits)
	}
	var it keyspace.Item
	l.Store(&it)
	// A replica could break ties or read numbers otherwise, or see fields that
	// have expired here, so it gets the result.
	if l.Len() > 0 {
		c.commit(dst, &it, l.Len(), ListEvent, "sortstore")
		c.propagateValue(dst, it)
	} else if exists(c.db(), dst) {
		c.commit(dst, &it, 0, ListEvent, "")
		c.propagateAs(wordDel, dst.Name)
	}
	c.Out.Int(int64(l.Len()))
}
