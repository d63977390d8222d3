package group

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Stance is what a picket node does under its latest order.
type Stance string

// The stances.
const (
	// StanceFree is a node that is not enrolled. It obeys REPLICAOF.
	StanceFree Stance = "free"
	// StanceGuarded is a node that has started and awaits its role.
	StanceGuarded Stance = "guarded"
	// StanceFenced neither takes writes nor replicates.
	StanceFenced Stance = "fenced"
	// StanceReplica follows the recorded master.
	StanceReplica Stance = "replica"
	// StanceMaster takes writes.
	StanceMaster Stance = "master"
	// StanceDraining is a master that runs no commands but feeds its replicas.
	StanceDraining Stance = "draining"
)

// OrphanAfter is how long a node must hear nothing from its sentinels before it
// lets another cluster of them release it.
const OrphanAfter = time.Minute

// Status is what a picket node adds to INFO, in the section "Picket".
type Status struct {
	ID     NodeID
	Stance Stance
	// Cluster and Group name the node's owner. They are empty while it has none.
	Cluster ClusterID
	Group   string
	// Version and Epoch are those of the latest order that this incarnation
	// has applied.
	Version uint64
	Epoch   uint64
	// Leaving is set while the node shuts down.
	Leaving bool
	// DiskFailing is set while the node, as a master, would refuse writes
	// because it cannot store them.
	DiskFailing bool
	// DataEpoch is that of the master whose stream the node last took, or 0.
	DataEpoch uint64
	// Holds lists earlier incarnations of which the node has restored every
	// write that they ever acknowledged.
	Holds []RunID
	// Silence is how long an enrolled node has gone without an order, in whole
	// seconds. A leader repeats its order to keep this below [OrphanAfter].
	Silence time.Duration
	// Set is the recorded in-sync set, as far as the node knows.
	Set Set
	// Want is the set that a master asks for in place of Set. Its version is
	// the one to be replaced.
	Want *Set
	// Seekers are nodes of the group that have restarted, and say that no sentinel
	// has reached them.
	Seekers []Node
	// Shard is nil outside cluster mode.
	Shard *ShardStatus
}

// AppendInfo appends the lines of the section, without its header.
func (s *Status) AppendInfo(b []byte) []byte {
	b = fmt.Appendf(b, "picket_node_id:%s\r\npicket_stance:%s\r\n", s.ID, s.Stance)
	b = fmt.Appendf(b, "picket_cluster:%s\r\npicket_group:%s\r\n", url.PathEscape(string(s.Cluster)), url.PathEscape(s.Group))
	b = fmt.Appendf(b, "picket_record:%d\r\npicket_epoch:%d\r\npicket_leaving:%d\r\n", s.Version, s.Epoch, bit(s.Leaving))
	b = fmt.Appendf(b, "picket_disk_failing:%d\r\npicket_data_epoch:%d\r\npicket_holds:", bit(s.DiskFailing), s.DataEpoch)
	for i, run := range s.Holds {
		if i > 0 {
			b = append(b, ' ')
		}
		b = append(b, run...)
	}
	b = append(b, "\r\n"...)
	b = fmt.Appendf(b, "picket_last_order_seconds_ago:%d\r\n", s.Silence/time.Second)
	b = appendSet(b, "picket_in_sync", s.Set)
	if s.Want != nil {
		b = appendSet(b, "picket_want", *s.Want)
	}
	if len(s.Seekers) > 0 {
		b = appendNodes(fmt.Appendf(b, "picket_seekers:%d", len(s.Seekers)), s.Seekers)
	}
	if s.Shard != nil {
		shard, _ := json.Marshal(s.Shard) // strings and numbers cannot fail
		b = fmt.Appendf(b, "picket_shard:%s\r\n", shard)
	}
	return b
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func appendSet(b []byte, field string, set Set) []byte {
	return appendNodes(fmt.Appendf(b, "%s:%d", field, set.Version), set.Replicas)
}

// appendNodes ends a line with " addr,run,id" for each node.
func appendNodes(b []byte, nodes []Node) []byte {
	for _, n := range nodes {
		b = fmt.Appendf(b, " %s,%s,%s", n.Addr, url.PathEscape(string(n.Run)), url.PathEscape(string(n.ID)))
	}
	return append(b, "\r\n"...)
}

func (s *Status) setField(field, value string) (err error) {
	switch field {
	case "picket_node_id":
		s.ID = NodeID(value)
	case "picket_stance":
		s.Stance = Stance(value)
	case "picket_cluster":
		s.Cluster, err = unescape[ClusterID](value)
	case "picket_group":
		s.Group, err = unescape[string](value)
	case "picket_record":
		s.Version, err = strconv.ParseUint(value, 10, 64)
	case "picket_epoch":
		s.Epoch, err = strconv.ParseUint(value, 10, 64)
	case "picket_leaving":
		s.Leaving = value == "1"
	case "picket_disk_failing":
		s.DiskFailing = value == "1"
	case "picket_data_epoch":
		s.DataEpoch, err = strconv.ParseUint(value, 10, 64)
	case "picket_holds":
		for run := range strings.FieldsSeq(value) {
			s.Holds = append(s.Holds, RunID(run))
		}
	case "picket_last_order_seconds_ago":
		s.Silence, err = parseSeconds(value)
	case "picket_in_sync":
		err = s.Set.parse(value)
	case "picket_want":
		s.Want = new(Set)
		err = s.Want.parse(value)
	case "picket_seekers":
		var list Set // with their number for a version
		err = list.parse(value)
		s.Seekers = list.Replicas
	case "picket_shard":
		err = json.Unmarshal([]byte(value), &s.Shard)
	}
	return err
}

func (s *Set) parse(value string) (err error) {
	version, members, _ := strings.Cut(value, " ")
	if s.Version, err = strconv.ParseUint(version, 10, 64); err != nil {
		return err
	}
	for member := range strings.FieldsSeq(members) {
		parts := strings.Split(member, ",")
		if len(parts) != 3 {
			return fmt.Errorf("invalid member %q", member)
		}
		var n Node
		if n.Addr, err = ParseAddr(parts[0]); err != nil {
			return err
		}
		if n.Run, err = unescape[RunID](parts[1]); err != nil {
			return err
		}
		if n.ID, err = unescape[NodeID](parts[2]); err != nil {
			return err
		}
		s.Replicas = append(s.Replicas, n)
	}
	return nil
}

func unescape[T ~string](value string) (T, error) {
	s, err := url.PathUnescape(value)
	return T(s), err
}
