package engine

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/version"
	"github.com/picket-ha/picket/server/keyspace"
)

// infoText is a reply to INFO in the making.
type infoText struct{ b []byte }

// text adds a field. Its value stays on its line, whatever it holds.
func (t *infoText) text(field, value string) {
	t.b = append(append(t.b, field...), ':')
	t.b = append(t.b, lineBreaks.Replace(value)...)
	t.b = append(t.b, "\r\n"...)
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

func (t *infoText) number(field string, n int64) { t.text(field, strconv.FormatInt(n, 10)) }

func (t *infoText) count(field string, n int) { t.number(field, int64(n)) }

func (t *infoText) seconds(field string, d time.Duration) { t.number(field, int64(d/time.Second)) }

func (t *infoText) flag(field string, set bool) { t.text(field, choose(set, "1", "0")) }

// size adds a number of bytes, and the same for people to read.
func (t *infoText) size(field string, bytes int64) {
	t.number(field, bytes)
	human := strconv.FormatInt(bytes, 10) + "B"
	for i, unit := range "KMGT" {
		if scale := int64(1) << (10 * (i + 1)); bytes >= scale {
			human = fmt.Sprintf("%.2f%c", float64(bytes)/float64(scale), unit)
		}
	}
	t.text(field+"_human", human)
}

func choose[T any](cond bool, yes, no T) T {
	if cond {
		return yes
	}
	return no
}

var infoSections = []struct {
	title string
	write func(*Engine, *infoText)
}{
	{"Server", (*Engine).infoServer},
	{"Clients", (*Engine).infoClients},
	{"Memory", (*Engine).infoMemory},
	{"Persistence", (*Engine).infoPersistence},
	{"Stats", (*Engine).infoStats},
	{"Replication", (*Engine).infoReplication},
	{"Picket", (*Engine).infoPicket},
	{"CPU", (*Engine).infoCPU},
	{"Modules", func(*Engine, *infoText) {}},
	{"Commandstats", (*Engine).infoCommandStats},
	{"Errorstats", (*Engine).infoErrorStats},
	{"Latencystats", (*Engine).infoLatencyStats},
	{"Cluster", (*Engine).infoCluster},
	{"Keyspace", (*Engine).infoKeyspace},
}

func info(c *Client, args [][]byte) {
	asked := func(name string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return command.Is(arg, name) })
	}
	usual, all := len(args) == 1 || asked("default"), asked("all") || asked("everything")
	var t infoText
	for _, section := range infoSections {
		name := strings.ToLower(section.title)
		if long := name == "commandstats" || name == "latencystats"; !all && (!usual || long) && !asked(name) {
			continue
		}
		if len(t.b) > 0 {
			t.b = append(t.b, "\r\n"...)
		}
		t.b = append(t.b, "# "+section.title+"\r\n"...)
		section.write(c.e, &t)
	}
	c.out.Verbatim(t.b)
}

var executable = sync.OnceValues(os.Executable)

func (e *Engine) infoServer(t *infoText) {
	const day = 24 * time.Hour
	uptime := e.now.Sub(e.started)
	t.text("redis_version", version.Redis)
	t.text("picket_version", version.String())
	t.text("redis_mode", e.Identity().Mode)
	t.text("os", runtime.GOOS+" "+runtime.GOARCH)
	t.count("arch_bits", strconv.IntSize)
	t.count("process_id", os.Getpid())
	t.text("run_id", string(e.runID))
	t.count("tcp_port", e.cfg.MainPort())
	t.number("server_time_usec", e.now.UnixMicro())
	t.seconds("uptime_in_seconds", uptime)
	t.number("uptime_in_days", int64(uptime/day))
	t.number("hz", int64(time.Second/cronPeriod))
	if path, err := executable(); err == nil {
		t.text("executable", path)
	}
	t.text("config_file", e.cfg.File)
	if e.shutdown != nil {
		t.number("shutdown_in_milliseconds", max(e.shutdown.deadline.Sub(e.now).Milliseconds(), 0))
	}
}

func (e *Engine) infoClients(t *infoText) {
	var blocked, subscribed, mostIn, mostOut int
	for c := range e.clients {
		mostIn, mostOut = max(mostIn, c.inPeak), max(mostOut, c.outPeak)
		if c.blocked() {
			blocked++
		}
		if c.subscribed {
			subscribed++
		}
	}
	t.count("connected_clients", len(e.clients)-len(e.feeds.replicas))
	t.count("maxclients", e.cfg.MaxClients)
	t.count("client_recent_max_input_buffer", mostIn)
	t.count("client_recent_max_output_buffer", mostOut)
	t.count("blocked_clients", blocked)
	t.count("tracking_clients", len(e.tracker.clients))
	t.count("pubsub_clients", subscribed)
	t.count("clients_in_timeout_table", len(e.blocking.deadlines))
	keys, fragile := e.blocking.keys()
	t.count("total_blocking_keys", keys)
	t.count("total_blocking_keys_on_nokey", fragile)
	t.count("clients_with_held_replies", len(e.holding.items))
}

// infoPersistence says loading only at start: a replica serves its old data until
// the new has arrived whole.
func (e *Engine) infoPersistence(t *infoText) {
	e.infoLoading(t)
	t.flag("async_loading", !e.isMaster() && e.upstream.transferring())
	e.infoSaves(t)
	e.infoAppending(t)
}

func (e *Engine) infoStats(t *infoText) {
	s := &e.stats
	channels, patterns := e.hub.Size()
	t.number("total_connections_received", s.connections)
	t.number("total_commands_processed", s.commands)
	t.number("instantaneous_ops_per_sec", int64(s.commandRate.perSecond))
	t.number("total_net_input_bytes", s.bytesIn)
	t.number("total_net_output_bytes", s.bytesOut)
	t.text("instantaneous_input_kbps", fmt.Sprintf("%.2f", s.inRate.perSecond/1024))
	t.text("instantaneous_output_kbps", fmt.Sprintf("%.2f", s.outRate.perSecond/1024))
	t.number("rejected_connections", s.rejected)
	t.number("sync_full", s.fullSyncs)
	t.number("sync_partial_ok", s.partialSyncs)
	t.number("sync_partial_err", s.refusedPartialSyncs)
	t.number("sync_broken_links", s.brokenLinks)
	t.number("expired_subkeys", e.data.ExpiredFields)
	t.number("expired_keys", s.expired)
	e.infoEviction(t)
	t.number("keyspace_hits", e.data.Hits)
	t.number("keyspace_misses", e.data.Misses)
	t.count("pubsub_channels", channels)
	t.count("pubsub_patterns", patterns)
	t.count("pubsubshard_channels", e.hub.ShardChannels())
	t.count("tracking_total_keys", len(e.tracker.readers))
	t.count("tracking_total_items", e.tracker.items)
	t.count("tracking_total_prefixes", len(e.tracker.prefixes))
	t.number("total_error_replies", s.errors)
	t.number("client_query_buffer_limit_disconnections", s.queryOverflows)
	t.number("client_output_buffer_limit_disconnections", s.outputOverflows)
	e.infoDenials(t)
}

var replicaStateNames = [...]string{awaitingSnapshot: "wait_bgsave", receivingSnapshot: "send_bulk", loading: "send_bulk", online: "online"}

func (e *Engine) infoReplication(t *infoText) {
	const noID = "0000000000000000000000000000000000000000"
	t.text("role", choose(e.isMaster(), "master", "slave"))
	if !e.isMaster() {
		e.infoUpstream(t)
	}
	t.count("connected_slaves", len(e.feeds.replicas))
	if e.cfg.MinReplicas > 0 && e.cfg.MaxLag > 0 {
		t.count("min_slaves_good_slaves", e.goodReplicas())
	}
	for i, c := range e.feeds.replicas {
		r := c.replica
		t.text("slave"+strconv.Itoa(i), fmt.Sprintf("ip=%s,port=%d,state=%s,offset=%d,lag=%d",
			r.addr.Host, r.addr.Port, replicaStateNames[r.state], r.acked, e.now.Sub(r.ackedAt)/time.Second))
	}
	// Redis numbers a stream's bytes from 1 in the fields that name a byte.
	second, first := int64(-1), int64(0)
	if e.history.PrevID != "" {
		second = e.history.PrevEnd + 1
	}
	if e.stream.Retains() {
		first = e.stream.Start() + 1
	}
	t.text("master_failover_state", "no-failover")
	t.text("master_replid", e.history.ID)
	t.text("master_replid2", cmp.Or(e.history.PrevID, noID))
	t.number("master_repl_offset", e.stream.End())
	t.number("second_repl_offset", second)
	t.flag("repl_backlog_active", e.stream.Retains())
	t.number("repl_backlog_size", e.cfg.BacklogSize)
	t.number("repl_backlog_first_byte_offset", first)
	t.number("repl_backlog_histlen", e.stream.End()-e.stream.Start())
	e.infoAudience(t)
}

func (e *Engine) infoUpstream(t *infoText) {
	u := e.upstream
	silent, down := -time.Second, -time.Second
	if u.up() {
		silent = e.now.Sub(u.link.session.LastActive)
	} else if !u.lostAt.IsZero() {
		down = e.now.Sub(u.lostAt)
	}
	t.text("master_host", u.addr.Host)
	t.count("master_port", u.addr.Port)
	t.text("master_link_status", choose(u.up(), "up", "down"))
	t.seconds("master_last_io_seconds_ago", silent)
	t.flag("master_sync_in_progress", u.transferring())
	t.number("slave_read_repl_offset", e.stream.End()+int64(len(u.block)))
	t.number("slave_repl_offset", e.stream.End())
	if !u.up() {
		t.seconds("master_link_down_since_seconds", down)
		e.infoSetback(t)
	}
	t.count("slave_priority", e.cfg.FailoverPriority())
	t.flag("slave_read_only", e.cfg.ReadOnly || e.node.Enrolled())
	t.flag("replica_announced", e.cfg.Announced)
}

func (e *Engine) infoPicket(t *infoText) {
	status := e.node.Status(e.uptime())
	status.Shard = e.shardStatus()
	t.b = status.AppendInfo(t.b)
}

func (e *Engine) infoCPU(t *infoText) {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		t.text("used_cpu_sys", fmt.Sprintf("%d.%06d", usage.Stime.Sec, usage.Stime.Usec))
		t.text("used_cpu_user", fmt.Sprintf("%d.%06d", usage.Utime.Sec, usage.Utime.Usec))
	}
}

func (e *Engine) infoKeyspace(t *infoText) {
	for i := range keyspace.Databases {
		if db := e.keys.DB(i); db.Len() > 0 {
			t.text("db"+strconv.Itoa(i), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d", db.Len(), db.Expiring(), e.averageTTL(db)))
		}
	}
}

// averageTTL estimates from a sample, as Redis does. It is 0 if that has no expiry.
func (e *Engine) averageTTL(db *keyspace.DB) int64 {
	const samples = 20
	var sum, n float64
	e.keys.Expiry = keyspace.KeepExpired
	for range min(db.Expiring(), 1) * samples {
		name, _ := db.RandomKey()
		if it, _ := db.Peek(keyspace.NewKey(name)); it.ExpireAt > e.keys.Now() {
			sum, n = sum+float64(it.ExpireAt-e.keys.Now()), n+1
		}
	}
	return int64(min(sum/max(n, 1), 1<<62))
}
