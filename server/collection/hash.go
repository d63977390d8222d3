package collection

import (
	"github.com/picket-ha/picket/server/dict"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

// Hash is a hash in either form. The zero value is empty. A hash in which a
// field has had an expiry time is a table. One that has had a field or value longer
// than its Limits allow is a table to clients, but stays packed while it is small.
//
// A field has a place: its position if the hash is a Listpack, or else a number
// below Stored, which changes as those of a dict.Dict do.
type Hash struct {
	packed listpack.Pack // fields and values in turn
	table  *hashTable
	// now hides the fields whose last millisecond is before it. They stay until
	// they are removed, which only a master decides to do.
	now int64
	// posing says that the hash is packed, but passes for a table.
	posing bool
	// Opener is the database that the hash has been opened in, if any. It has room
	// for a packed one to grow without allocating.
	Opener *keyspace.DB
}

// maxPosing bounds the bytes of a packed hash that passes for a table. A real one
// takes some 600 more than its contents, which matters less from here on.
const maxPosing = 2 << 10

type hashTable struct {
	dict.Dict
	deadlines *deadlines // nil unless a field has one
}

func (t *hashTable) Size() int      { return t.Dict.Size() + t.deadlines.size() }
func (*hashTable) Encoding() string { return "hashtable" }
func (t *hashTable) Due() int64     { return t.deadlines.earliest() }

func (t *hashTable) Clone() keyspace.Object {
	return &hashTable{t.Dict.Clone(), t.deadlines.clone()}
}

// HashOf returns the hash that it holds, or an empty one for a missing key,
// without the fields that expired before now. A now of 0 hides none.
func HashOf(it *keyspace.Item, now int64) (h Hash) {
	h.Load(it, now)
	return h
}

// Load is HashOf for frequent commands. A Hash is too large for registers, and
// copying one that has just been written stalls the processor.
func (h *Hash) Load(it *keyspace.Item, now int64) {
	h.table, _ = it.Object.(*hashTable)
	h.packed, h.now, h.posing = it.Value, now, it.Edited
}

// Store makes it hold h, and leaves its expiry alone.
func (h *Hash) Store(it *keyspace.Item) {
	it.Type, it.Value, it.Object, it.Edited = keyspace.Hash, h.packed, nil, h.posing
	if h.table != nil {
		it.Object = h.table
	}
}

// IsTable reports whether Redis would hold h as a table.
func (h *Hash) IsTable() bool { return h.table != nil || h.posing }

// Listpack returns the listpack that h is, or nil if it is a table.
func (h *Hash) Listpack() listpack.Pack { return h.packed }

// Stored returns the number of fields, hidden ones included.
func (h *Hash) Stored() int {
	if h.table != nil {
		return h.table.Len()
	}
	return h.packed.Len() / 2
}

// Len returns the number of fields.
func (h *Hash) Len() int {
	n := h.Stored()
	for range h.Hidden {
		n--
	}
	return n
}

// Hidden yields the places of the fields that have expired, in no order.
func (h *Hash) Hidden(yield func(place int) bool) {
	if h.HasHidden() {
		h.table.deadlines.before(h.now, 0, yield)
	}
}

// Due returns the earliest expiry time of a field, hidden or not, or 0 for none.
func (h *Hash) Due() int64 {
	if h.table == nil {
		return 0
	}
	return h.table.Due()
}

func (h *Hash) hides(at int64) bool { return at != 0 && at < h.now }

// HasHidden reports whether any field has expired.
func (h *Hash) HasHidden() bool { return h.hides(h.Due()) }

// IsHidden reports whether the field at a place has expired.
func (h *Hash) IsHidden(place int) bool { return h.hides(h.ExpireAt(place)) }

// FirstDue returns the place of the field whose time is Due, which must not be 0.
func (h *Hash) FirstDue() int { return h.table.deadlines.first() }

// FindStored returns the place of a field, hidden or not.
func (h *Hash) FindStored(field []byte) (place int, found bool) {
	if h.table != nil {
		return h.table.Find(field)
	}
	return h.packed.Find(listpack.Parse(field), 2)
}

// Find returns the place of a field.
func (h *Hash) Find(field []byte) (place int, found bool) {
	place, found = h.FindStored(field)
	return place, found && !h.IsHidden(place)
}

// Field returns the field at a place.
func (h *Hash) Field(place int) listpack.Entry {
	if h.table != nil {
		return listpack.Entry{Text: h.table.Key(place)}
	}
	return h.packed.At(place)
}

// Value returns the value at a place.
func (h *Hash) Value(place int) listpack.Entry {
	if h.table != nil {
		return listpack.Entry{Text: h.table.Value(place)}
	}
	return h.packed.At(h.packed.Next(place))
}

// ExpireAt returns the last Unix millisecond of the field at a place, or 0 for no limit.
func (h *Hash) ExpireAt(place int) int64 {
	if h.table == nil {
		return 0
	}
	return h.table.deadlines.of(place)
}

// All yields the fields with their values.
func (h *Hash) All(yield func(field, value listpack.Entry) bool) {
	if h.table != nil {
		for i := range h.table.Len() {
			field, value := h.table.At(i)
			if !h.IsHidden(i) && !yield(listpack.Entry{Text: field}, listpack.Entry{Text: value}) {
				return
			}
		}
		return
	}
	for pos := listpack.First; pos < h.packed.End(); {
		var field, value listpack.Entry
		field, pos = h.packed.Read(pos)
		if value, pos = h.packed.Read(pos); !yield(field, value) {
			return
		}
	}
}

// LatestFieldExpiry is the last expiry time that Redis lets a field have, in the
// year 4199.
const LatestFieldExpiry = 1<<46 - 1

// KeepTTL is the expiry time that tells [Hash.Set] to leave a field's as it is.
const KeepTTL = -1

// Set gives a field a value and an expiry time, and reports whether it is new.
func (h *Hash) Set(field, value []byte, expireAt int64, limits *Limits) (added bool) {
	mostBytes := MaxPacked
	if h.posing = h.posing || max(len(field), len(value)) > limits.HashValue; h.posing {
		mostBytes = maxPosing
	}
	if h.table == nil && expireAt <= 0 && len(h.packed)+len(field)+len(value) <= mostBytes {
		name, e := listpack.Parse(field), listpack.Parse(value)
		if pos, found := h.packed.Find(name, 2); found {
			pos = h.packed.Next(pos)
			h.packed = h.withRoom(pos+e.Size()-h.packed.Next(pos)).Replace(pos, e)
			return false
		}
		if h.Stored() < limits.HashEntries {
			h.packed = h.withRoom(name.Size()+e.Size()).Append(name, e)
			return true
		}
	}
	h.unpack()
	place, added := h.table.Add(field, value)
	if !added {
		h.table.SetValue(place, value)
		added = h.IsHidden(place)
	}
	if expireAt != KeepTTL || added {
		h.table.setDeadline(place, max(expireAt, 0))
	}
	return added
}

func (h *Hash) withRoom(room int) listpack.Pack {
	if h.Opener == nil {
		return h.packed
	}
	return h.Opener.MakeRoom(h.packed, room)
}

// Expire changes the expiry time of a field that exists.
func (h *Hash) Expire(field []byte, at int64) {
	h.unpack()
	place, _ := h.table.Find(field)
	h.table.setDeadline(place, at)
}

func (t *hashTable) setDeadline(place int, at int64) {
	if t.deadlines == nil {
		if at == 0 {
			return
		}
		t.deadlines = &deadlines{}
	}
	if t.deadlines.set(place, at); t.deadlines.earliest() == 0 {
		t.deadlines = nil
	}
}

func (h *Hash) unpack() {
	if h.posing = false; h.table != nil {
		return
	}
	table := &hashTable{}
	var rooms [2]listpack.Digits
	for field, value := range h.All {
		table.Add(field.Bytes(&rooms[0]), value.Bytes(&rooms[1]))
	}
	h.packed, h.table = nil, table
}

// RemoveAt removes the field at a place.
func (h *Hash) RemoveAt(place int) {
	if h.table == nil {
		h.packed = h.packed.Delete(place, 2)
		return
	}
	t, last := h.table, h.table.Len()-1
	moved := t.deadlines.of(last)
	if place != last {
		t.setDeadline(place, moved)
	}
	t.setDeadline(last, 0)
	t.Remove(place)
}
