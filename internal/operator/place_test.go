package operator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/picket-ha/picket/internal/group"
)

// unevenness is the sum of the squares of the hosts' numbers of masters.
func unevenness(masters []group.Addr) (sum int) {
	perHost := map[string]int{}
	for _, m := range masters {
		sum += 2*perHost[m.Host] + 1
		perHost[m.Host]++
	}
	return sum
}

// leastUnevenness tries every choice of a master in each crew.
func leastUnevenness(crews []crew, chosen []group.Addr) int {
	if len(crews) == 0 {
		return unevenness(chosen)
	}
	var results []int
	for _, n := range crews[0] {
		results = append(results, leastUnevenness(crews[1:], append(slices.Clone(chosen), n)))
	}
	return slices.Min(results)
}

func TestPlacementSpreadsCrewsAndMasters(t *testing.T) {
	for seed := range uint64(1500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		shards, size, hosts := 1+rng.IntN(5), 1+rng.IntN(3), 1+rng.IntN(7)
		random := func(n int) (addrs []group.Addr) {
			for port := range n {
				addrs = append(addrs, group.Addr{Host: fmt.Sprint("h", rng.IntN(hosts)), Port: port + 1})
			}
			return addrs
		}
		nodes, hosted := random(shards*size), random(rng.IntN(4))
		crews, masters := place(nodes, size, hosted), slices.Clone(hosted)
		used := slices.SortedFunc(slices.Values(slices.Concat(crews...)), func(a, b group.Addr) int { return a.Port - b.Port })
		if len(crews) != shards || !slices.Equal(used, nodes) {
			t.Fatalf("seed %d: %v became %v", seed, nodes, crews)
		}
		on := func(addrs []group.Addr, host string) int {
			return len(slices.DeleteFunc(slices.Clone(addrs), func(a group.Addr) bool { return a.Host != host }))
		}
		for _, c := range crews {
			masters = append(masters, c[0])
			for _, n := range c {
				if fair := (on(nodes, n.Host) + shards - 1) / shards; len(c) != size || on(c, n.Host) > fair {
					t.Fatalf("seed %d: %v has more than its share of %s, of %v", seed, c, n.Host, nodes)
				}
			}
		}
		if got, best := unevenness(masters), leastUnevenness(crews, hosted); got != best {
			t.Fatalf("seed %d: the masters of %v, beside %v, are uneven by %d, and could be by %d", seed, crews, hosted, got, best)
		}
	}
}

func TestPlacementOfTheUsualLayouts(t *testing.T) {
	for hosts, want := range map[string]string{
		"aaaaaa": "[[a:1 a:4] [a:2 a:5] [a:3 a:6]]",
		"abcdef": "[[a:1 d:4] [b:2 e:5] [c:3 f:6]]",
		"abcabc": "[[b:5 a:1] [a:4 c:3] [c:6 b:2]]",
	} {
		var nodes []group.Addr
		for i, host := range hosts {
			nodes = append(nodes, group.Addr{Host: string(host), Port: i + 1})
		}
		if got := fmt.Sprint(place(nodes, 2, nil)); got != want {
			t.Errorf("%s: got %s, want %s", hosts, got, want)
		}
	}
}
