package keyspace

import (
	"math"
	"math/rand/v2"
	"time"
)

// A stamp is the bits of a cell's header that record its use. Its access field
// is the time of the last use in seconds; or with flagCounted, that time in
// minutes (16 bits) above a logarithmic count of uses (8). Either form can be
// read as the other, so a change of policy or a load leaves sensible values.
const (
	stampMask = accessMask<<accessShift | flagCounted

	countBits  = 8
	minuteMask = accessMask >> countBits
	// firstCount lets a new key outlive those that have been idle for a while.
	firstCount = 5
)

// Counting is how uses are counted under [LeastFrequent]. The fields are Redis's
// lfu-log-factor and lfu-decay-time.
type Counting struct {
	// LogFactor makes each step of a count take more uses than the one before.
	LogFactor int
	// DecayMinutes is the idle time that takes one off a count, or 0 for never.
	DecayMinutes int
}

// BeginCommand starts a span in which repeated uses of one key count as one, as
// when a command reads a key and then writes it.
func (ks *Keyspace) BeginCommand() { ks.lastCounted = 0 }

// CountsUses reports whether keys record how often, not how lately, they are used.
func (ks *Keyspace) CountsUses() bool { return ks.policy.Order == LeastFrequent }

// stamp returns the stamp for a use of k, whose cell is c, or nil if it is new.
func (ks *Keyspace) stamp(c cell, k Key) uint64 {
	if ks.policy.Order != LeastFrequent {
		return ks.clock << accessShift
	}
	return ks.countUse(c, k.hash)
}

func (ks *Keyspace) countUse(c cell, h hash) uint64 {
	count := firstCount
	if c != nil {
		count = ks.frequency(c)
		odds := max(count-firstCount, 0)*ks.policy.LogFactor + 1
		if h != ks.lastCounted && count < math.MaxUint8 && rand.IntN(odds) == 0 {
			count++
		}
	}
	ks.lastCounted = h
	return ks.countedStamp(count)
}

func (ks *Keyspace) minute() uint64 { return uint64(ks.now / time.Minute.Milliseconds()) }

func (ks *Keyspace) countedStamp(count int) uint64 {
	return (ks.minute()&minuteMask<<countBits|uint64(count))<<accessShift | flagCounted
}

func (ks *Keyspace) idle(c cell) time.Duration { return time.Duration(ks.idleSeconds(c)) * time.Second }

func (ks *Keyspace) idleSeconds(c cell) int64 {
	if c.has(flagCounted) {
		return int64((ks.minute()-c.access()>>countBits)&minuteMask) * 60
	}
	return int64((ks.clock - c.access()) & accessMask)
}

func (ks *Keyspace) frequency(c cell) int {
	count := firstCount
	if c.has(flagCounted) {
		count = int(uint8(c.access()))
	}
	if period := ks.policy.DecayMinutes; period > 0 {
		count -= int(ks.idle(c)/time.Minute) / period
	}
	return max(count, 0)
}

// Frequency returns the logarithmic count of k's uses, from 0 to 255.
func (db *DB) Frequency(k Key) (int, bool) {
	_, c := db.find(k)
	if c == nil {
		return 0, false
	}
	return db.ks.frequency(c), true
}

// SetFrequency sets what Frequency returns, if k exists.
func (db *DB) SetFrequency(k Key, count uint8) {
	if _, c := db.find(k); c != nil {
		c.touch(db.ks.countedStamp(int(count)))
	}
}

// Footprint returns the bytes that k takes, with its share of the index.
func (db *DB) Footprint(k Key) (int, bool) {
	const indexShare = 14 // a slot, at the average load of a segment
	_, c := db.find(k)
	if c == nil {
		return 0, false
	}
	size := indexShare + c.capacity()
	if c.has(flagBlob) {
		size += db.t.blob(c).size
	}
	return size, true
}
