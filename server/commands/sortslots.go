package commands

import (
	"bytes"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/slot"
)

// SortsAcrossSlots returns cluster mode's error for a SORT with a pattern that may
// give a key outside the source's slot, or else "".
func SortsAcrossSlots(args [][]byte) string {
	const why = " option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots."
	for i := 2; i+1 < len(args); i += 1 + max(sortOption(args[i]), 0) {
		fixed, _, starred := bytes.Cut(args[i+1], matchAll)
		_, tagged := slot.Tag(fixed)
		switch {
		case (tagged || !starred) && slot.Of(fixed) == slot.Of(args[1]):
		case command.Is(args[i], "by") && starred:
			return "ERR BY" + why
		case command.Is(args[i], "get") && string(args[i+1]) != "#":
			return "ERR GET" + why
		}
	}
	return ""
}
