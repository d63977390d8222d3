package shard

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/slot"
)

const (
	// maxLayoutSize bounds a layout's JSON.
	maxLayoutSize = 4 << 20
	// maxEntries bounds the entries of all its lists together: a move for each slot, and the nodes.
	maxEntries = slot.Count + 32*MaxShards
)

// Layout is the cluster as its nodes are told it, in "PICKET LAYOUT <json>".
// Without an argument, that command returns the layout that a node has.
//
// Map and all but the Down flags must come from one state of the sentinels' log.
// A node takes any layout whose map is no older than its own. The leader repeats
// the latest to each node whose status shows another [Digest].
type Layout struct {
	Map Map `json:"map"`
	// Groups has an entry for each of the map's shards, in their order.
	Groups []Group `json:"groups"`
}

// Group is what the nodes need of a shard's record.
type Group struct {
	Epoch uint64 `json:"epoch"`
	Term  uint64 `json:"term"`
	// Changing says that Master is being replaced, and no successor is chosen yet.
	Changing bool   `json:"changing,omitempty"`
	Master   Node   `json:"master"`
	Replicas []Node `json:"replicas,omitempty"`
}

// Equal reports whether g and other say the same.
func (g Group) Equal(other Group) bool {
	return g.Epoch == other.Epoch && g.Term == other.Term && g.Changing == other.Changing &&
		g.Master == other.Master && slices.Equal(g.Replicas, other.Replicas)
}

// Node is a data node, with the leader's view of it.
type Node struct {
	Addr group.Addr   `json:"addr"`
	Run  group.RunID  `json:"run,omitempty"`
	ID   group.NodeID `json:"id,omitempty"`
	// Down marks a master that is ODOWN, or a replica that clients should not read from.
	Down bool `json:"down,omitempty"`
}

// Encode returns the argument of PICKET LAYOUT. Equal layouts give equal bytes.
func (l *Layout) Encode() []byte {
	data, _ := json.Marshal(l) // strings and numbers cannot fail
	return data
}

// Digest names an encoded layout.
func Digest(encoded []byte) string {
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// ParseLayout reads what [Layout.Encode] wrote.
func ParseLayout(data []byte) (*Layout, error) {
	if len(data) > maxLayoutSize {
		return nil, fmt.Errorf("the layout takes %d bytes, and the limit is %d", len(data), maxLayoutSize)
	}
	l := new(Layout)
	err := CheckLists(data)
	if err == nil {
		err = json.Unmarshal(data, l)
	}
	if err == nil {
		err = l.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("malformed layout: %w", err)
	}
	return l, nil
}

// CheckLists comes before the decoding of a layout or a request, in which two bytes
// can become a set of slots. It leaves malformed JSON to the decoder.
func CheckLists(data []byte) error {
	in := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for entries := 0; entries <= maxEntries; {
		within, _ := in.StackIndex(in.StackDepth())
		switch token, _ := in.ReadToken(); {
		case token.Kind() == jsontext.KindInvalid:
			return nil
		case within == jsontext.KindBeginArray && token.Kind() != jsontext.KindEndArray:
			entries++
		}
	}
	return fmt.Errorf("its lists have over %d entries", maxEntries)
}

// Check returns an error for a layout that no leader would send.
func (l *Layout) Check() error {
	if len(l.Groups) != len(l.Map.Shards) {
		return errors.New("it needs one group for each shard")
	}
	for i, g := range l.Groups {
		for _, n := range append([]Node{g.Master}, g.Replicas...) {
			if _, err := hex.DecodeString(string(n.ID)); err != nil || n.Addr.IsZero() {
				return fmt.Errorf("a node of shard %q has no address, or an id that is not hexadecimal", l.Map.Shards[i].Name)
			}
		}
	}
	return l.Map.Check()
}
