package config

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/server/commands"
)

// Observing is the settings of what tells clients and operators about the
// server's work.
type Observing struct {
	Events commands.Class
	// TrackedKeys bounds the keys that client-side caching remembers. Zero is no bound.
	TrackedKeys int
	// SlowerThan is what a command takes to enter the slow log. If it is
	// negative, none does.
	SlowerThan time.Duration
	SlowLogLen int
	// SpikeOver is what makes a spike for LATENCY. If it is zero, nothing does.
	SpikeOver   time.Duration
	Histograms  bool
	Percentiles []float64
	// Debug says who may use DEBUG.
	Debug Audience
}

// Audience is the clients that may use a dangerous command.
type Audience string

// The audiences.
const (
	Nobody    Audience = "no"
	Everybody Audience = "yes"
	Local     Audience = "local"
)

func defaultObserving() Observing {
	return Observing{
		TrackedKeys: 1_000_000, SlowerThan: 10 * time.Millisecond, SlowLogLen: 128,
		Histograms: true, Percentiles: []float64{50, 99, 99.9}, Debug: Nobody,
	}
}

func (o *Observing) observingTable() conf.Table {
	return conf.Table{
		{Name: "notify-keyspace-events", Value: conf.Scalar(&o.Events, commands.ParseClasses, commands.Class.String)},
		{Name: "tracking-table-max-keys", Value: conf.Int(&o.TrackedKeys, 0, math.MaxInt)},
		{Name: "slowlog-log-slower-than", Alias: "commandlog-execution-slower-than", Value: conf.Duration(&o.SlowerThan, time.Microsecond, -1, math.MaxInt64)},
		{Name: "slowlog-max-len", Alias: "commandlog-slow-execution-max-len", Value: conf.Int(&o.SlowLogLen, 0, math.MaxInt)},
		{Name: "latency-monitor-threshold", Value: conf.Duration(&o.SpikeOver, time.Millisecond, 0, math.MaxInt64)},
		{Name: "latency-tracking", Value: conf.Bool(&o.Histograms)},
		{Name: "latency-tracking-info-percentiles", Value: percentiles(&o.Percentiles)},
		{Name: "enable-debug-command", Fixed: true, Value: conf.Enum(&o.Debug, Nobody, Everybody, Local)},
	}
}

// maxPercentiles bounds the work of one INFO.
const maxPercentiles = 100

func percentiles(p *[]float64) conf.Value {
	return conf.Value{
		Words: true,
		Get: func() (args []string) {
			if len(*p) == 0 {
				return []string{""}
			}
			for _, f := range *p {
				args = append(args, strconv.FormatFloat(f, 'f', -1, 64))
			}
			return args
		},
		Set: func(args []string) error {
			if len(args) > maxPercentiles {
				return errors.New("there are more than 100 percentiles")
			}
			if len(args) == 1 && args[0] == "" {
				args = nil
			}
			next := make([]float64, len(args))
			for i, arg := range args {
				f, err := strconv.ParseFloat(arg, 64)
				if err != nil || math.IsNaN(f) || f < 0 || f > 100 {
					return errors.New("each percentile must be a number from 0 to 100")
				}
				next[i] = f
			}
			*p = next
			return nil
		},
	}
}
