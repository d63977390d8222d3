package command

import "github.com/picket-ha/picket/internal/resp"

func (k *Keys) movable() bool { return k.Find != nil && !k.Steady }

// accessNames are those of Reads, Writes, Inserts and Deletes.
var accessNames = []struct {
	bit  Access
	name string
}{{Reads, "access"}, {Writes, "update"}, {Inserts, "insert"}, {Deletes, "delete"}}

// writeAccess writes a key's flags, as Redis names them.
func (s *Spec[H]) writeAccess(w *resp.Writer, access Access) {
	if s.LastChannel != 0 {
		writeNames(w, 0, nil, "not_key")
		return
	}
	if access == 0 {
		if access = ReadsWrites; s.Flags&ReadOnly != 0 {
			access = Reads
		}
	}
	names := []string{"RW"}
	switch {
	case access.Permission()&Writes == 0:
		names[0] = "RO"
	case access == Removes:
		names[0] = "RM"
	case access&whole != 0:
		names[0] = "OW"
	}
	for _, a := range accessNames {
		if access&a.bit != 0 {
			names = append(names, a.name)
		}
	}
	writeNames(w, 0, nil, names...)
}

// routed returns the arguments by which a cluster client chooses a node.
func (s *Spec[H]) routed() Keys {
	if s.LastChannel != 0 {
		return Keys{First: 1, Last: s.LastChannel, Step: 1}
	}
	return s.Keys
}

// writeKeySpecs describes the keys for COMMAND. For those that move it says
// "unknown", which sends a client to COMMAND GETKEYS.
func (s *Spec[H]) writeKeySpecs(w *resp.Writer) {
	k := s.routed()
	var ranges []Keys
	switch {
	case k.First > 0 && k.Rest != 0:
		ranges = []Keys{{First: k.First, Last: k.First, Step: 1, Access: k.Access}, {First: k.First + k.Step, Last: k.Last, Step: k.Step, Access: k.Rest}}
	case k.First > 0:
		ranges = []Keys{k}
	}
	if k.movable() {
		ranges = append(ranges, Keys{Access: k.Moving})
	}
	w.Set(len(ranges))
	for _, r := range ranges {
		w.Map(3)
		w.BulkString("flags")
		s.writeAccess(w, r.Access)
		if r.First == 0 {
			writeSearch(w, "begin_search", "unknown")
			writeSearch(w, "find_keys", "unknown")
			continue
		}
		if r.Last > 0 {
			r.Last -= r.First
		}
		writeSearch(w, "begin_search", "index", field{"index", r.First})
		writeSearch(w, "find_keys", "range", field{"lastkey", r.Last}, field{"keystep", r.Step}, field{"limit", 0})
	}
}

type field struct {
	name  string
	value int
}

func writeSearch(w *resp.Writer, step, kind string, fields ...field) {
	w.BulkString(step)
	w.Map(2)
	w.BulkString("type")
	w.BulkString(kind)
	w.BulkString("spec")
	w.Map(len(fields))
	for _, f := range fields {
		w.BulkString(f.name)
		w.Int(int64(f.value))
	}
}
