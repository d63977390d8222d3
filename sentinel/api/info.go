package api

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/version"
)

// report is the text of an INFO reply.
type report []byte

func (r *report) section(title string) {
	if len(*r) > 0 {
		r.line("")
	}
	r.line("# %s", title)
}

func (r *report) line(format string, args ...any) { *r = fmt.Appendf(*r, format+"\r\n", args...) }

func (s *Server) info(c *client, args [][]byte) {
	asked := func(name string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return command.Is(arg, name) })
	}
	all := len(args) == 1 || asked("all") || asked("default") || asked("everything")
	var r report
	for _, section := range []struct {
		title string
		write func(*report)
	}{
		{"Server", s.serverInfo}, {"Clients", s.clientsInfo}, {"Stats", s.statsInfo},
		{"CPU", cpuInfo}, {"Sentinel", s.sentinelInfo}, {"Picket", s.picketInfo},
	} {
		if all || asked(strings.ToLower(section.title)) {
			r.section(section.title)
			section.write(&r)
		}
	}
	c.reply.Bulk(r)
}

func (s *Server) serverInfo(r *report) {
	const day = 24 * time.Hour
	uptime := time.Since(s.started)
	r.line("redis_version:%s", version.Redis)
	r.line("picket_version:%s", version.String())
	r.line("redis_mode:sentinel")
	r.line("server_mode:sentinel")
	r.line("os:%s %s", runtime.GOOS, runtime.GOARCH)
	r.line("arch_bits:%d", strconv.IntSize)
	r.line("process_id:%d", os.Getpid())
	r.line("run_id:%s", s.runID)
	r.line("tcp_port:%d", s.config.MainPort())
	r.line("server_time_usec:%d", time.Now().UnixMicro())
	r.line("uptime_in_seconds:%d", uptime/time.Second)
	r.line("uptime_in_days:%d", uptime/day)
	r.line("config_file:%s", strings.NewReplacer("\r", " ", "\n", " ").Replace(s.config.File))
}

func (s *Server) clientsInfo(r *report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.line("connected_clients:%d", len(s.clients))
	r.line("maxclients:%d", s.config.MaxClients)
	r.line("blocked_clients:0")
}

func (s *Server) statsInfo(r *report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	channels, patterns := s.hub.Size()
	r.line("total_connections_received:%d", s.stats.accepted)
	r.line("total_commands_processed:%d", s.stats.commands)
	r.line("rejected_connections:%d", s.stats.rejected)
	r.line("pubsub_channels:%d", channels)
	r.line("pubsub_patterns:%d", patterns)
	r.line("client_output_buffer_limit_disconnections:%d", s.stats.droppedSubscribers)
}

func cpuInfo(r *report) {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		r.line("used_cpu_sys:%.6f", time.Duration(usage.Stime.Nano()).Seconds())
		r.line("used_cpu_user:%.6f", time.Duration(usage.Utime.Nano()).Seconds())
	}
}

// sentinelInfo never shows TILT: picket leaves its own stalls out of its
// timers, where Sentinel stops acting after one.
func (s *Server) sentinelInfo(r *report) {
	views, jobs := s.groups(), s.notifier.Jobs()
	var running int64
	for _, j := range jobs {
		running += bit(j.Running)
	}
	r.line("sentinel_masters:%d", len(views))
	r.line("sentinel_tilt:0")
	r.line("sentinel_tilt_since_seconds:-1")
	r.line("sentinel_total_tilt:0")
	r.line("sentinel_running_scripts:%d", running)
	r.line("sentinel_scripts_queue_length:%d", len(jobs))
	r.line("sentinel_simulate_failure_flags:0")
	for i, v := range views {
		status, addr := "ok", v.Record.Announced.Addr
		if v.odown() {
			status = "odown"
		} else if v.sdown() {
			status = "sdown"
		}
		r.line("master%d:name=%s,status=%s,address=%s:%d,slaves=%d,sentinels=%d",
			i, v.Record.Name, status, addr.Host, addr.Port, len(v.replicas()), len(v.Peers)+1)
	}
}

func (s *Server) picketInfo(r *report) {
	self := s.backend.Self()
	r.line("picket_id:%s", self.ID)
	r.line("picket_cluster:%s", self.Cluster)
	r.line("picket_raft_role:%s", cmp.Or(self.Role, Forming))
	r.line("picket_raft_leader:%s", self.Leader)
	r.line("picket_raft_voters:%d", self.Voters)
}

// nodeInfo writes out what is kept of a node's INFO. The whole text would cost
// kilobytes for each of thousands of nodes.
func nodeInfo(info *group.Info) report {
	var r report
	r.section("Server")
	r.line("run_id:%s", info.Run)
	r.section("Persistence")
	r.line("loading:%d", bit(info.Loading))
	r.section("Replication")
	r.line("role:%s", roleName(info.IsReplica))
	if info.IsReplica {
		link := "down"
		if info.LinkUp {
			link = "up"
		}
		r.line("master_host:%s", info.Master.Host)
		r.line("master_port:%d", info.Master.Port)
		r.line("master_link_status:%s", link)
		r.line("master_sync_in_progress:%d", bit(info.Syncing))
		r.line("slave_repl_offset:%d", info.Offset)
		r.line("slave_priority:%d", info.Priority)
		r.line("replica_announced:%d", bit(!info.Hidden))
	}
	r.line("connected_slaves:%d", len(info.Replicas))
	for i, addr := range info.Replicas {
		r.line("slave%d:ip=%s,port=%d", i, addr.Host, addr.Port)
	}
	r.line("master_replid:%s", info.ReplID)
	r.line("master_repl_offset:%d", info.Offset)
	return r
}
