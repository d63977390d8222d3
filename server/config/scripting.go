package config

import (
	"math"
	"time"

	"github.com/picket-ha/picket/internal/conf"
)

// Scripting is the limits of a Lua script.
type Scripting struct {
	// BusyAfter is how long one runs before other clients are answered. Zero is for ever.
	BusyAfter time.Duration
	// ScriptMemory is how many bytes one may hold.
	ScriptMemory int64
}

func defaultScripting() Scripting {
	return Scripting{BusyAfter: 5 * time.Second, ScriptMemory: 512 * mib}
}

func (s *Scripting) scriptingTable() conf.Table {
	const mostMemory = 1 << 40
	return conf.Table{
		{Name: "busy-reply-threshold", Alias: "lua-time-limit", Value: conf.Duration(&s.BusyAfter, time.Millisecond, 0, math.MaxInt32)},
		{Name: "script-max-memory", Value: conf.Memory(&s.ScriptMemory, 16*mib, mostMemory)},
	}
}
