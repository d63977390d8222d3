package group

import "time"

// Settings are a group's tunables. They are the same on every sentinel.
type Settings struct {
	Quorum          int           `json:"quorum"`
	DownAfter       time.Duration `json:"downAfter"`
	FailoverTimeout time.Duration `json:"failoverTimeout"`
	ParallelSyncs   int           `json:"parallelSyncs"`
	// FailoverOnCrash makes a node SDOWN as soon as its process is gone.
	FailoverOnCrash bool `json:"failoverOnCrash"`
	// Async keeps a group of picket servers from becoming [Sync].
	Async    bool   `json:"async"`
	AuthUser string `json:"authUser,omitempty"`
	AuthPass string `json:"authPass,omitempty"`
}

// DefaultSettings returns what a bare "sentinel monitor" line gives.
func DefaultSettings(quorum int) Settings {
	return Settings{
		Quorum:          quorum,
		DownAfter:       30 * time.Second,
		FailoverTimeout: 3 * time.Minute,
		ParallelSyncs:   1,
		FailoverOnCrash: true,
	}
}

// Edited returns s with each change that leads from one set of settings to
// another.
func (s Settings) Edited(from, to Settings) Settings {
	Edit(&s.Quorum, from.Quorum, to.Quorum)
	Edit(&s.DownAfter, from.DownAfter, to.DownAfter)
	Edit(&s.FailoverTimeout, from.FailoverTimeout, to.FailoverTimeout)
	Edit(&s.ParallelSyncs, from.ParallelSyncs, to.ParallelSyncs)
	Edit(&s.FailoverOnCrash, from.FailoverOnCrash, to.FailoverOnCrash)
	Edit(&s.Async, from.Async, to.Async)
	Edit(&s.AuthUser, from.AuthUser, to.AuthUser)
	Edit(&s.AuthPass, from.AuthPass, to.AuthPass)
	return s
}

// Edit sets *value to to, unless that is no change from from.
func Edit[T comparable](value *T, from, to T) {
	if from != to {
		*value = to
	}
}

// Watcher is a sentinel that was told to monitor the group.
type Watcher struct {
	ID SentinelID `json:"id"`
	// Seed and Configured are what it was last told. They tell an edit of its
	// config file from a setting that was changed at run time.
	Seed       Addr     `json:"seed"`
	Configured Settings `json:"configured"`
	// Added says that it was told by SENTINEL MONITOR, and not by a file.
	Added bool `json:"added,omitempty"`
}
