package fault

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Fault is one entry of a plan. It names roles, not processes, so the same
// plan can be run against any system.
type Fault struct {
	// Number is its place in the plan, from 1.
	Number int
	// Hold is how long it lasts once it has struck.
	Hold time.Duration
	// Aim is when and where it strikes a cluster.
	Aim Aim

	first, second *Kind         // second is nil unless two overlap
	delay         time.Duration // from first to second
	// varied lets a fault that usually hits the master hit a replica.
	varied bool
	seed   uint64 // picks the victims
}

// Name returns the name of the kind, or "first+second".
func (f Fault) Name() string {
	if f.second != nil {
		return f.first.Name + "+" + f.second.Name
	}
	return f.first.Name
}

// DestroysEveryCopy reports whether the fault kills all servers.
func (f Fault) DestroysEveryCopy() bool { return f.first.harm == toAllData }

// Names returns the name of every kind that can run.
func (s Setting) Names() []string {
	var names []string
	for _, k := range Kinds {
		if s.obstacle(k) == nil {
			names = append(names, k.Name)
		}
	}
	return names
}

// AllNames returns the name of every kind.
func AllNames() []string { return Setting{Durable: true, Shards: 1}.Names() }

// Named plans the given faults in order. A name may be "first+second", for the
// second to strike while the first lasts. In a cluster it may end in an [Aim].
func (s Setting) Named(names []string, seed uint64, hold time.Duration) ([]Fault, error) {
	rng := rand.New(rand.NewPCG(seed, 0))
	var plan []Fault
	for i, name := range names {
		f := Fault{Number: i + 1, Hold: hold, seed: rng.Uint64()}
		name, aim, _ := strings.Cut(name, "@")
		first, second, overlap := strings.Cut(name, "+")
		var err error
		if f.Aim, err = s.parseAim(aim, rng); err != nil {
			return nil, err
		}
		if f.first, err = s.find(first); err != nil {
			return nil, err
		}
		if overlap {
			if f.second, err = s.find(second); err != nil {
				return nil, err
			}
			if !s.mayFollow(f.first, f.second) {
				return nil, fmt.Errorf("%s cannot follow %s: it needs a healthy group, or could destroy the last copy of the data", second, first)
			}
			f.delay = overlapDelay(rng, f.first, hold)
		}
		plan = append(plan, f)
	}
	return plan, nil
}

func (s Setting) find(name string) (*Kind, error) {
	i := slices.IndexFunc(Kinds, func(k *Kind) bool { return k.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("unknown fault %q: the faults are %s", name, strings.Join(AllNames(), ", "))
	}
	if err := s.obstacle(Kinds[i]); err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", name, err)
	}
	return Kinds[i], nil
}

// Random plans count faults. About half end before down-after has passed, and
// a third are two that overlap. None destroys the last copy of a write.
// A longer plan from the same seed begins with the shorter one.
func (s Setting) Random(count int, seed uint64, downAfter time.Duration) []Fault {
	rng := rand.New(rand.NewPCG(seed, 0))
	pick := func(allowed func(*Kind) bool) *Kind {
		var urn []*Kind
		for _, k := range Kinds {
			if s.obstacle(k) == nil && allowed(k) {
				urn = append(urn, slices.Repeat([]*Kind{k}, k.weight)...)
			}
		}
		return urn[rng.IntN(len(urn))]
	}
	plan := make([]Fault, count)
	for i := range plan {
		f := Fault{Number: i + 1, Hold: between(rng, downAfter/20, 2*downAfter), varied: true, seed: rng.Uint64()}
		f.first, f.Aim = pick(func(*Kind) bool { return true }), s.drawAim(rng)
		if rng.IntN(3) == 0 {
			f.second = pick(func(k *Kind) bool { return s.mayFollow(f.first, k) })
			f.delay = overlapDelay(rng, f.first, downAfter*3/2)
		}
		plan[i] = f
	}
	return plan
}

// overlapDelay often aims at the few milliseconds in which the group reacts to
// the first fault.
func overlapDelay(rng *rand.Rand, first *Kind, longest time.Duration) time.Duration {
	const reaction = 40 * time.Millisecond
	if first.instant || rng.IntN(2) == 0 {
		longest = reaction
	}
	return between(rng, 0, longest)
}

func between(rng *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(rng.Int64N(int64(high-low)+1))
}
