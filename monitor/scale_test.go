package monitor

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/resp"
)

const (
	lightNodesEnv = "PICKET_TEST_LIGHT_NODES"
	// With one port, the kernel would search long for each free source port.
	lightPorts = 100
)

var scaleNodes = flag.Int("nodes", 9000, "how many nodes BenchmarkScale watches; each takes two descriptors")

func TestMain(m *testing.M) {
	if os.Getenv(lightNodesEnv) != "" {
		serveLightNodes()
		return
	}
	labtest.Main(m)
}

// serveLightNodes prints its addresses, and answers as a master on every
// connection until its input closes. Each hello comes back three times, as with
// three sentinels, and INFO is as long as that of Redis.
func serveLightNodes() {
	info := bulk("run_id:light\r\nrole:master\r\n" + strings.Repeat("some_other_statistic:1234567\r\n", 200))
	replies := map[string]string{
		"PING": "+PONG\r\n", "INFO": info, "HELLO": "%0\r\n", "MULTI": "+OK\r\n",
		"SLAVEOF": "+QUEUED\r\n", "CONFIG": "+QUEUED\r\n", "CLIENT": "+QUEUED\r\n",
		"SUBSCRIBE": ">3\r\n" + bulk("subscribe") + bulk(group.HelloChannel) + ":1\r\n",
	}
	for range lightPorts {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			panic(err)
		}
		fmt.Println(listener.Addr())
		go func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					panic(err)
				}
				go serveLightNode(conn, replies)
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func serveLightNode(conn net.Conn, replies map[string]string) {
	defer conn.Close()
	var out []byte
	for r := resp.NewReader(conn, 256); ; {
		args, err := r.ReadCommand()
		if err != nil {
			return
		}
		out = append(out, replies[string(args[0])]...)
		if string(args[0]) == "PUBLISH" {
			message := ">3\r\n" + bulk("message") + bulk(group.HelloChannel) + bulk(string(args[2]))
			out = append(out, message+":3\r\n"...)
			for i := range 2 {
				time.AfterFunc(time.Duration(i+1)*helloPeriod/3, func() { _, _ = io.WriteString(conn, message) })
			}
		}
		if r.Buffered() == 0 {
			_, _ = conn.Write(out) // the next read fails too
			out = nil
		}
	}
}

func startLightNodes(b *testing.B) (addrs []group.Addr) {
	self, err := os.Executable()
	must(b, err)
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), lightNodesEnv+"=1"), os.Stderr
	in, err := cmd.StdinPipe()
	must(b, err)
	out, err := cmd.StdoutPipe()
	must(b, err)
	must(b, cmd.Start())
	b.Cleanup(func() {
		in.Close()
		must(b, cmd.Wait())
	})
	for lines := bufio.NewScanner(out); len(addrs) < lightPorts; {
		lines.Scan()
		addr, err := group.ParseAddr(lines.Text())
		must(b, err)
		addrs = append(addrs, addr)
	}
	return addrs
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
	addrs := startLightNodes(b)
	m := New()
	defer m.Close()
	nodes := make([]*Node, *scaleNodes)
	for i := range nodes {
		nodes[i] = m.Watch(Config{
			Addr: addrs[i%len(addrs)], Settings: group.DefaultSettings(2),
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
