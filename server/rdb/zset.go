package rdb

import (
	"encoding/binary"
	"math"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
	"github.com/picket-ha/picket/server/zset"
)

// The records of a sorted set. The first two are a length and that many members,
// each with its score; the others are one string that packs both in turn.
const (
	typeSortedText     = 3 // a score is a length in one byte, and text
	typeSortedBinary   = 5 // a score is a float64
	typeSortedZiplist  = 12
	typeSortedListpack = 17
)

var sortedSetCodec = codec{writeSorted, readers{
	typeSortedText:     func(d *decoder) keyspace.Item { return d.sortedPairs((*decoder).textScore) },
	typeSortedBinary:   func(d *decoder) keyspace.Item { return d.sortedPairs((*decoder).binaryScore) },
	typeSortedZiplist:  func(d *decoder) keyspace.Item { return d.sortedPack(d.ziplist()) },
	typeSortedListpack: func(d *decoder) keyspace.Item { return d.sortedPack(d.listpack()) },
}}

// writeSorted uses one record for both forms, since a loader packs a small set
// anyway. The highest score goes first, which is quickest for Redis's skip list.
func writeSorted(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte) {
	s := zset.Of(it)
	b = appendLength(b, s.Len())
	for member, score := range s.Range(0, s.Len(), true) {
		b = binary.LittleEndian.AppendUint64(w.entry(b, member), math.Float64bits(score))
	}
	return b, typeSortedBinary
}

func (d *decoder) binaryScore() float64 { return math.Float64frombits(d.uint64()) }

func (d *decoder) textScore() float64 {
	const notANumber, plusInfinity, minusInfinity = 253, 254, 255
	switch size := d.byte(); size {
	case notANumber:
		return math.NaN()
	case plusInfinity:
		return math.Inf(1)
	case minusInfinity:
		return math.Inf(-1)
	default:
		return parseScore(listpack.Entry{Text: d.bytes(make([]byte, 0, notANumber), int(size))})
	}
}

// parseScore returns NaN for text that is no number.
func parseScore(e listpack.Entry) float64 {
	if e.IsInt() {
		return float64(e.Int)
	}
	if score, ok := resp.ParseDouble(e.Text); ok {
		return score
	}
	return math.NaN()
}

func (d *decoder) sortedPairs(score func(*decoder) float64) keyspace.Item {
	var b zset.Builder
	for n := d.length(); n > 0 && d.err == nil; n-- {
		member := d.text()
		d.addScored(&b, member, score(d))
	}
	return d.sortedItem(&b)
}

// sortedPack does not trust the pairs to be in order.
func (d *decoder) sortedPack(p listpack.Pack) keyspace.Item {
	d.require(p.Len()%2 == 0, "a sorted set has a member without a score")
	var b zset.Builder
	var digits listpack.Digits
	for pos := listpack.First; pos < p.End() && d.err == nil; pos = p.Skip(pos, 2) {
		member, scoreAt := p.Read(pos)
		d.addScored(&b, member.Bytes(&digits), parseScore(p.At(scoreAt)))
	}
	return d.sortedItem(&b)
}

func (d *decoder) addScored(b *zset.Builder, member []byte, score float64) {
	if math.IsNaN(score) {
		d.failf("a score is not a number")
	} else if !b.Add(member, score, nil) {
		d.failf("a sorted set has the member %.100q twice", string(member))
	}
}

func (d *decoder) sortedItem(b *zset.Builder) keyspace.Item {
	s := b.Set(d.limits)
	return itemOf(&s)
}
