package group

import "slices"

// These bound how many replication ids a record remembers.
const (
	maxHistory   = 8
	maxAbandoned = 16
)

// History is the chain of replication ids that led to the master's, newest
// first. Offsets from different nodes compare only within it.
type History []Branch

// Branch is one replication id in a history.
type Branch struct {
	ID string `json:"id"`
	// End is the last offset that this branch shares with the newer ones. The
	// newest has none.
	End int64 `json:"end,omitempty"`
}

// Position returns how many bytes of this history a node holds. It reports
// false for a node that belongs to another.
func (h History) Position(info *Info) (int64, bool) {
	if pos, ok := h.shared(info.ReplID, info.Offset); ok {
		return pos, true
	}
	return h.shared(info.PrevReplID, info.PrevEnd)
}

func (h History) shared(id string, offset int64) (int64, bool) {
	i := slices.IndexFunc(h, func(b Branch) bool { return b.ID == id })
	if i < 0 {
		return 0, false
	}
	for _, b := range h[1 : i+1] {
		offset = min(offset, b.End)
	}
	return offset, true
}

// Current returns the newest replication id, or "" if none is known.
func (h History) Current() string {
	if len(h) == 0 {
		return ""
	}
	return h[0].ID
}

// Extend returns the history of master, keeping what of h led to it.
func (h History) Extend(master *Info) History {
	if master.ReplID == h.Current() {
		return h
	}
	next := History{{ID: master.ReplID}}
	if master.PrevReplID != "" {
		next = append(next, Branch{ID: master.PrevReplID, End: master.PrevEnd})
		if i := slices.IndexFunc(h, func(b Branch) bool { return b.ID == master.PrevReplID }); i >= 0 {
			next = append(next, h[i+1:]...)
		}
	}
	return next[:min(len(next), maxHistory)]
}

// Continue makes the history of master the record's.
func (r *Record) Continue(master *Info) {
	old := r.History
	r.History = old.Extend(master)
	for _, b := range slices.Backward(old) {
		if _, kept := r.History.shared(b.ID, 0); !kept {
			r.Abandoned = append(r.Abandoned, b.ID)
		}
	}
	r.Abandoned = r.Abandoned[max(len(r.Abandoned)-maxAbandoned, 0):]
}

// Recognises reports whether a node's data came from a master of the group.
func (r *Record) Recognises(info *Info) bool {
	_, related := r.History.Position(info)
	return related || slices.Contains(r.Abandoned, info.ReplID) || slices.Contains(r.Abandoned, info.PrevReplID)
}
