package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/session"
)

func observingCommands() []spec {
	const open = command.Admin | command.Anytime
	return []spec{
		{Name: "monitor", Arity: 1, Flags: admin, Handler: monitor, Summary: "Be sent every command that the server runs."},
		{Name: "slowlog", Arity: -2, Summary: "Inspect the slow commands.", Subcommands: []spec{
			{Name: "get", Arity: -2, Flags: open, Handler: slowLogGet, Syntax: "[<count>]", Summary: "Return the latest entries: 10, or count, or for -1 all."},
			{Name: "len", Arity: 2, Flags: open, Handler: slowLogLen, Summary: "Count the entries."},
			{Name: "reset", Arity: 2, Flags: open, Handler: slowLogReset, Summary: "Drop the entries."},
		}},
		{Name: "latency", Arity: -2, Summary: "Inspect the server's delays.", Subcommands: []spec{
			{Name: "doctor", Arity: 2, Flags: admin, Handler: latencyDoctor, Summary: "Describe the spikes in words."},
			{Name: "graph", Arity: 3, Flags: admin, Handler: latencyGraph, Syntax: "<event>", Summary: "Draw the spikes of an event."},
			{Name: "histogram", Arity: -2, Flags: admin, Handler: latencyHistogram, Syntax: "[<command> ...]", Summary: "Return how long commands have taken."},
			{Name: "history", Arity: 3, Flags: admin, Handler: latencyHistory, Syntax: "<event>", Summary: "Return the spikes of an event."},
			{Name: "latest", Arity: 2, Flags: admin, Handler: latencyLatest, Summary: "Return the latest spike of each event."},
			{Name: "reset", Arity: -2, Flags: admin, Handler: latencyReset, Syntax: "[<event> ...]", Summary: "Drop the spikes."},
		}},
	}
}

// runsScript marks the commands that make calls of their own.
func runsScript(s *spec) bool { return s.ACL&command.CatScripting != 0 && s.Keys.Find != nil }

// observe follows a call while some client monitors or tracks keys.
func (e *Engine) observe(c *Client, r *request) {
	if runsScript(r.spec) {
		return
	}
	e.tellMonitors(c, r)
	if e.tracker.active() && e.running != nil {
		if e.tracker.tellFlush(); r.spec.Flags&command.ReadOnly != 0 {
			e.tracker.remember(e.running, r)
		}
	}
}

func monitor(c *Client, _ [][]byte) {
	switch {
	case c.multi.open:
		c.out.Error("ERR MONITOR isn't allowed for DENY BLOCKING client")
	case c.isMaster || c.replica != nil:
		c.out.Error("ERR MONITOR isn't allowed on a replication link")
	case c.monitors:
	default:
		c.monitors, c.e.monitors = true, append(c.e.monitors, c)
		c.out.OK()
	}
}

func (e *Engine) stopMonitor(c *Client) {
	if c.monitors {
		c.monitors, e.monitors = false, slices.DeleteFunc(e.monitors, func(m *Client) bool { return m == c })
	}
}

// tellMonitors shows a command once, though it may block and run again.
func (e *Engine) tellMonitors(c *Client, r *request) {
	if len(e.monitors) == 0 || r.spec.Flags&command.Admin != 0 || (c.waiter != nil && r == &c.waiter.request) {
		return
	}
	from, now := c.session.Addr, time.Now()
	if c != e.running {
		from = "lua"
	}
	line := fmt.Appendf(nil, "+%d.%06d [%d %s]", now.Unix(), now.Nanosecond()/int(time.Microsecond), c.db, from)
	for _, arg := range session.Redact(r.spec.FullName, r.args) {
		line = resp.AppendQuoted(append(line, ' '), arg)
	}
	for _, m := range e.monitors {
		if w := m.push(); w != nil {
			w.Buf = append(append(w.Buf, line...), "\r\n"...)
		}
	}
}

func slowLogGet(c *Client, args [][]byte) {
	log, w := &c.e.slowLog, c.out
	count, ok := int64(10), true
	if len(args) > 2 {
		count, ok = resp.ParseInt(args[2])
	}
	switch {
	case len(args) > 3:
		w.Error(command.WrongArity("slowlog|get"))
		return
	case !ok || count < -1:
		w.Error("ERR count should be greater than or equal to -1")
		return
	case count == -1 || count > int64(log.Len()):
		count = int64(log.Len())
	}
	c.e.writes.revealed = true
	w.Array(int(count))
	for _, entry := range log.Latest(int(count)) {
		w.Array(6)
		w.Int(entry.ID)
		w.Int(entry.At.Unix())
		w.Int(entry.Took.Microseconds())
		w.Strings(entry.Args...)
		w.BulkString(entry.Addr)
		w.BulkString(entry.Name)
	}
}

func slowLogLen(c *Client, _ [][]byte) { c.out.Int(int64(c.e.slowLog.Len())) }

func slowLogReset(c *Client, _ [][]byte) {
	c.e.slowLog.Keep(0)
	c.out.OK()
}

func latencyDoctor(c *Client, _ [][]byte) {
	var text []byte
	for _, event := range c.e.spikes.Events() {
		h := c.e.spikes[event]
		text = fmt.Appendf(text, "%s: %d spikes, %s.\n", event, len(h.Spikes), h.Summary())
	}
	switch {
	case len(text) > 0:
		text = append(text, "SLOWLOG GET names the slow commands.\n"...)
	case c.e.cfg.SpikeOver == 0:
		text = []byte("Spikes are not recorded. CONFIG SET latency-monitor-threshold <milliseconds> turns that on.\n")
	default:
		text = fmt.Appendf(nil, "Nothing has taken %v or longer.\n", c.e.cfg.SpikeOver)
	}
	c.out.Verbatim(text)
}

func latencyGraph(c *Client, args [][]byte) {
	if h := c.e.spikes[string(args[2])]; h != nil {
		c.out.Verbatim(fmt.Appendf(nil, "%s - %s\n%s", args[2], h.Summary(), h.Graph(c.e.now)))
	} else {
		c.out.Errorf("ERR No samples available for event '%s'", command.Quoted(args[2]))
	}
}

func latencyHistory(c *Client, args [][]byte) {
	h := c.e.spikes[string(args[2])]
	if h == nil {
		c.out.Array(0)
		return
	}
	c.out.Array(len(h.Spikes))
	for _, spike := range h.Spikes {
		c.out.Array(2)
		c.out.Int(spike.At)
		c.out.Int(spike.Millis)
	}
}

func latencyLatest(c *Client, _ [][]byte) {
	c.out.Array(len(c.e.spikes))
	for _, event := range c.e.spikes.Events() {
		h := c.e.spikes[event]
		latest := h.Spikes[len(h.Spikes)-1]
		c.out.Array(4)
		c.out.BulkString(event)
		c.out.Int(latest.At)
		c.out.Int(latest.Millis)
		c.out.Int(h.Worst)
	}
}

func latencyReset(c *Client, args [][]byte) {
	spikes := c.e.spikes
	before := len(spikes)
	if len(args) == 2 {
		clear(spikes)
	}
	for _, event := range args[2:] {
		delete(spikes, string(event))
	}
	c.out.Int(int64(before - len(spikes)))
}

func latencyHistogram(c *Client, args [][]byte) {
	asked := map[string]bool{}
	for _, name := range args[2:] {
		asked[strings.ToLower(command.Quoted(name))] = true
	}
	shown := slices.DeleteFunc(slices.Clone(c.e.table.All()), func(s *spec) bool {
		container, _, _ := strings.Cut(s.FullName, "|")
		return c.e.commandStats(s).histogram == nil || (len(asked) > 0 && !asked[s.FullName] && !asked[container])
	})
	w := c.out
	w.Map(len(shown))
	for _, s := range shown {
		h := c.e.commandStats(s).histogram
		var pairs []int64
		for bound, count := range h.Doublings() {
			pairs = append(pairs, bound.Microseconds(), count)
		}
		w.BulkString(s.FullName)
		w.Map(2)
		w.BulkString("calls")
		w.Int(h.Count())
		w.BulkString("histogram_usec")
		w.Map(len(pairs) / 2)
		for _, n := range pairs {
			w.Int(n)
		}
	}
}
