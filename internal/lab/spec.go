package lab

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MasterName is the name under which the sentinels monitor the group.
const MasterName = "mymaster"

// Command is a program with its first arguments. The lab adds the path of a
// config file.
type Command []string

// System is a choice of data server and of sentinel.
type System struct {
	Name     string
	Server   Command
	Sentinel Command
}

// Picket returns the system whose servers and sentinels are the given picket
// binary.
func Picket(binary string) System {
	return System{Name: "picket", Server: Command{binary, "server"}, Sentinel: Command{binary, "sentinel"}}
}

// Redis finds stock Redis and its Sentinel in the directory that
// PICKET_REDIS_BIN names, or else on PATH.
func Redis() (System, error) { return findPeer("redis") }

// Valkey is like [Redis], with PICKET_VALKEY_BIN.
func Valkey() (System, error) { return findPeer("valkey") }

func findPeer(name string) (System, error) {
	variable := "PICKET_" + strings.ToUpper(name) + "_BIN"
	var paths []string
	for _, program := range []string{name + "-server", name + "-sentinel"} {
		path, err := exec.LookPath(filepath.Join(os.Getenv(variable), program))
		if err != nil {
			return System{}, fmt.Errorf("%s not found: put it on PATH, or name its directory in %s", program, variable)
		}
		paths = append(paths, path)
	}
	return System{Name: name, Server: Command{paths[0]}, Sentinel: Command{paths[1]}}, nil
}

// Over returns the system in which the sentinels of s watch the servers of data.
func (s System) Over(data System) System {
	return System{Name: s.Name + "-over-" + data.Name, Server: data.Server, Sentinel: s.Sentinel}
}

// Spec returns the usual group: one master, two replicas and three sentinels.
func (s System) Spec() Spec {
	const hosts = 3
	return Spec{Servers: Nodes(hosts, s.Server), Sentinels: Nodes(hosts, s.Sentinel)}
}

// Node describes one process.
type Node struct {
	Command Command
	// Config lines go at the end of its config file, so they override the lab's.
	Config []string
	// Standalone leaves a server out of the group: it gets no replicaof line,
	// and convergence does not wait for it.
	Standalone bool
}

// Nodes returns n nodes that run command with the given extra config lines.
func Nodes(n int, command Command, config ...string) []Node {
	nodes := make([]Node, n)
	for i := range nodes {
		nodes[i] = Node{Command: command, Config: slices.Clone(config)}
	}
	return nodes
}

// Spec describes a group. Only Servers is required.
type Spec struct {
	// Servers[0] starts as the master, and the others as its replicas.
	Servers   []Node
	Sentinels []Node
	// Shards, if above 0, makes a cluster instead, of the first servers:
	// each shard has a master and Replicas replicas. The other servers are spare.
	Shards, Replicas int

	Quorum          int           // default: a majority of the sentinels
	DownAfter       time.Duration // default: 1 s
	FailoverTimeout time.Duration // default: 10 s
	// Async sets "sentinel durability NAME async", which only picket knows.
	Async bool
	// Password protects the servers: it is their requirepass and masterauth,
	// and the sentinels' auth-pass.
	Password string
	// Network is where the processes run. The default is the loopback interface.
	Network Network
}

func (s Spec) withDefaults() Spec {
	s.Quorum = cmp.Or(s.Quorum, len(s.Sentinels)/2+1)
	s.DownAfter = cmp.Or(s.DownAfter, time.Second)
	s.FailoverTimeout = cmp.Or(s.FailoverTimeout, 10*time.Second)
	if s.Network == nil {
		s.Network = Loopback{}
	}
	return s
}

func (s Spec) validate() error {
	if len(s.Servers) == 0 {
		return errors.New("a lab needs a server")
	}
	if need := s.Shards * (s.Replicas + 1); need > len(s.Servers) || s.Replicas < 0 {
		return fmt.Errorf("%d servers are not enough for %d shards with %d replicas each", len(s.Servers), s.Shards, s.Replicas)
	}
	for _, node := range slices.Concat(s.Servers, s.Sentinels) {
		if len(node.Command) == 0 {
			return errors.New("a node of the lab has no command")
		}
	}
	return nil
}

func commonConfig(p *Process) []string {
	lines := []string{
		"bind " + p.Addr.Host,
		"port " + strconv.Itoa(p.Addr.Port),
		"dir " + strconv.Quote(p.Dir()),
	}
	if !net.ParseIP(p.Addr.Host).IsLoopback() {
		lines = append(lines, "protected-mode no")
	}
	return lines
}

func (l *Lab) serverConfig(p *Process) []string {
	// Without the second line, stock Redis waits 5 s before each full sync.
	lines := append(commonConfig(p), `save ""`, "repl-diskless-sync-delay 0")
	if password := l.spec.Password; password != "" {
		lines = append(lines, "requirepass "+strconv.Quote(password), "masterauth "+strconv.Quote(password))
	}
	if l.spec.Shards > 0 {
		lines = append(lines, "cluster-enabled yes")
	} else if master := l.Servers[0]; p != master && !p.node.Standalone {
		lines = append(lines, fmt.Sprintf("replicaof %s %d", master.Addr.Host, master.Addr.Port))
	}
	return append(lines, p.node.Config...)
}

func (l *Lab) sentinelConfig(p *Process) []string {
	if l.spec.Shards > 0 {
		lines := commonConfig(p)
		for _, peer := range l.Sentinels {
			lines = append(lines, fmt.Sprintf("sentinel peer %s %d", peer.Addr.Host, peer.Addr.Port))
		}
		return append(lines, p.node.Config...)
	}
	master := l.Servers[0].Addr
	lines := append(commonConfig(p),
		SentinelLine("monitor", fmt.Sprintf("%s %d %d", master.Host, master.Port, l.spec.Quorum)),
		SentinelLine("down-after-milliseconds", strconv.FormatInt(l.spec.DownAfter.Milliseconds(), 10)),
		SentinelLine("failover-timeout", strconv.FormatInt(l.spec.FailoverTimeout.Milliseconds(), 10)),
	)
	if l.spec.Password != "" {
		lines = append(lines, SentinelLine("auth-pass", strconv.Quote(l.spec.Password)))
	}
	if l.spec.Async {
		lines = append(lines, SentinelLine("durability", "async"))
	}
	return append(lines, p.node.Config...)
}

// SentinelLine returns the config line that sets an option of the lab's group.
func SentinelLine(option, value string) string {
	return "sentinel " + option + " " + MasterName + " " + value
}
