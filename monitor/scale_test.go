package monitor

import (
	"flag"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/lab/light"
)

var scaleGroups = flag.Int("groups", 3000, "how many groups BenchmarkScale watches; each takes six descriptors")

func TestMain(m *testing.M) {
	light.Main()
	labtest.Main(m)
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func megabytes(name string) float64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64()) / 1e6
}

// BenchmarkScale reports what it costs to watch many healthy nodes at default
// timers. The nodes are in another process. One iteration is one INFO period:
//
//	go test ./monitor -run '^$' -bench Scale -benchtime 2x
func BenchmarkScale(b *testing.B) {
	fleet, err := light.Spawn(*scaleGroups)
	must(b, err)
	defer fleet.Close()
	addrs := slices.Concat(fleet.Groups...)
	m := New()
	defer m.Close()
	nodes := make([]*Node, len(addrs))
	for i := range nodes {
		nodes[i] = m.Watch(Config{
			Addr: addrs[i], Settings: group.DefaultSettings(2),
			OnChange: func() {}, OnHello: func(string) {}, Hellos: say(strings.Repeat("h", 150)),
		})
	}
	allUp := func() bool {
		return !slices.ContainsFunc(nodes, func(n *Node) bool { return n.Observation().Health != group.Up })
	}
	eventually(b, "all nodes", allUp)
	time.Sleep(eagerSpan + 2*time.Second)

	before := cpuTime(b)
	for b.Loop() {
		time.Sleep(maxInfoPeriod)
	}
	b.ReportMetric(100*float64(cpuTime(b)-before)/float64(b.Elapsed()), "%core")
	b.ReportMetric(megabytes("/memory/classes/total:bytes")-megabytes("/memory/classes/heap/released:bytes"), "MB-held")
	runtime.GC()
	b.ReportMetric(megabytes("/gc/heap/live:bytes"), "MB-heap")
	b.ReportMetric(megabytes("/memory/classes/heap/stacks:bytes"), "MB-stacks")
	if !allUp() {
		b.Error("not all nodes stayed up")
	}
}
