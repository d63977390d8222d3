package scenario

import "time"

// Metric is one figure of a [Result].
type Metric struct {
	Name string
	// Millis is set if Of gives milliseconds, and not a count.
	Millis bool
	Of     func(Result) float64
}

var (
	gap            = timed("write gap", func(r Result) time.Duration { return r.Gap })
	firstSwitch    = timed("to `+switch-master`", func(r Result) time.Duration { return r.FirstSwitch })
	demotion       = timed("until it is a replica", func(r Result) time.Duration { return r.Demotion })
	lost           = counted("writes lost", func(r Result) int { return r.Lost })
	lostReplicated = counted("lost, though a replica had them", func(r Result) int { return r.LostReplicated })
	switches       = counted("failovers", func(r Result) int { return r.Switches })
	fullSyncs      = counted("full syncs", func(r Result) int { return r.FullSyncs })
)

func timed(name string, of func(Result) time.Duration) Metric {
	return Metric{Name: name, Millis: true, Of: func(r Result) float64 { return of(r).Seconds() * 1000 }}
}

func counted(name string, of func(Result) int) Metric {
	return Metric{Name: name, Of: func(r Result) float64 { return float64(of(r)) }}
}
