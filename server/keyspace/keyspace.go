// Package keyspace holds the data server's keys and values.
//
// A Keyspace has one owner at a time and takes no locks. It reads no clock:
// the owner sets the time. No operation does work in proportion to the number
// of keys unless it is given a budget, so the owner never pauses for long.
//
// Each database is a directory of fixed-size hash segments that split and
// merge one at a time (table.go, segment.go). A slot of a segment refers to a
// cell, which packs a key with its value (cell.go), in pages that hold no
// pointers and so cost the garbage collector nothing (slab.go). Large values
// and Go objects live outside the pages. Snapshots need no fork (snapshot.go).
//
// Byte slices that the package hands out point into its storage. They must not
// be changed, and stay valid until that key is next written, deleted or
// expired, or until Compact runs.
package keyspace

import "hash/maphash"

// Databases is the number of databases in a Keyspace.
const Databases = 16

// seed is secret, so that clients cannot choose keys that collide. It is the
// same for every Keyspace, so that a Key survives Replace.
var seed = maphash.MakeSeed()

// Key is a key's name with its hash, which is computed once and serves both
// Prefetch and the operations that follow.
type Key struct {
	Name []byte
	hash hash
}

// NewKey hashes name, which it does not copy.
func NewKey(name []byte) Key { return Key{name, hash(maphash.Bytes(seed, name))} }

// Type is the kind of a value, as TYPE reports it.
type Type uint8

// The kinds of value. The zero Type marks a key that does not exist.
const (
	None Type = iota
	String
	List
	Set
	SortedSet
	Hash
	Stream
	Bloom
)

var typeNames = [...]string{"none", "string", "list", "set", "zset", "hash", "stream", "MBbloom--"}

func (t Type) String() string { return typeNames[t] }

// Object is a value that is a Go data structure rather than bytes.
type Object interface {
	// Size estimates, in constant time, the bytes that the object occupies.
	Size() int
	// Clone returns a copy that later edits of either leave alone.
	Clone() Object
	// Encoding is the answer to OBJECT ENCODING.
	Encoding() string
}

// Item is what a key holds: Value, or else Object.
type Item struct {
	Value  []byte
	Object Object
	// ExpireAt is the last Unix millisecond of the key's life, or 0 for no limit.
	ExpireAt int64
	Type     Type
	// Edited marks a value whose history has changed the encoding that Redis would
	// give it: a string that WriteAt has changed, or a packed hash that would be a table.
	Edited bool
	// Shared promises that the bytes of Value never change, so that whoever
	// receives the Item may keep them, on any goroutine, instead of a copy.
	Shared bool

	opened ref // the cell that Open has read it from
}

// Keyspace is a set of numbered databases.
type Keyspace struct {
	// Expiry says what a lookup does with a key whose time has passed.
	Expiry ExpiryMode
	// OnExpire, if set, is called just before a key is deleted because its time
	// has passed. It must not use the Keyspace or keep name.
	OnExpire func(db int, name []byte)
	// OnCreate, if set, is called when a key comes to exist, under the same rules.
	OnCreate func(db int, name []byte)
	// NoTouch keeps Get from counting as an access.
	NoTouch bool

	dbs         [Databases]DB
	inUse       int // the databases from this one on have never had a key
	now         int64
	clock       uint64 // now, as cells record their last access
	expired     int64
	sweeping    int // the database at which ExpireDue resumes
	snapshot    *Snapshot
	policy      Policy
	pool        []candidate
	lastCounted hash   // of the last key whose use was counted
	touched     uint64 // keeps the loads of Prefetch from being optimised away
	lines       Lines
}

// New returns an empty Keyspace.
func New() *Keyspace {
	ks := &Keyspace{}
	for i := range ks.dbs {
		ks.dbs[i] = DB{ks: ks, index: i, t: newTable()}
	}
	return ks
}

// SetNow sets the time, in Unix milliseconds, by which keys expire and age.
func (ks *Keyspace) SetNow(ms int64) {
	ks.now = ms
	ks.clock = uint64(ms/1000) & accessMask
}

// Now returns the time last given to SetNow.
func (ks *Keyspace) Now() int64 { return ks.now }

// DB returns database i, which must be in [0, Databases). The result stands
// for that number for good, through Flush, Swap and Replace.
func (ks *Keyspace) DB(i int) *DB { return &ks.dbs[i] }

// Len returns the number of keys in all databases.
func (ks *Keyspace) Len() int {
	n := 0
	for i := range ks.dbs {
		n += ks.dbs[i].Len()
	}
	return n
}

// Flush empties every database, in constant time.
func (ks *Keyspace) Flush() {
	for i := range ks.dbs {
		ks.dbs[i].Flush()
	}
}

// Swap exchanges the contents of two databases.
func (ks *Keyspace) Swap(i, j int) {
	ks.dbs[i].t, ks.dbs[j].t = ks.dbs[j].t, ks.dbs[i].t
	ks.inUse = max(ks.inUse, i+1, j+1)
}

// Replace discards the contents of ks and takes over those of other, which is
// left empty. It takes constant time, so other can be filled at leisure on
// another goroutine. A snapshot of ks carries on; other must have none.
func (ks *Keyspace) Replace(other *Keyspace) {
	ks.inUse = other.inUse
	for i := range ks.dbs {
		ks.dbs[i].install(other.dbs[i].t)
		other.dbs[i].t = newTable()
	}
}

// Memory is an account of a Keyspace's bytes. It leaves out flushed data that
// a snapshot has yet to read.
type Memory struct {
	// Used is what keys, values and their index occupy.
	Used int64
	// Held is Used plus the vacant parts of pages. What Held loses goes to the
	// garbage collector.
	Held int64
}

// Memory returns the current account, in constant time.
func (ks *Keyspace) Memory() Memory {
	var m Memory
	for i := range ks.dbs[:ks.inUse] {
		t := ks.dbs[i].t
		if t.dir == nil {
			continue
		}
		rest := t.indexBytes() + t.blobBytes
		m.Used += rest + t.slab.used
		m.Held += rest + t.slab.held() + t.blobs.vacantBytes()
	}
	return m
}

// Compact moves at most budget cells into the holes that deletes have left,
// releases the pages that this empties, and reports whether there is more to
// do. It invalidates every slice that the Keyspace has handed out.
func (ks *Keyspace) Compact(budget int) (more bool) {
	for i := range ks.dbs {
		t := ks.dbs[i].t
		if budget = t.slab.compact(budget, t.relocate); budget <= 0 {
			return true
		}
	}
	return false
}
