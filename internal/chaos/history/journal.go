package history

import (
	"strconv"
	"strings"
)

// Journal is what one client has appended to one key: entry 0, entry 1 and so
// on, each tried once. The key's value then shows the fate of every write,
// while the client keeps a few bytes for each and the data set stays small.
type Journal struct {
	Key     string
	entries []entry
	garbled bool // foreign text has been reported
}

type entry struct {
	outcome  Outcome
	reported bool
}

// Next returns the text to append next.
func (j *Journal) Next() string { return strconv.Itoa(len(j.entries)) + " " }

// Record notes what became of the text that [Journal.Next] returned.
func (j *Journal) Record(o Outcome) { j.entries = append(j.entries, entry{outcome: o}) }

// Findings are the differences between a journal and its key.
type Findings struct {
	// Lost lists the entries that were acknowledged and are not there.
	Lost []int
	// Phantoms counts what is there and should not be: entries that were
	// refused or applied twice, and text that nobody wrote.
	Phantoms int
}

// Audit compares the journal with the value of its key. It may be repeated as
// a run goes on, and reports each difference only once.
func (j *Journal) Audit(value string) Findings {
	var f Findings
	copies := make([]int, len(j.entries))
	for word := range strings.FieldsSeq(value) {
		if n, err := strconv.Atoi(word); err == nil && n >= 0 && n < len(copies) {
			copies[n]++
		} else if !j.garbled {
			j.garbled = true
			f.Phantoms++
		}
	}
	for n := range j.entries {
		e := &j.entries[n]
		switch {
		case e.reported:
		case e.outcome == Acknowledged && copies[n] == 0:
			e.reported = true
			f.Lost = append(f.Lost, n)
		case e.outcome == Refused && copies[n] > 0, copies[n] > 1:
			e.reported = true
			f.Phantoms++
		}
	}
	return f
}
