// Package zset holds sorted sets: members with scores, in order of score and
// then of the members' bytes. A member's rank is how many come before it.
//
// A small set is a listpack inside the keyspace's pages, of members and scores
// in turn. A whole score is an integer entry, and any other is the eight bytes
// of its float64, so that no command parses text to compare scores. Past its
// limits a set becomes a hash table beside an order-statistic B-tree (tree.go).
//
// Methods copy what they keep, and what they return is valid until the next
// change. No score may be NaN.
package zset

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"

	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

// Set is a sorted set in either form. The zero value is empty.
type Set struct {
	packed listpack.Pack
	large  *large
}

// Of returns the sorted set that it holds, or an empty one for a missing key.
func Of(it *keyspace.Item) Set {
	l, _ := it.Object.(*large)
	return Set{it.Value, l}
}

// Store makes it hold s, and leaves its expiry alone.
func (s *Set) Store(it *keyspace.Item) {
	it.Type, it.Value, it.Object = keyspace.SortedSet, s.packed, nil
	if s.large != nil {
		it.Object = s.large
	}
}

// Len returns the number of members.
func (s *Set) Len() int {
	if s.large != nil {
		return s.large.table.Len()
	}
	return s.packed.Len() / 2
}

// Listpack returns the listpack that s is, or nil if it is large.
func (s *Set) Listpack() listpack.Pack { return s.packed }

// Find returns the place of a member: its position if s is a Listpack, or else
// its number in a dict.Dict.
func (s *Set) Find(member []byte) (place int, found bool) {
	if s.large != nil {
		return s.large.table.Find(member)
	}
	return s.packed.Find(listpack.Parse(member), 2)
}

// MemberAt returns the member at a place.
func (s *Set) MemberAt(place int) listpack.Entry {
	if s.large != nil {
		return listpack.Entry{Text: s.large.table.Key(place)}
	}
	return s.packed.At(place)
}

// ScoreAt returns the score of the member at a place.
func (s *Set) ScoreAt(place int) float64 {
	if s.large != nil {
		return decodeScore(s.large.table.Value(place))
	}
	return scoreOf(s.packed.At(s.packed.Next(place)))
}

// Score returns a member's score.
func (s *Set) Score(member []byte) (score float64, found bool) {
	place, found := s.Find(member)
	if found {
		score = s.ScoreAt(place)
	}
	return score, found
}

// RankAt returns the rank of the member at a place.
func (s *Set) RankAt(place int) int {
	if s.large != nil {
		return s.large.rank(place)
	}
	rank := 0
	for pos := listpack.First; pos < place; pos = s.packed.Skip(pos, 2) {
		rank++
	}
	return rank
}

// MakeRoom lets a set that has been opened in db take a member without allocating.
func (s *Set) MakeRoom(db *keyspace.DB, member []byte) {
	if s.large == nil {
		s.packed = db.MakeRoom(s.packed, listpack.Entry{Text: member}.Size()+listpack.MaxIntSize)
	}
}

// Insert adds a member that s does not have.
func (s *Set) Insert(member []byte, score float64, limits *collection.Limits) {
	if s.large == nil {
		if fitsPacked(s.Len()+1, len(member), len(s.packed)+len(member), limits) {
			// From the end, since scores are often times.
			s.insertPacked(sink(s.packed, s.packed.End(), member, score), member, score)
			return
		}
		s.Unpack()
	}
	s.large.add(member, score, somewhere)
}

func fitsPacked(members, longest, size int, limits *collection.Limits) bool {
	return members <= limits.ZSetEntries && longest <= limits.ZSetValue && size <= collection.MaxPacked
}

func (s *Set) insertPacked(pos int, member []byte, score float64) {
	var room scoreBytes
	s.packed = s.packed.Insert(pos, listpack.Parse(member), room.entry(score))
}

// sink returns where a member belongs in p, if that is no later than pos.
func sink(p listpack.Pack, pos int, member []byte, score float64) int {
	for pos > listpack.First {
		scoreAt := p.Prev(pos)
		other, memberAt := scoreOf(p.At(scoreAt)), p.Prev(scoreAt)
		if other < score || other == score && precedes(p.At(memberAt), member) {
			break
		}
		pos = memberAt
	}
	return pos
}

// rise returns where a member belongs in p, if that is no earlier than pos.
func rise(p listpack.Pack, pos int, member []byte, score float64) int {
	for pos < p.End() {
		e, next := p.Read(p.Next(pos))
		if other := scoreOf(e); other > score || other == score && !precedes(p.At(pos), member) {
			break
		}
		pos = next
	}
	return pos
}

func precedes(e listpack.Entry, member []byte) bool {
	var digits listpack.Digits
	return bytes.Compare(e.Bytes(&digits), member) < 0
}

// Unpack gives s the large form.
func (s *Set) Unpack() {
	if s.large != nil {
		return
	}
	l := newLarge()
	var digits listpack.Digits
	for member, score := range s.All {
		l.add(member.Bytes(&digits), score, atEnd)
	}
	*s = Set{large: l}
}

// Rescore changes the score of member, which is at a place and must not point into s.
func (s *Set) Rescore(place int, member []byte, score float64) {
	if s.large != nil {
		s.large.rescore(place, score)
		return
	}
	p, scoreAt := s.packed, s.packed.Next(place)
	old, end := p.Read(scoreAt)
	var to int // once the member is out
	if score < scoreOf(old) {
		to = sink(p, place, member, score)
	} else {
		to = rise(p, end, member, score) - (end - place)
	}
	if to == place {
		var room scoreBytes
		s.packed = p.Replace(scoreAt, room.entry(score))
		return
	}
	s.packed = p.Delete(place, 2)
	s.insertPacked(to, member, score)
}

// Remove reports whether member was in s.
func (s *Set) Remove(member []byte) bool {
	place, found := s.Find(member)
	switch {
	case !found:
	case s.large != nil:
		s.large.remove(place)
	default:
		s.packed = s.packed.Delete(place, 2)
	}
	return found
}

// RemoveRange removes the ranks from from up to, but without, to.
func (s *Set) RemoveRange(from, to int) {
	switch {
	case from == to:
	case to-from == s.Len():
		*s = Set{}
	case s.large == nil:
		s.packed = s.packed.Delete(s.packed.Seek(2*from), 2*(to-from))
	default:
		for range to - from {
			s.large.remove(s.large.root.at(from))
		}
	}
}

// All yields the members in order, with their scores.
func (s *Set) All(yield func(listpack.Entry, float64) bool) { s.walk(0, s.Len(), false, yield) }

// Range yields the ranks from from up to, but without, to. In reverse it starts
// with the last of them.
func (s *Set) Range(from, to int, reverse bool) iter.Seq2[listpack.Entry, float64] {
	return func(yield func(listpack.Entry, float64) bool) { s.walk(from, to, reverse, yield) }
}

func (s *Set) walk(from, to int, reverse bool, yield func(listpack.Entry, float64) bool) {
	switch p := s.packed; {
	case from >= to:
	case s.large != nil:
		s.large.walk(s.large.root, from, to, reverse, yield)
	case reverse:
		for pos := p.Seek(2 * to); from < to; to-- {
			scoreAt := p.Prev(pos)
			if pos = p.Prev(scoreAt); !yield(p.At(pos), scoreOf(p.At(scoreAt))) {
				return
			}
		}
	default:
		for pos := p.Seek(2 * from); from < to; from++ {
			member, scoreAt := p.Read(pos)
			score, next := p.Read(scoreAt)
			if pos = next; !yield(member, scoreOf(score)) {
				return
			}
		}
	}
}

// CountScores returns how many members score below a bound or, if orEqual, no higher.
func (s *Set) CountScores(bound float64, orEqual bool) int {
	passes := func(score float64) bool { return score > bound || score == bound && !orEqual }
	if s.large != nil {
		return s.large.root.search(func(n *node, i int) bool { return passes(n.scores[i]) })
	}
	rank := 0
	for p, pos := s.packed, listpack.First; pos < p.End(); rank++ {
		var score listpack.Entry
		if score, pos = p.Read(p.Next(pos)); passes(scoreOf(score)) {
			break
		}
	}
	return rank
}

// CountMembers is CountScores by the members' bytes. It has a meaning only if
// s is Level; otherwise it is some rank, which may differ between equal sets.
func (s *Set) CountMembers(bound []byte, orEqual bool) int {
	passes := func(member []byte) bool {
		order := bytes.Compare(member, bound)
		return order > 0 || order == 0 && !orEqual
	}
	if l := s.large; l != nil {
		return l.root.search(func(n *node, i int) bool { return passes(l.member(n, i)) })
	}
	var digits listpack.Digits
	rank := 0
	for p, pos := s.packed, listpack.First; pos < p.End() && !passes(p.At(pos).Bytes(&digits)); pos = p.Skip(pos, 2) {
		rank++
	}
	return rank
}

// Level reports whether all members have one score.
func (s *Set) Level() bool {
	for _, lowest := range s.All {
		return s.CountScores(lowest, true) == s.Len()
	}
	return true
}

// scoreBytes is room for a score.
type scoreBytes [8]byte

func (b *scoreBytes) encode(score float64) []byte {
	return binary.LittleEndian.AppendUint64(b[:0], math.Float64bits(score))
}

func decodeScore(b []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(b)) }

// entry returns a score as a listpack has it. As in Redis, -0 becomes 0.
func (b *scoreBytes) entry(score float64) listpack.Entry {
	if math.Abs(score) < 1<<62 && score == float64(int64(score)) {
		return listpack.Int(int64(score))
	}
	return listpack.Entry{Text: b.encode(score)}
}

func scoreOf(e listpack.Entry) float64 {
	if e.IsInt() {
		return float64(e.Int)
	}
	return decodeScore(e.Text)
}
