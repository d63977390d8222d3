package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/chaos/fault"
)

// The limits of [Options].
const (
	maxFaults    = 100_000
	maxParallel  = 32
	maxShards    = 8
	minRate      = 10
	maxRate      = 20_000
	minDownAfter = 100 * time.Millisecond
	maxDownAfter = 30 * time.Second
	maxHold      = 5 * time.Minute
)

// Options describe a run. Errors about them use the names of the flags.
type Options struct {
	// Faults names the faults to run, Repeat times over. With neither Faults nor
	// Random, every kind runs.
	Faults []string
	Repeat int
	// Hold is how long a named fault lasts. Zero leaves stock Sentinel the time
	// to fail over.
	Hold time.Duration
	// Random is how many random faults to run instead.
	Random int
	Seed   uint64

	DownAfter time.Duration
	// Rate is how many unique writes a second each group gets.
	Rate int
	// Parallel is how many groups share the faults.
	Parallel int

	fault.Setting

	// Logs is where to keep all logs. Without it, only those of a group under
	// test that showed a violation are kept, in a new temporary directory.
	Logs     string
	Progress io.Writer
}

// Validate reports the first option that is out of range, or fault that is
// unknown or impossible here.
func (o Options) Validate() error {
	_, _, err := o.plan()
	return err
}

func within[T int | time.Duration](flag string, value, low, high T) error {
	if value < low || value > high {
		return fmt.Errorf("%s must be from %v to %v, not %v", flag, low, high, value)
	}
	return nil
}

// servers is how many a group has. A cluster has those of one more shard.
func (o Options) servers() int {
	if o.Shards > 0 {
		return (o.Shards + 1) * hosts
	}
	return hosts
}

func (o Options) hold() time.Duration { return cmp.Or(o.Hold, 2*o.DownAfter+3*time.Second) }

// plan returns the faults, and notes on what it had to leave out.
func (o Options) plan() (plan []fault.Fault, notes []string, err error) {
	names := o.Faults
	if len(names) == 0 {
		names = o.Names()
		if o.NoNamespaces != nil {
			notes = append(notes, "Partitions are left out: "+o.NoNamespaces.Error()+".")
		}
	}
	if err := cmp.Or(
		within("--random", o.Random, 0, maxFaults),
		within("--repeat", o.Repeat, 1, maxFaults/len(names)),
		within("--hold", o.Hold, 0, maxHold),
		within("--down-after", o.DownAfter, minDownAfter, maxDownAfter),
		within("--rate", o.Rate, minRate, maxRate),
		within("--parallel", o.Parallel, 1, maxParallel),
		within("--shards", o.Shards, 0, maxShards),
	); err != nil {
		return nil, nil, err
	}
	if o.Random > 0 {
		if len(o.Faults) > 0 || o.Repeat > 1 || o.Hold > 0 {
			return nil, nil, errors.New("--random picks the faults and their durations: it does not go with named faults, --repeat or --hold")
		}
		return o.Setting.Random(o.Random, o.Seed, o.DownAfter), notes, nil
	}
	plan, err = o.Named(slices.Repeat(names, o.Repeat), o.Seed, o.hold())
	return plan, notes, err
}
