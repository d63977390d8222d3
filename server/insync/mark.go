package insync

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/picket-ha/picket/internal/group"
)

// MarkFormat is the version of an encoded [Mark]. It stands for all that picket
// adds to the RDB and AOF formats.
const MarkFormat = 1

// ErrNewerMark is what [ParseMark] returns for a format above [MarkFormat].
var ErrNewerMark = errors.New("written by a newer picket")

// Mark says where stored data stands in its group's history. A snapshot has
// one, and an append-only file has one wherever more than the offset changes.
// The zero mark is for data of unknown origin.
type Mark struct {
	// ID and Offset name a replication stream and a point in it. The data must
	// be exactly what that stream had built by then, expired keys included. A
	// reader that is not sure of that leaves ID empty.
	ID     string `json:"id,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	// PrevID is the id that the stream had up to PrevEnd, or empty.
	PrevID  string `json:"prevID,omitempty"`
	PrevEnd int64  `json:"prevEnd,omitempty"`
	// DB is the database that the stream has selected at Offset.
	DB int `json:"db,omitempty"`
	// Alone says that no replica has had this stream, so it needs no backlog.
	Alone bool `json:"alone,omitempty"`

	// Epoch is that of the master whose stream this is, among the epochs of the
	// group that Owner stands for. Owner is empty outside an enrolled group.
	Owner string `json:"owner,omitempty"`
	Epoch uint64 `json:"epoch,omitempty"`
	// Version is that of the order under which the node took this stream.
	Version uint64 `json:"version,omitempty"`
	// Holds lists incarnations, latest first, of which the file has every write
	// that they ever acknowledged, to a client or to a master.
	Holds []group.RunID `json:"holds,omitempty"`
}

type encodedMark struct {
	Format int `json:"format"`
	Mark
}

// Encode returns one line of JSON, well under the 1024 bytes that Redis allows
// an annotation in an append-only file.
func (m Mark) Encode() []byte {
	text, _ := json.Marshal(encodedMark{MarkFormat, m}) // strings and numbers cannot fail
	return text
}

// ParseMark reads what [Mark.Encode] wrote. The caller checks that DB exists.
func ParseMark(text []byte) (Mark, error) {
	var e encodedMark
	err := json.Unmarshal(text, &e)
	switch {
	case e.Format > MarkFormat:
		return Mark{}, fmt.Errorf("%w: it has format %d, and this one reads up to %d", ErrNewerMark, e.Format, MarkFormat)
	case err != nil:
		return Mark{}, fmt.Errorf("malformed replication mark: %w", err)
	case e.Format < 1 || !e.valid():
		return Mark{}, fmt.Errorf("malformed replication mark %.200q", text)
	}
	return e.Mark, nil
}

func (m Mark) valid() bool {
	const maxOffset = 1 << 62 // leaves the stream room to grow
	for _, run := range m.Holds {
		if !isID(string(run)) {
			return false
		}
	}
	return (m.ID == "" || isID(m.ID)) && (m.PrevID == "" || isID(m.PrevID)) &&
		0 <= m.PrevEnd && m.PrevEnd <= m.Offset && m.Offset < maxOffset && m.DB >= 0 && len(m.Holds) <= maxHolds
}

func isID(s string) bool {
	const idBytes = 20
	raw, err := hex.DecodeString(s)
	return err == nil && len(raw) == idBytes
}

// ForeignMark returns the mark of a snapshot that has only Redis's repl-id,
// repl-offset and repl-stream-db. It is zero if they are missing or of no use.
func ForeignMark(id string, offset int64, db int) Mark {
	if m := (Mark{ID: id, Offset: offset, DB: db}); id != "" && m.valid() {
		return m
	}
	return Mark{}
}
