package engine

import (
	"fmt"
	"runtime"
	"strconv"
	"time"

	"github.com/picket-ha/picket/server/heap"
	"github.com/picket-ha/picket/server/keyspace"
)

func memoryCommands() []spec {
	return []spec{{Name: "memory", Arity: -2, Subcommands: []spec{
		{Name: "stats", Arity: 2, Handler: memoryStats, Summary: "Return an account of the memory in use."},
		{Name: "doctor", Arity: 2, Handler: memoryDoctor, Summary: "Describe any trouble with memory."},
		{Name: "malloc-stats", Arity: 2, Handler: memoryAllocator, Summary: "Return the Go runtime's account of the heap."},
		{Name: "purge", Arity: 2, Handler: memoryPurge, Summary: "Start giving free memory back to the system."},
	}}}
}

func (e *Engine) streamBytes() int64 { return e.stream.End() - e.stream.Start() }

// countedMemory is what maxmemory bounds. It leaves out the stream that is kept
// only for a lagging replica, which each eviction would add to.
func (e *Engine) countedMemory() int64 {
	const least = 64 // as in Redis, even an empty server is over a limit of a few bytes
	return max(e.keys.Memory().Used+min(e.streamBytes(), e.cfg.BacklogSize), least)
}

func (e *Engine) usedMemory() int64 { return e.keys.Memory().Used + e.streamBytes() }

// tendHeap waits out a snapshot, which keeps flushed data alive.
func (e *Engine) tendHeap() {
	needed := e.keys.Memory().Held + e.streamBytes()
	e.governor.Tend(e.now, needed, e.cfg.MaxMemory, !e.snapshotting() && e.loading == nil, e.background.Go)
}

// ReleasesMemory reports whether the runtime is giving memory back, with all the
// processors that it can get.
func (e *Engine) ReleasesMemory() bool { return e.governor.Releasing() }

// memoryAccount is where the process's memory is, in bytes.
type memoryAccount struct {
	used, peak, resident int64
	data                 keyspace.Memory
	backlog, lagging     int64 // the stream: up to repl-backlog-size, and the rest
	clients              int64
	heap                 heap.Figures
}

func (e *Engine) account() memoryAccount {
	a := memoryAccount{used: e.usedMemory(), resident: heap.Resident(), data: e.keys.Memory(), heap: heap.Read()}
	e.stats.peakMemory = max(e.stats.peakMemory, a.used)
	a.peak, a.backlog = e.stats.peakMemory, min(e.streamBytes(), e.cfg.BacklogSize)
	a.lagging = e.streamBytes() - a.backlog
	for c := range e.clients {
		a.clients += int64(cap(c.in) + cap(c.out.Buf) + cap(c.pushes.Buf) + c.multi.size)
	}
	return a
}

func ratio(a, b int64) float64 { return float64(a) / float64(max(b, 1)) }

func (e *Engine) infoMemory(t *infoText) {
	a := e.account()
	decimal := func(field string, f float64, unit string) { t.text(field, fmt.Sprintf("%.2f%s", f, unit)) }
	t.size("used_memory", a.used)
	t.size("used_memory_rss", a.resident)
	t.size("used_memory_peak", a.peak)
	decimal("used_memory_peak_perc", 100*ratio(a.used, a.peak), "%")
	t.number("used_memory_overhead", a.used-a.data.Used)
	t.number("used_memory_dataset", a.data.Used)
	decimal("used_memory_dataset_perc", 100*ratio(a.data.Used, a.used), "%")
	t.number("allocator_allocated", a.heap.Allocated)
	t.number("allocator_active", a.heap.Active)
	t.number("allocator_resident", a.heap.Held)
	e.infoScripts(t)
	t.size("maxmemory", e.cfg.MaxMemory)
	t.text("maxmemory_policy", e.cfg.EvictionPolicy)
	decimal("allocator_frag_ratio", ratio(a.heap.Active, a.heap.Allocated), "")
	t.number("allocator_frag_bytes", a.heap.Active-a.heap.Allocated)
	decimal("allocator_rss_ratio", ratio(a.heap.Held, a.heap.Active), "")
	t.number("allocator_rss_bytes", a.heap.Held-a.heap.Active)
	decimal("mem_fragmentation_ratio", ratio(a.resident, a.used), "")
	t.number("mem_fragmentation_bytes", a.resident-a.used)
	t.number("mem_not_counted_for_evict", a.lagging)
	t.number("mem_replication_backlog", a.backlog)
	t.number("mem_total_replication_buffers", a.backlog+a.lagging)
	t.number("mem_clients_slaves", a.lagging)
	t.number("mem_clients_normal", a.clients)
	t.text("mem_allocator", runtime.Version())
	// Values are freed by the collector, never from a queue.
	t.number("lazyfree_pending_objects", 0)
}

func (e *Engine) infoEviction(t *infoText) {
	var over time.Duration
	if since := e.eviction.overSince; !since.IsZero() {
		over = e.now.Sub(since)
	}
	t.number("evicted_keys", e.stats.evicted)
	t.number("total_eviction_exceeded_time", (e.stats.overLimit + over).Milliseconds())
	t.number("current_eviction_exceeded_time", over.Milliseconds())
}

func memoryStats(c *Client, _ [][]byte) {
	a, keys, w := c.e.account(), int64(c.e.keys.Len()), c.out
	sizes := []struct {
		name  string
		bytes int64
	}{
		{"peak.allocated", a.peak}, {"total.allocated", a.used}, {"replication.backlog", a.backlog},
		{"clients.slaves", a.lagging}, {"clients.normal", a.clients}, {"overhead.total", a.used - a.data.Used},
		{"keys.count", keys}, {"keys.bytes-per-key", min(keys, 1) * a.data.Used / max(keys, 1)}, {"dataset.bytes", a.data.Used},
		{"allocator.allocated", a.heap.Allocated}, {"allocator.active", a.heap.Active}, {"allocator.resident", a.heap.Held},
		{"allocator-fragmentation.bytes", a.heap.Active - a.heap.Allocated}, {"allocator-rss.bytes", a.heap.Held - a.heap.Active},
		{"fragmentation.bytes", a.resident - a.used},
	}
	ratios := []struct {
		name  string
		value float64
	}{
		{"dataset.percentage", 100 * ratio(a.data.Used, a.used)}, {"peak.percentage", 100 * ratio(a.used, a.peak)},
		{"allocator-fragmentation.ratio", ratio(a.heap.Active, a.heap.Allocated)},
		{"allocator-rss.ratio", ratio(a.heap.Held, a.heap.Active)}, {"fragmentation", ratio(a.resident, a.used)},
	}
	w.Map(len(sizes) + len(ratios))
	for _, size := range sizes {
		w.BulkString(size.name)
		w.Int(size.bytes)
	}
	for _, r := range ratios {
		w.BulkString(r.name)
		w.Double(r.value)
	}
}

func memoryDoctor(c *Client, _ [][]byte) {
	a, limit := c.e.account(), c.e.cfg.MaxMemory
	// A part is worth a word once it is this large, and a quarter of the data.
	const notable = 16 << 20
	large := func(bytes int64) bool { return bytes > max(notable, a.used/4) }
	var report []byte
	finding := func(holds bool, text string, bytes int64) {
		if holds {
			report = append(report, "* "+strconv.FormatInt(bytes, 10)+" bytes "+text+"\n"...)
		}
	}
	gaps, free := a.heap.Active-a.heap.Allocated, a.heap.Held-a.heap.Active
	finding(c.e.full, "are over maxmemory, and maxmemory-policy allows no key to be evicted: writes are refused.", a.used-limit)
	finding(limit > 0 && a.backlog > limit/2, "of maxmemory go to the replication backlog. Lower repl-backlog-size.", a.backlog)
	finding(large(a.clients), "are in the buffers of clients. CLIENT LIST shows whose.", a.clients)
	finding(large(a.lagging), "are kept for replicas that lag. INFO replication shows which.", a.lagging)
	finding(large(gaps), "are gaps between large values and collections. New ones of like size will fill them.", gaps)
	finding(large(free), "are free, and not yet given back to the system. MEMORY PURGE does that now.", free)
	if report == nil {
		report = []byte("No trouble with memory was found.\n")
	}
	c.out.Verbatim(report)
}

func memoryAllocator(c *Client, _ [][]byte) {
	var t infoText
	a := c.e.account()
	t.text("runtime", runtime.Version())
	t.number("collections", a.heap.Collections)
	t.number("heap_live", a.heap.Live)
	t.number("heap_scannable", a.heap.Scannable)
	t.number("heap_allocated", a.heap.Allocated)
	t.number("heap_active", a.heap.Active)
	t.number("runtime_held", a.heap.Held)
	t.number("keyspace_used", a.data.Used)
	t.number("keyspace_held", a.data.Held)
	c.out.Verbatim(t.b)
}

func memoryPurge(c *Client, _ [][]byte) {
	c.e.governor.Release(c.e.background.Go)
	c.out.OK()
}
