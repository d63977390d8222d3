package operator

import (
	"cmp"
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// crew is the nodes of one new shard: its master, then its replicas.
type crew []group.Addr

// exposed reports whether the loss of one host would take all of several nodes.
func (c crew) exposed() bool {
	return len(c) > 1 && !slices.ContainsFunc(c, func(a group.Addr) bool { return a.Host != c[0].Host })
}

// crowded reports whether a replica is on its master's host.
func (c crew) crowded() bool {
	return slices.ContainsFunc(c[1:], func(a group.Addr) bool { return a.Host == c[0].Host })
}

// place divides nodes into crews of the given size, which must divide their
// number. hosted has the master of each shard that there is already.
//
// Each host's nodes are spread over the crews as evenly as can be, so no crew has
// two on one host unless that host has more nodes than there are crews. The masters
// are then spread over the hosts as evenly as those crews allow. Equal arguments
// give equal results.
func place(nodes []group.Addr, size int, hosted []group.Addr) []crew {
	count, first := map[string]int{}, map[string]int{}
	for i, n := range slices.Backward(nodes) {
		count[n.Host]++
		first[n.Host] = i
	}
	dealt := slices.Clone(nodes)
	slices.SortStableFunc(dealt, func(a, b group.Addr) int {
		return cmp.Or(count[b.Host]-count[a.Host], first[a.Host]-first[b.Host])
	})
	s := seating{crews: make([]crew, len(nodes)/size), masters: map[string]int{}}
	for i, n := range dealt {
		s.crews[i%len(s.crews)] = append(s.crews[i%len(s.crews)], n)
	}
	for _, m := range hosted {
		s.masters[m.Host]++
	}
	for _, c := range s.crews {
		s.masters[c[0].Host]++
	}
	for s.improve() {
	}
	return s.crews
}

// seating is crews with a choice of masters.
type seating struct {
	crews   []crew
	masters map[string]int // by host
}

// improve passes a master's role on from one host to another that has at least two
// fewer, if need be by way of other crews. It reports whether it could.
func (s *seating) improve() bool {
	return slices.ContainsFunc(s.crews, func(c crew) bool {
		host := c[0].Host
		return s.shed(host, s.masters[host]-2, map[string]bool{host: true})
	})
}

// shed takes one master off host, and in the end puts one on a host that has at most
// limit. Other hosts keep their numbers.
func (s *seating) shed(host string, limit int, seen map[string]bool) bool {
	for _, c := range s.crews {
		if c[0].Host != host {
			continue
		}
		for i, n := range c {
			if seen[n.Host] {
				continue
			}
			if seen[n.Host] = true; s.masters[n.Host] <= limit || s.shed(n.Host, limit, seen) {
				s.masters[host]--
				s.masters[n.Host]++
				c[0], c[i] = n, c[0]
				return true
			}
		}
	}
	return false
}
