package replication

import (
	"crypto/rand"
	"encoding/hex"
)

// idLength is that of a replication id, a run id, and the mark that ends a
// snapshot.
const idLength = 40

// NewID returns 40 random hex digits.
func NewID() string {
	var b [idLength / 2]byte
	rand.Read(b[:])
	return hex.EncodeToString(b[:])
}

// History names the stream that a node holds. Two nodes with the same id and
// offset hold the same data.
type History struct {
	ID string
	// PrevID is the id that the stream had up to offset PrevEnd, or empty.
	PrevID  string
	PrevEnd int64
}

// Branch gives the stream a new id from offset on.
func (h *History) Branch(id string, offset int64) {
	*h = History{ID: id, PrevID: h.ID, PrevEnd: offset}
}

// Includes reports whether a replica at offset of the stream id holds a prefix
// of this one, provided that this one has reached offset.
func (h *History) Includes(id string, offset int64) bool {
	return id == h.ID || (h.PrevID != "" && id == h.PrevID && offset <= h.PrevEnd)
}
