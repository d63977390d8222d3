package operator

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/terminal"
)

// shownRanges is how many ranges of slots fit a table.
const shownRanges = 4

// number writes n, which is not negative, with commas between the thousands.
func number[N int | int64](n N) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func listed[T fmt.Stringer](items []T) string {
	if len(items) == 0 {
		return "-"
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return strings.Join(texts, ", ")
}

func rangesOf(slots slot.Set) string {
	ranges := slots.Ranges()
	if more := len(ranges) - shownRanges; more > 0 {
		return fmt.Sprintf("%s and %d more", listed(ranges[:shownRanges]), more)
	}
	return listed(ranges)
}

// routesOf joins the moves that are still to be made between each two shards.
func routesOf(moves []shard.Move) (routes []shard.Move) {
	for _, m := range moves {
		switch i := slices.IndexFunc(routes, func(r shard.Move) bool { return r.From == m.From && r.To == m.To }); {
		case m.Phase == shard.Switched || m.Cancelled:
		case i < 0:
			routes = append(routes, m)
		default:
			routes[i].Slots = routes[i].Slots.Union(m.Slots)
		}
	}
	return routes
}

func (t *Tool) showMoves(moves []shard.Move) {
	rows, total := []row{heading("FROM", "TO", "SLOTS", "RANGES")}, 0
	for _, r := range routesOf(moves) {
		total += r.Slots.Len()
		rows = append(rows, row{plain(r.From), plain(r.To), plain(number(r.Slots.Len())), plain(rangesOf(r.Slots))})
	}
	if total > 0 {
		fmt.Fprint(t.opt.Out, t.title("To move", counted(total, "slot"))+t.paint.Table(indent, rows))
	}
}

// crewTable shows shards that the sentinels do not watch yet.
func (t *Tool) crewTable(names []string, crews []crew, m *shard.Map) string {
	rows := []row{heading("SHARD", "MASTER", "REPLICAS", "RANGES")}
	for i, name := range names {
		var slots slot.Set
		if at := m.Index(name); at >= 0 {
			slots = m.Shards[at].Slots
		}
		rows = append(rows, row{plain(name), plain(crews[i][0].String()), plain(listed(crews[i][1:])), plain(rangesOf(slots))})
	}
	return t.paint.Table(indent, rows)
}

func (t *Tool) showCrews(names []string, crews []crew, planned *shard.Map) {
	fmt.Fprint(t.opt.Out, t.title("To make", counted(len(names), "shard"))+t.crewTable(names, crews, planned))
	switch all := slices.Concat(crews...); {
	case len(crews[0]) == 1:
		t.warn("a shard without a replica cannot fail over, and loses what its master loses")
	case all.exposed() && len(crews) > 1:
		t.warn("all these nodes are on %s, so no shard would outlast the loss of that host", all[0].Host)
	default:
		for i, c := range crews {
			t.warnOfHosts(names[i], c)
		}
	}
}

func (t *Tool) warnOfHosts(name string, c crew) {
	if c.crowded() {
		t.warn("%s has a replica on its master's host, %s", name, c[0].Host)
	}
}

func (t *Tool) warn(format string, args ...any) {
	text := terminal.Escape("Warning: " + fmt.Sprintf(format, args...) + ".")
	fmt.Fprintln(t.opt.Err, terminal.PainterFor(t.opt.Err).Paint(terminal.Yellow, text))
}

func (t *Tool) showLayout(l *shard.Layout) {
	var names []string
	var crews []crew
	for i, g := range l.Groups {
		c := crew{g.Master.Addr}
		for _, n := range g.Replicas {
			c = append(c, n.Addr)
		}
		names, crews = append(names, l.Map.Shards[i].Name), append(crews, c)
	}
	facts := fmt.Sprintf("%s. Nodes consent once they have heard no sentinel for %s", counted(len(names), "shard"), group.OrphanAfter)
	fmt.Fprint(t.opt.Out, t.title("To adopt", facts)+t.crewTable(names, crews, &l.Map))
}

// summarize shows the cluster as a run leaves it. It leaves the keys out, for a
// sentinel's counts lag a moment behind a move.
func (c *change) summarize() { fmt.Fprint(c.opt.Out, c.clusterTable(c.seen.Cluster, false)) }

// clusterTable shows the shards and the moves of a document that has a slot map.
func (t *Tool) clusterTable(doc status.Cluster, withKeys bool) string {
	m, rows := doc.SlotMap, []row{heading("SHARD", "MASTER", "STATE", "KEYS", "SLOTS", "RANGES")}
	for _, s := range m.Shards {
		master, state, keys := "-", "serving", "-"
		if g := doc.Group(s.Name); g != nil {
			master = g.Master.String()
		}
		switch {
		case !s.Serving:
			state = "down"
		case s.Leaving:
			state = "leaving"
		}
		if s.Keys != nil {
			keys = number(*s.Keys)
		}
		rows = append(rows, row{
			plain(s.Name), plain(master), flagged(s.Serving, terminal.Red, state), plain(keys),
			plain(number(s.SlotCount)), plain(rangesOf(s.Slots)), plain(s.Problem),
		})
	}
	if !withKeys {
		const keysColumn = 3
		for i := range rows {
			rows[i] = slices.Delete(rows[i], keysColumn, keysColumn+1)
		}
	}
	facts := counted(len(m.Shards), "shard")
	if moving := m.Moving(); moving > 0 {
		facts += fmt.Sprintf(", %s to move", counted(moving, "slot"))
	}
	return t.title("Cluster", facts) + t.paint.Table(indent, rows) + t.moveTable(m.Moves) + t.clusterVerdict(m)
}

// moveTable has a line for each move under way, and for a few of those that are queued.
func (t *Tool) moveTable(moves []status.Move) string {
	if len(moves) == 0 {
		return ""
	}
	rows, queued := []row{heading("FROM", "TO", "SLOTS", "PHASE", "KEYS COPIED")}, 0
	for _, m := range moves {
		if m.Phase == shard.Queued {
			if queued++; queued > maxDetailed {
				continue
			}
		}
		copied, notes := "-", []string{m.Wait}
		if m.Phase == shard.Copying {
			copied = number(min(m.Copied, m.Keys)) + " of " + number(m.Keys)
		}
		if m.Tries > 0 {
			notes = append(notes, fmt.Sprintf("attempt %d failed: %s", m.Tries, m.Problem))
		}
		note := strings.TrimPrefix(strings.Join(notes, "; "), "; ")
		rows = append(rows, row{plain(m.From), plain(m.To), plain(number(m.SlotCount)), plain(string(m.Phase)), plain(copied), cell{Style: terminal.Yellow, Text: note}})
	}
	text := "\n" + t.paint.Table(indent, rows)
	if queued > maxDetailed {
		text += t.line(terminal.Plain, indent+"(%d more are queued)", queued-maxDetailed)
	}
	return text
}

func (t *Tool) clusterVerdict(m *status.SlotMap) (text string) {
	if m.Wait != "" {
		text = t.line(terminal.Yellow, indent+"Now: %s", m.Wait)
	}
	if unserved := m.Unserved(); unserved > 0 {
		text += t.line(terminal.Red, indent+"%s of %s are not served.", number(unserved), counted(slot.Count, "slot"))
	} else {
		text += t.line(terminal.Green, indent+"All %s are served.", counted(slot.Count, "slot"))
	}
	if m.Problem != "" {
		text += t.line(terminal.Red, indent+"The last moves were given up.") + t.line(terminal.Plain, indent+"Why:   %s", m.Problem) +
			t.line(terminal.Plain, indent+"To do: mend that and repeat the command, or leave the slots as they are with: picket cluster cancel")
	}
	return text
}
