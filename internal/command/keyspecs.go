package command

import "github.com/picket-ha/picket/internal/resp"

func (k *Keys) movable() bool { return k.Find != nil && !k.Steady }

// writeAccess writes a key's flags. Redis tells kinds of write apart, which
// need the same permission; here each is an update.
func (s *Spec[H]) writeAccess(w *resp.Writer, access Access) {
	switch {
	case access == Inspects:
		writeNames(w, 0, nil, "RO")
	case access == Reads || (access == 0 && s.Flags&ReadOnly != 0):
		writeNames(w, 0, nil, "RO", "access")
	case access == Writes:
		writeNames(w, 0, nil, "RW", "update")
	default:
		writeNames(w, 0, nil, "RW", "access", "update")
	}
}

// writeKeySpecs describes the keys for COMMAND. For those that move it says
// "unknown", which sends a client to COMMAND GETKEYS.
func (s *Spec[H]) writeKeySpecs(w *resp.Writer) {
	k := s.Keys
	var ranges []Keys
	switch {
	case k.First > 0 && k.Rest != 0:
		ranges = []Keys{{First: k.First, Last: k.First, Step: 1, Access: k.Access}, {First: k.First + k.Step, Last: k.Last, Step: k.Step, Access: k.Rest}}
	case k.First > 0:
		ranges = []Keys{k}
	}
	if k.movable() {
		ranges = append(ranges, Keys{})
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
