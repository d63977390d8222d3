package group

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultPriority is the replica-priority of a node that reports none.
const DefaultPriority = 100

// Info is what a data node's INFO reply says about its replication.
type Info struct {
	Run       RunID
	IsReplica bool
	Loading   bool
	Keys      int64 // in all databases
	// Selective says that INFO takes several sections at once, as from Redis 7.
	Selective bool

	ReplID string
	Offset int64
	// PrevReplID is the history that the node left, "" if none, and PrevEnd the
	// last offset it shares with it.
	PrevReplID string
	PrevEnd    int64
	// HasBacklog is set once the node has taken part in replication.
	// BacklogStart is the first offset that it can still send.
	HasBacklog   bool
	BacklogStart int64
	// Replicas are those attached to this node.
	Replicas []Addr
	// Acked has, for each of them, the offset that it has acknowledged.
	Acked []int64

	// The rest is reported by replicas only.
	Master   Addr
	LinkUp   bool
	Syncing  bool          // a full sync is under way
	LinkDown time.Duration // for how long, in whole seconds; negative if it was never up
	Priority int
	Hidden   bool // replica-announced no

	// Picket is nil for stock Redis and Valkey.
	Picket *Status
}

// InfoSections are the sections that [ParseInfo] reads.
var InfoSections = []string{"server", "persistence", "replication", "picket", "keyspace"}

// InfoFields yields the names and values in a reply to INFO.
func InfoFields(text string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for line := range strings.Lines(text) {
			if name, value, ok := strings.Cut(strings.TrimRight(line, "\r\n"), ":"); ok && !yield(name, value) {
				return
			}
		}
	}
}

// ParseInfo reads a reply to INFO that has at least [InfoSections]. The result
// shares no memory with text, which is many times its size.
func ParseInfo(text string) (*Info, error) {
	info := &Info{Priority: DefaultPriority}
	hasRole := false
	for field, value := range InfoFields(text) {
		hasRole = hasRole || field == "role"
		if err := info.setField(field, value); err != nil {
			return nil, fmt.Errorf("INFO field %q: %w", field, err)
		}
	}
	if info.Run == "" || !hasRole {
		return nil, errors.New("INFO has no run_id or no role: this is not a data node")
	}
	return info, nil
}

func (i *Info) setField(field, value string) (err error) {
	switch field {
	case "run_id":
		i.Run = RunID(strings.Clone(value))
	case "redis_version":
		major, _, _ := strings.Cut(value, ".")
		n, _ := strconv.Atoi(major) // an odd version counts as old
		i.Selective = n >= 7
	case "role":
		i.IsReplica = value != "master"
	case "loading":
		i.Loading = value == "1"
	case "master_replid":
		i.ReplID = strings.Clone(value)
	case "master_replid2":
		if strings.Trim(value, "0") != "" {
			i.PrevReplID = strings.Clone(value)
		}
	case "master_repl_offset":
		i.Offset, err = strconv.ParseInt(value, 10, 64)
	case "second_repl_offset":
		i.PrevEnd, err = strconv.ParseInt(value, 10, 64)
		i.PrevEnd = max(i.PrevEnd-1, 0)
	case "repl_backlog_active":
		i.HasBacklog = value == "1"
	case "repl_backlog_first_byte_offset":
		i.BacklogStart, err = strconv.ParseInt(value, 10, 64)
	case "master_host":
		i.Master.Host = strings.Clone(value)
	case "master_port":
		i.Master.Port, err = strconv.Atoi(value)
	case "master_link_status":
		i.LinkUp = value == "up"
	case "master_sync_in_progress":
		i.Syncing = value == "1"
	case "master_link_down_since_seconds":
		i.LinkDown, err = parseSeconds(value)
	case "slave_priority":
		i.Priority, err = strconv.Atoi(value)
	case "replica_announced":
		i.Hidden = value == "0"
	default:
		err = i.setListedField(field, value)
	}
	return err
}

// setListedField handles the fields that come in families.
func (i *Info) setListedField(field, value string) error {
	switch {
	case strings.HasPrefix(field, "picket_") && field != "picket_version":
		if i.Picket == nil {
			i.Picket = new(Status)
		}
		return i.Picket.setField(field, strings.Clone(value))
	case isNumbered(field, "slave"):
		// A replica that listens nowhere, such as redis-cli --rdb, is no node.
		if addr, err := NewAddr(strings.Clone(property(value, "ip")), property(value, "port")); err == nil {
			acked, _ := strconv.ParseInt(property(value, "offset"), 10, 64) // none yet is 0
			i.Replicas, i.Acked = append(i.Replicas, addr), append(i.Acked, acked)
		}
	case isNumbered(field, "db"):
		keys, err := strconv.ParseInt(property(value, "keys"), 10, 64)
		i.Keys += keys
		return err
	}
	return nil
}

func parseSeconds(value string) (time.Duration, error) {
	seconds, err := strconv.ParseInt(value, 10, 64)
	return time.Duration(seconds) * time.Second, err
}

func isNumbered(field, prefix string) bool {
	n, ok := strings.CutPrefix(field, prefix)
	return ok && n != "" && strings.Trim(n, "0123456789") == ""
}

// property picks one value from "a=1,b=2".
func property(list, name string) string {
	for pair := range strings.SplitSeq(list, ",") {
		if k, v, _ := strings.Cut(pair, "="); k == name {
			return v
		}
	}
	return ""
}

// Lag returns how many bytes the replica at addr has yet to acknowledge, if it is
// attached to this node.
func (i *Info) Lag(addr Addr) (bytes int64, known bool) {
	if n := slices.Index(i.Replicas, addr); n >= 0 && n < len(i.Acked) {
		return max(i.Offset-i.Acked[n], 0), true
	}
	return 0, false
}

// Node returns the identity of the node that gave this reply at addr.
func (i *Info) Node(addr Addr) Node {
	n := Node{Addr: addr, Run: i.Run}
	if i.Picket != nil {
		n.ID = i.Picket.ID
	}
	return n
}
