package conf

import "strings"

// DataDirectives returns the names of Redis's directives that decide what
// becomes of the data. A sentinel has none, and may ignore them. A server must
// honour or refuse each, so [Common.Table] leaves them out.
func DataDirectives() []string {
	return strings.Fields(`
		appendonly cluster-enabled loadmodule masterauth masteruser maxmemory min-replicas-to-write
		min-slaves-to-write notify-keyspace-events primaryauth primaryuser replicaof slaveof`)
}

// tuning names the other directives of Redis 8 and Valkey 9. Each tunes a part
// of those programs, or of a feature that another directive turns on. A
// program that honours one lists it earlier in its table.
var tuning = strings.Fields(`
	active-defrag-cycle-max active-defrag-cycle-min active-defrag-cycle-us
	active-defrag-ignore-bytes active-defrag-max-scan-fields active-defrag-threshold-lower
	active-defrag-threshold-upper active-expire-effort activedefrag activerehashing always-show-logo
	aof-disable-auto-gc aof-load-corrupt-tail-max-size aof-load-truncated aof-rewrite-cpulist
	aof-rewrite-incremental-fsync aof-timestamp-enabled aof-use-rdb-preamble aof_rewrite_cpulist
	appenddirname appendfilename appendfsync array-slice-size array-sparse-kmax array-sparse-kmin
	auto-aof-rewrite-min-size auto-aof-rewrite-percentage availability-zone bgsave-cpulist bgsave_cpulist
	bind-source-addr bio-cpulist bio_cpulist busy-reply-threshold client-default-resp
	client-output-buffer-limit client-query-buffer-limit cluster-allow-pubsubshard-when-down
	cluster-allow-reads-when-down cluster-allow-replica-migration cluster-announce-bus-port
	cluster-announce-client-ipv4 cluster-announce-client-ipv6 cluster-announce-client-port
	cluster-announce-client-tls-port cluster-announce-hostname cluster-announce-human-nodename
	cluster-announce-ip cluster-announce-port cluster-announce-tls-port cluster-blacklist-ttl
	cluster-compatibility-sample-ratio cluster-config-file cluster-config-save-behavior cluster-databases
	cluster-link-sendbuf-limit cluster-manual-failover-timeout cluster-migration-barrier
	cluster-node-timeout cluster-ping-interval cluster-port cluster-preferred-endpoint-type
	cluster-replica-no-failover cluster-replica-validity-factor cluster-require-full-coverage
	cluster-slave-no-failover cluster-slave-validity-factor cluster-slot-migration-handoff-max-lag-bytes
	cluster-slot-migration-log-max-len cluster-slot-migration-write-pause-timeout cluster-slot-stats-enabled
	commandlog-execution-slower-than commandlog-large-reply-max-len commandlog-large-request-max-len
	commandlog-reply-larger-than commandlog-request-larger-than commandlog-slow-execution-max-len
	crash-log-enabled crash-memcheck-enabled databases dbfilename debug-context disable-thp
	dual-channel-replication-enabled dynamic-hz enable-debug-assert enable-debug-command
	enable-module-command enable-protected-configs events-per-io-thread extended-redis-compatibility
	gopher-enabled hash-max-listpack-entries hash-max-listpack-value hash-max-ziplist-entries
	hash-max-ziplist-value hash-seed hide-user-data-from-log hll-sparse-max-bytes hz ignore-warnings
	import-mode io-threads io-threads-do-reads jemalloc-bg-thread key-load-delay key-memory-histograms
	latency-monitor-threshold latency-tracking latency-tracking-info-percentiles lazyfree-lazy-eviction
	lazyfree-lazy-expire lazyfree-lazy-server-del lazyfree-lazy-user-del lazyfree-lazy-user-flush
	lfu-decay-time lfu-log-factor list-compress-depth list-max-listpack-size list-max-ziplist-entries
	list-max-ziplist-size list-max-ziplist-value loading-process-events-interval-bytes locale-collate
	log-timestamp-format lookahead lua-enable-insecure-api lua-replicate-commands lua-time-limit
	max-new-connections-per-cycle max-new-tls-connections-per-cycle maxmemory-clients
	maxmemory-eviction-tenacity maxmemory-policy maxmemory-samples min-io-threads-avoid-copy-reply
	min-replicas-max-lag min-slaves-max-lag mptcp no-appendfsync-on-rewrite oom-score-adj
	oom-score-adj-values prefetch-batch-max-size proc-title-template propagation-error-behavior
	proto-max-bulk-len rdb-del-sync-files rdb-key-save-delay rdb-save-incremental-fsync rdb-version-check
	rdbchecksum rdbcompression rdma-bind rdma-completion-vector rdma-port rdma-rx-size repl-backlog-size
	repl-backlog-ttl repl-disable-tcp-nodelay repl-diskless-load repl-diskless-sync repl-diskless-sync-delay
	repl-diskless-sync-max-replicas repl-mptcp repl-ping-replica-period repl-ping-slave-period
	repl-rdb-channel repl-timeout replica-announce-ip replica-announce-port replica-announced
	replica-full-sync-buffer-limit replica-ignore-disk-write-errors replica-ignore-maxmemory
	replica-lazy-flush replica-priority replica-read-only replica-serve-stale-data req-res-logfile
	sanitize-dump-payload save server-cpulist server_cpulist set-max-intset-entries set-max-listpack-entries
	set-max-listpack-value set-proc-title shutdown-on-sigint shutdown-on-sigterm shutdown-timeout
	slave-announce-ip slave-announce-port slave-ignore-maxmemory slave-lazy-flush slave-priority
	slave-read-only slave-serve-stale-data slot-migration-max-failover-repl-bytes slowlog-entry-max-argc
	slowlog-entry-max-string-len slowlog-log-slower-than slowlog-max-len socket-mark-id
	stop-writes-on-bgsave-error stream-idmp-duration stream-idmp-maxsize stream-node-max-bytes
	stream-node-max-entries supervised syslog-enabled syslog-facility syslog-ident tcp-backlog
	tls-auto-reload-interval
	tls-ciphers tls-ciphersuites
	tls-client-key-file-pass tls-cluster tls-dh-params-file tls-key-file-pass
	tls-prefer-server-ciphers tls-session-cache-size tls-session-cache-timeout
	tls-session-caching tracking-table-max-keys use-exit-on-panic
	vset-force-single-threaded-execution watchdog-period zset-max-listpack-entries zset-max-listpack-value
	zset-max-ziplist-entries zset-max-ziplist-value`)
