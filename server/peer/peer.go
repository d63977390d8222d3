// Package peer says what each kind of server can be sent, in a snapshot or in
// the write stream.
package peer

// Kind is a generation of servers. Each can take all that the next one can,
// though Valkey 9 and Redis 7.4 need different snapshots.
type Kind uint8

// The kinds, newest first.
const (
	Picket  Kind = iota
	Valkey9      // and later
	Redis74      // and later
	Redis72      // also Valkey 7.2 and 8
	Redis70
	Redis62
)

var kindNames = [...]string{"picket", "Valkey 9", "Redis 7.4", "Redis 7.2", "Redis 7.0", "Redis 6.2"}

func (k Kind) String() string { return kindNames[k] }

// Feature is something that not every kind of server can take.
type Feature uint8

// The features.
const (
	Functions Feature = iota
	FieldExpiry
	BloomFilters
	// StreamCounters are the options that Redis 7.0 gave XSETID and XGROUP.
	StreamCounters
	StreamPayloads
	// NewerInTransaction is a command of Redis 7.0 inside a transaction. Even if it
	// changes no data, a server that does not know it discards the writes beside it.
	NewerInTransaction
	// ExpiryConditions are the options that Redis 7.0 gave EXPIRE.
	ExpiryConditions
	// Dialect is a command in a form that only one of Redis 8 and Valkey has.
	Dialect

	// Features is their number.
	Features
)

var features = [Features]struct {
	name   string
	oldest Kind
	stored bool
}{
	Functions:          {"a function library", Redis70, true},
	FieldExpiry:        {"a hash field with an expiry time", Redis74, true},
	BloomFilters:       {"a Bloom filter", Picket, true},
	StreamCounters:     {"a command that sets a stream's counters", Redis70, false},
	StreamPayloads:     {"a RESTORE of a stream", Redis72, false},
	NewerInTransaction: {"a transaction with SPUBLISH or FUNCTION", Redis70, false},
	ExpiryConditions:   {"an expiry with a condition", Redis70, false},
	Dialect:            {"a command that not all of Redis and Valkey know", Picket, false},
}

func (f Feature) String() string { return features[f].name }

// Oldest returns the oldest kind that has f.
func (f Feature) Oldest() Kind { return features[f].oldest }

// Stored reports whether f is data, which a snapshot cannot bring to a server
// that lacks it. The others are commands, whose effect a snapshot does bring.
func (f Feature) Stored() bool { return features[f].stored }

// Restatable reports whether f comes only from a stock master, and picket has
// older words for it.
func (f Feature) Restatable() bool { return f == ExpiryConditions || f == Dialect }

// Has reports whether a server of this kind can take f.
func (k Kind) Has(f Feature) bool { return k <= f.Oldest() }

// Set is a set of features.
type Set uint16

// Add puts f in the set.
func (s *Set) Add(f Feature) { *s |= 1 << f }

// All yields the features in the set.
func (s Set) All(yield func(Feature) bool) {
	for f := range Features {
		if s&(1<<f) != 0 && !yield(f) {
			return
		}
	}
}
