package operator

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/terminal"
)

const (
	// maxDetailed is how many groups get a table each, unless they were named.
	maxDetailed = 10
	shortID     = 8
	indent      = "  "
)

type (
	cell = terminal.Cell
	row  = []cell
)

func plain(text string) cell { return cell{Text: text} }

func heading(titles ...string) (r row) {
	for _, title := range titles {
		r = append(r, cell{Style: terminal.Faint, Text: title})
	}
	return r
}

// flagged stands out unless all is well.
func flagged(well bool, style terminal.Style, text string) cell {
	if well {
		return plain(text)
	}
	return cell{Style: style, Text: text}
}

// tables shows a few groups in full. Of many, it shows those that need attention,
// and then a line for each.
func (t *Tool) tables(a answer, named bool) string {
	parts, detailed := []string{t.sentinelTable(a)}, a.Groups
	many := len(a.Groups) > maxDetailed && !named
	if many {
		detailed = slices.DeleteFunc(slices.Clone(a.Groups), func(g status.Group) bool { return !troubled(g) })
		slices.SortStableFunc(detailed, func(a, b status.Group) int { return len(b.Readiness.Obstacles) - len(a.Readiness.Obstacles) })
		detailed = detailed[:min(len(detailed), maxDetailed)]
	}
	for _, g := range detailed {
		parts = append(parts, t.groupTable(g))
	}
	if many {
		parts = append(parts, t.overview(a.Groups))
	}
	if len(a.Groups) != 1 {
		parts = append(parts, t.tally(a.Groups))
	}
	if a.SlotMap != nil {
		// It goes above the groups, where a terminal that is too short still shows it.
		parts = slices.Insert(parts, 1, t.clusterTable(a.Cluster, true))
	}
	return strings.Join(parts, "\n")
}

func (t *Tool) tally(groups []status.Group) string {
	ready := 0
	for _, g := range groups {
		if g.Readiness.Ready {
			ready++
		}
	}
	switch {
	case len(groups) == 0:
		return t.line(terminal.Red, "No group is watched. Add one with: picket group add NAME HOST:PORT")
	case ready < len(groups):
		return t.line(terminal.Red, "%d of %d groups could not fail over now.", len(groups)-ready, len(groups))
	}
	return t.line(terminal.Green, "All %d groups could fail over now.", ready)
}

func (t *Tool) sentinelTable(a answer) string {
	rows, up := []row{heading("SENTINEL", "ROLE", "STATE", "ID")}, 0
	for _, s := range a.Sentinels {
		role, state := "follower", "down"
		switch {
		case a.ID == "":
			role = "forming"
		case s.ID == a.Leader:
			role = "leader"
		case !s.Voter:
			role = "joining"
		case a.Leader == "":
			role = "-"
		}
		if s.Up {
			state, up = "up", up+1
		}
		addr := cmp.Or(s.Addr, a.addr).String()
		rows = append(rows, row{plain(addr), plain(role), flagged(s.Up, terminal.Red, state), plain(string(s.ID[:min(len(s.ID), shortID)])), plain(s.Problem)})
	}
	summary := fmt.Sprintf("%d of %d up", up, len(a.Sentinels))
	var caveat string
	if a.Leader == "" {
		summary += ", no leader"
		caveat = t.line(terminal.Yellow, indent+"If the others have a majority without this one, what follows may be out of date.")
	}
	return t.title("Sentinels", fmt.Sprintf("%s, as %s sees it (picket %s)", summary, a.addr, a.Version)) + t.paint.Table(indent, rows) + caveat
}

func (t *Tool) title(name, facts string) string {
	return t.paint.Paint(terminal.Bold, terminal.Escape(name)) + t.line(terminal.Plain, ": %s", facts)
}

func (t *Tool) groupTable(g status.Group) string {
	facts := fmt.Sprintf("%s, epoch %d, quorum %d", g.Protection, g.Epoch, g.Quorum)
	if g.Watchers >= g.Quorum {
		facts += fmt.Sprintf(" of %d", g.Watchers)
	}
	if g.Enrolling {
		facts += ", becoming sync"
	}
	if g.Phase != group.Steady {
		facts += ", " + string(g.Phase)
	}
	rows := []row{heading("NODE", "ROLE", "STATE", "IN SYNC", "LAG", "PRIORITY")}
	hasSet := slices.ContainsFunc(g.Nodes, func(n status.Node) bool { return n.InSync })
	for _, n := range g.Nodes {
		member, lag := plain("-"), "-"
		if n.InSync {
			member = plain("yes")
		} else if hasSet {
			member = cell{Style: terminal.Yellow, Text: "no"}
		}
		if n.Lag != nil {
			lag = size(*n.Lag)
		}
		rows = append(rows, row{
			plain(n.Addr.String()), plain(string(n.Role)), flagged(n.State == status.Up, terminal.Red, string(n.State)),
			member, plain(lag), plain(strconv.Itoa(n.Priority)), plain(n.Problem),
		})
	}
	return t.title(g.Name, facts) + t.paint.Table(indent, rows) + t.verdict(g)
}

func (t *Tool) verdict(g status.Group) (text string) {
	r := g.Readiness
	// An obstacle says the same, and more.
	if g.Wait != "" && (r.Ready || slices.ContainsFunc(r.Obstacles, func(o status.Obstacle) bool { return o.Kind == status.Changing })) {
		text = t.line(terminal.Yellow, indent+"Now: %s", g.Wait)
	}
	switch {
	case r.Ready && g.Protection == status.Sync:
		text += t.line(terminal.Green, indent+"A failover would work now, to %s, and lose no acknowledged write.", r.Successor)
	case r.Ready:
		text += t.line(terminal.Green, indent+"A failover would work now, to %s, but could lose the latest writes.", r.Successor)
	default:
		text += t.line(terminal.Red, indent+"A failover would not work now.")
	}
	for _, o := range r.Obstacles {
		text += t.line(terminal.Plain, indent+"Why:   %s", o.Problem) + t.line(terminal.Plain, indent+"To do: %s", o.Remedy)
	}
	for _, o := range r.Risks {
		text += t.line(terminal.Yellow, indent+"Risk:  %s", o.Problem) + t.line(terminal.Plain, indent+"To do: %s", o.Remedy)
	}
	return text
}

func (t *Tool) overview(groups []status.Group) string {
	rows := []row{heading("GROUP", "MASTER", "MODE", "EPOCH", "NODES UP", "FAILOVER")}
	for _, g := range groups {
		up := 0
		for _, n := range g.Nodes {
			if n.State == status.Up {
				up++
			}
		}
		verdict := "to " + g.Readiness.Successor.String()
		if obstacles := g.Readiness.Obstacles; len(obstacles) > 0 {
			verdict = "no: " + obstacles[0].Kind
		}
		rows = append(rows, row{
			plain(g.Name), plain(g.Master.String()), flagged(g.Protection != status.Unprotected, terminal.Red, string(g.Protection)),
			plain(strconv.FormatUint(g.Epoch, 10)), flagged(up == len(g.Nodes), terminal.Yellow, fmt.Sprintf("%d of %d", up, len(g.Nodes))),
			flagged(g.Readiness.Ready, terminal.Red, verdict),
		})
	}
	return t.paint.Table("", rows)
}

func size(bytes int64) string {
	const step = 1000
	if bytes < step {
		return fmt.Sprintf("%d B", bytes)
	}
	value, units := float64(bytes)/step, "kMGTPE"
	for value >= step {
		value, units = value/step, units[1:]
	}
	return fmt.Sprintf("%.1f %cB", value, units[0])
}
