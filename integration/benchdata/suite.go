package main

import (
	"cmp"
	"fmt"

	"github.com/picket-ha/picket/internal/lab/load"
)

const (
	usualConnections = 50
	usualValue       = 32
)

// suite is the cases that run, in order, on the same servers and data.
type suite struct {
	name  string
	setup setup
	// The numbers that the steps draw from, and the size of their values.
	keys, members, value int
	// fill runs once for each member of each key.
	fill  []load.Step
	cases []benchCase
}

// benchCase is a row of the table.
type benchCase struct {
	name        string
	steps       []load.Step
	pipeline    int
	connections int // 0 means the usual
	subscribers int
	wait        int // replicas for which stock servers WAIT after each batch
	target      target
	// aside marks a case that is reported but never tuned on, to show whether the
	// tuning carries over.
	aside bool
}

func (s suite) nameOf(c benchCase) string {
	name := fmt.Sprintf("%s: %s P%d", s.name, c.name, c.pipeline)
	if c.connections > 0 {
		name += fmt.Sprintf(", %d conn", c.connections)
	}
	return name
}

func (s suite) workload(steps []load.Step) load.Workload {
	return load.Workload{Steps: steps, Keys: s.keys, Members: s.members, ValueSize: cmp.Or(s.value, usualValue)}
}

func (s suite) workloadOf(c benchCase) load.Workload {
	w := s.workload(c.steps)
	w.Pipeline, w.Connections = c.pipeline, cmp.Or(c.connections, usualConnections)
	w.Subscribers, w.Wait = c.subscribers, c.wait
	return w
}

// steps takes each command followed by its reply, as [load.Step] describes them.
func steps(pairs ...string) (all []load.Step) {
	for i := 0; i < len(pairs); i += 2 {
		all = append(all, load.Step{Command: pairs[i], Reply: pairs[i+1]})
	}
	return all
}

// do returns a case at pipeline 64, with the target of the command families.
func do(name string, pairs ...string) benchCase {
	return benchCase{name: name, steps: steps(pairs...), pipeline: 64, target: twice}
}

// at returns the case at another depth, and with another target.
func (c benchCase) at(pipeline int, t target) benchCase {
	c.pipeline, c.target = pipeline, t
	return c
}

func (c benchCase) over(connections int) benchCase {
	c.connections = connections
	return c
}

func (c benchCase) heldAside() benchCase {
	c.aside = true
	return c
}
