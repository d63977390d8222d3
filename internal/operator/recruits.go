package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
)

// attachTime is how long an empty replica may take to link to an empty master.
const attachTime = 10 * time.Second

// Faults is an error with several causes, each of which gets a line.
type Faults struct {
	Summary string
	Causes  []string
}

func (f *Faults) Error() string { return f.Summary + ": " + strings.Join(f.Causes, "; ") }

// recruit is a node that was named for the cluster, with its INFO or why there is none.
type recruit struct {
	addr group.Addr
	*group.Info
	err error
}

func (t *Tool) tellNode(ctx context.Context, addr group.Addr, words ...string) (string, error) {
	cmd, err := t.nodes.do(ctx, addr, t.opt.Timeout, words...)
	if err != nil {
		return "", err
	}
	return cmd.Text()
}

func (t *Tool) inspect(ctx context.Context, addrs []group.Addr) []recruit {
	return atOnce(addrs, func(addr group.Addr) recruit {
		text, err := t.tellNode(ctx, addr, "INFO")
		if err != nil {
			return recruit{addr: addr, err: err}
		}
		info, err := group.ParseInfo(text)
		switch {
		case err != nil:
		case info.Picket == nil:
			err = errors.New("it is not a picket server")
		case info.Picket.Shard == nil:
			err = errors.New("it is not in cluster mode: start it with cluster-enabled yes")
		}
		return recruit{addr, info, err}
	})
}

// inspectReleased gives the nodes of a shard that has just left the time to learn of it.
func (c *change) inspectReleased(ctx context.Context, addrs []group.Addr) []recruit {
	leaving := func(r recruit) bool {
		name := r.groupOf(c.seen.Cluster)
		return name != "" && c.seen.Group(name) == nil
	}
	for deadline := time.Now().Add(commitTime); ; {
		if all := c.inspect(ctx, addrs); !slices.ContainsFunc(all, leaving) || time.Now().After(deadline) || !pause(ctx, outcomePeriod) {
			return all
		}
	}
}

// groupOf returns the group of these sentinels that r is a node of, or has begun to
// replicate from. It returns "" if there is none.
func (r recruit) groupOf(doc status.Cluster) string {
	if r.err != nil {
		return ""
	}
	if r.Picket.Cluster != "" {
		if r.Picket.Cluster == doc.ID {
			return r.Picket.Group
		}
		return ""
	}
	for _, g := range doc.Groups {
		if slices.ContainsFunc(g.Nodes, func(n status.Node) bool { return n.Addr == r.addr || r.IsReplica && n.Addr == r.Master }) {
			return g.Name
		}
	}
	return ""
}

// shardsOf returns the shards of all, if each is in one: the work of an earlier run.
func shardsOf(all []recruit, doc status.Cluster) (names []string) {
	for _, r := range all {
		name := r.groupOf(doc)
		if doc.SlotMap.Shard(name) == nil {
			return nil
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// vet says what is wrong with each node that cannot join the cluster.
func vet(all []recruit, doc status.Cluster) error {
	var causes []string
	for i, r := range all {
		if why := r.unfit(all[:i], all, doc); why != "" {
			causes = append(causes, fmt.Sprintf("%s: %s", r.addr, why))
		}
	}
	if causes != nil {
		return &Faults{"nothing was changed, as not every node can be used", causes}
	}
	return nil
}

func (r recruit) unfit(earlier, all []recruit, doc status.Cluster) string {
	if r.err != nil {
		return r.err.Error()
	}
	for _, other := range earlier {
		switch {
		case other.addr == r.addr:
			return "it is named twice"
		case other.err == nil && other.Run == r.Run:
			return fmt.Sprintf("it is the same process as %s", other.addr)
		}
	}
	followers := 0
	for _, other := range all {
		if other.err == nil && other.IsReplica && other.Master == r.addr {
			followers++
		}
	}
	switch name, remembered := r.groupOf(doc), r.Picket.Shard.Map; {
	case name != "":
		return "it belongs to the group " + name
	case r.Picket.Cluster != "":
		return fmt.Sprintf("it belongs to the group %s of other sentinels; if those are gone for good, see picket cluster adopt --help", r.Picket.Group)
	case remembered != "" && (doc.SlotMap == nil || remembered != doc.SlotMap.ID):
		return "it remembers another cluster: start it with an empty dir"
	case r.Loading:
		return "it is loading data"
	case r.Keys > 0:
		return "it is not empty: it has " + counted(r.Keys, "key")
	case r.IsReplica && !slices.ContainsFunc(all, func(other recruit) bool { return other.addr == r.Master }):
		return fmt.Sprintf("it is a replica of %s, which is not among the nodes; REPLICAOF NO ONE ends that", r.Master)
	case len(r.Replicas) > followers:
		return "it has a replica that is not among the nodes"
	}
	return ""
}

func (t *Tool) replicate(ctx context.Context, replica, master group.Addr) error {
	words := []string{"SLAVEOF", "NO", "ONE"} // the minimal ACL user has no REPLICAOF
	if !master.IsZero() {
		words = []string{"SLAVEOF", master.Host, strconv.Itoa(master.Port)}
	}
	if _, err := t.tellNode(ctx, replica, words...); err != nil {
		return fmt.Errorf("%s: %w", replica, err)
	}
	return nil
}

// assemble makes the replicas of each crew follow its master, and waits until they do.
func (t *Tool) assemble(ctx context.Context, crews []crew) error {
	for _, c := range crews {
		if err := t.replicate(ctx, c[0], group.Addr{}); err != nil {
			return err
		}
	}
	for _, c := range crews {
		for _, replica := range c[1:] {
			if err := t.replicate(ctx, replica, c[0]); err != nil {
				return err
			}
		}
	}
	for deadline := time.Now().Add(attachTime); ; {
		causes := slices.Concat(atOnce(crews, func(c crew) []string { return unattached(t.inspect(ctx, c)) })...)
		switch {
		case len(causes) == 0:
			return nil
		case time.Now().After(deadline):
			// A replica that went on trying could join a shard later, unasked.
			atOnce(slices.Concat(crews...), func(addr group.Addr) error { return t.replicate(ctx, addr, group.Addr{}) })
			return &Faults{"no shard was made, as not every replica links to its master", causes}
		case !pause(ctx, outcomePeriod):
			return ctx.Err()
		}
	}
}

func unattached(c []recruit) (causes []string) {
	for i, r := range c {
		switch master := c[0]; {
		case r.err != nil:
			causes = append(causes, fmt.Sprintf("%s: %v", r.addr, r.err))
		case master.err != nil || master.Picket.Stance == group.StanceGuarded:
			// A guarded master feeds nobody until the sentinels have given it its role.
		case i > 0 && !r.LinkUp:
			causes = append(causes, r.unlinked())
		}
	}
	return causes
}

func (r recruit) unlinked() string {
	return fmt.Sprintf("%s has no link to %s: see its log, and check its masterauth and tls-replication", r.addr, r.Master)
}

// unsettled says what r lacks to be a full member of its shard, or "" if nothing.
func (r recruit) unsettled(m *status.SlotMap) string {
	switch {
	case r.err != nil:
		return fmt.Sprintf("%s: %v", r.addr, r.err)
	case r.Syncing || r.Loading:
		return fmt.Sprintf("%s is copying its master's data", r.addr)
	case r.IsReplica && !r.LinkUp:
		return r.unlinked()
	case r.Picket.Shard.Map != m.ID:
		return fmt.Sprintf("%s has not heard from the sentinels", r.addr)
	case !r.Picket.Shard.Serving && !r.Picket.Set.Has(r.Run):
		return fmt.Sprintf("%s is not in sync yet", r.addr)
	}
	return ""
}

// copyFunctions gives new shards the function libraries of the first that has slots.
// Moves carry only keys.
func (t *Tool) copyFunctions(ctx context.Context, doc status.Cluster, names []string) error {
	var source, libraries string
	for _, s := range doc.SlotMap.Shards {
		if g := doc.Group(s.Name); g != nil && s.Serving && s.SlotCount > 0 {
			var err error
			if libraries, err = t.tellNode(ctx, g.Master, "FUNCTION", "DUMP"); err != nil {
				return fmt.Errorf("reading the functions of %s from %s: %w", s.Name, g.Master, err)
			}
			source = s.Name
			break
		}
	}
	if source == "" {
		return errors.New("no shard that has slots is serving, so its functions cannot be copied")
	}
	for _, name := range names {
		if s, g := doc.SlotMap.Shard(name), doc.Group(name); s != nil && g != nil && s.SlotCount == 0 {
			if _, err := t.tellNode(ctx, g.Master, "FUNCTION", "RESTORE", libraries, "REPLACE"); err != nil {
				return fmt.Errorf("copying the functions of %s to %s: %w", source, g.Master, err)
			}
		}
	}
	return nil
}
