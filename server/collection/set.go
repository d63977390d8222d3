package collection

import (
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/dict"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

// Set is a set in any of its forms. The zero value is empty.
type Set struct {
	packed []byte // an intset or a listpack
	table  *setTable
}

type setTable struct{ dict.Dict }

func (t *setTable) Clone() keyspace.Object { return &setTable{t.Dict.Clone()} }
func (*setTable) Encoding() string         { return "hashtable" }

// SetOf returns the set that it holds, or an empty one for a missing key.
func SetOf(it *keyspace.Item) Set {
	table, _ := it.Object.(*setTable)
	return Set{it.Value, table}
}

// Store makes it hold s, and leaves its expiry alone.
func (s *Set) Store(it *keyspace.Item) {
	it.Type, it.Value, it.Object = keyspace.Set, s.packed, nil
	if s.table != nil {
		it.Object = s.table
	}
}

// IsIntset reports whether s is packed as an intset.
func (s *Set) IsIntset() bool { return s.table == nil && isIntset(s.packed) }

// Len returns the number of members.
func (s *Set) Len() int {
	switch {
	case s.table != nil:
		return s.table.Len()
	case isIntset(s.packed):
		return intset(s.packed).len()
	}
	return listpack.Pack(s.packed).Len()
}

// find returns the place of a member, as At takes it.
func (s *Set) find(member []byte) (place int, found bool) {
	switch {
	case s.table != nil:
		return s.table.Find(member)
	case isIntset(s.packed):
		if n, ok := resp.ParseInt(member); ok {
			return intset(s.packed).search(n)
		}
		return 0, false
	}
	return listpack.Pack(s.packed).Find(listpack.Parse(member), 1)
}

// Has reports whether member is in s.
func (s *Set) Has(member []byte) bool {
	_, found := s.find(member)
	return found
}

// Listpack returns the listpack that s is, or nil if it has another form.
func (s *Set) Listpack() listpack.Pack {
	if isIntset(s.packed) {
		return nil
	}
	return s.packed
}

// At returns the member at a place: a position if s is a Listpack, or else a
// number below Len.
func (s *Set) At(place int) listpack.Entry {
	switch {
	case s.table != nil:
		return listpack.Entry{Text: s.table.Key(place)}
	case isIntset(s.packed):
		return listpack.Int(intset(s.packed).at(place))
	}
	return listpack.Pack(s.packed).At(place)
}

// Places yields the place of each member.
func (s *Set) Places(yield func(int) bool) {
	if p := s.Listpack(); p != nil {
		for pos := listpack.First; pos < p.End() && yield(pos); {
			pos = p.Next(pos)
		}
		return
	}
	for i := range s.Len() {
		if !yield(i) {
			return
		}
	}
}

// All yields the members.
func (s *Set) All(yield func(listpack.Entry) bool) {
	for place := range s.Places {
		if !yield(s.At(place)) {
			return
		}
	}
}

// Add reports whether member is new.
func (s *Set) Add(member []byte, limits *Limits) bool {
	if s.table == nil {
		place, found := s.find(member)
		if found {
			return false
		}
		if s.addPacked(place, member, limits) {
			return true
		}
		s.unpack()
	}
	_, added := s.table.Add(member, nil)
	return added
}

// addPacked adds a new member if the limits allow it.
func (s *Set) addPacked(place int, member []byte, limits *Limits) bool {
	e, n := listpack.Parse(member), s.Len()
	if len(s.packed)+len(member) > MaxPacked {
		return false
	}
	ints := isIntset(s.packed)
	if ints && e.IsInt() && (n > 0 || limits.IntsetEntries > 0) {
		if n < limits.IntsetEntries {
			s.packed = intset(s.packed).insert(place, e.Int)
		}
		return n < limits.IntsetEntries
	}
	if n >= limits.SetEntries || len(member) > limits.SetValue {
		return false
	}
	if ints {
		var room listpack.Digits
		if n > 0 && max(len(s.At(0).Bytes(&room)), len(s.At(n-1).Bytes(&room))) > limits.SetValue {
			return false
		}
		s.packed = intset(s.packed).pack()
	}
	s.packed = listpack.Pack(s.packed).Append(e)
	return true
}

func (s *Set) unpack() {
	table := &setTable{}
	var room listpack.Digits
	for e := range s.All {
		table.Add(e.Bytes(&room), nil)
	}
	*s = Set{table: table}
}

// Remove reports whether member was in s.
func (s *Set) Remove(member []byte) bool {
	place, found := s.find(member)
	if found {
		s.RemoveAt(place)
	}
	return found
}

// RemoveAt removes the member at a place. Lower places keep their members.
func (s *Set) RemoveAt(place int) {
	switch {
	case s.table != nil:
		s.table.Remove(place)
	case s.Len() == 1:
		s.packed = s.packed[:0] // an empty listpack would look like an intset
	case isIntset(s.packed):
		s.packed = intset(s.packed).remove(place)
	default:
		s.packed = listpack.Pack(s.packed).Delete(place, 1)
	}
}
