package group

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Order is a committed record as one picket node is told it, in
// "PICKET ORDER <json>". It says what should be, so the same message enrols,
// fences, promotes, repoints and releases, and may arrive late or twice.
type Order struct {
	Cluster ClusterID `json:"cluster"`
	Group   string    `json:"group"`
	Version uint64    `json:"version"`
	// Self is the address by which the sentinels know the receiver.
	Self Addr `json:"self"`
	// Enrolled is false in an order that releases the node to SLAVEOF.
	Enrolled bool   `json:"enrolled"`
	Epoch    uint64 `json:"epoch"`
	Term     uint64 `json:"term"`
	Phase    Phase  `json:"phase"`
	Master   Node   `json:"master"`
	Set      Set    `json:"set"`
	Retired  RunID  `json:"retired,omitempty"`
}

// NewsChannel is the pub/sub channel on which a picket node says that its
// INFO has changed in a way that sentinels should not wait to poll for. Its
// messages carry no meaning and are not replicated.
const NewsChannel = "__picket__:news"

// HelloChannel is the channel of a data node on which sentinels meet.
const HelloChannel = "__sentinel__:hello"

// Order returns the record as an order for the node at to.
func (r *Record) Order(cluster ClusterID, to Addr) Order {
	return Order{
		Cluster:  cluster,
		Group:    r.Name,
		Version:  r.Version,
		Self:     to,
		Enrolled: r.Durability.Ordered(),
		Epoch:    r.Epoch,
		Term:     r.Term,
		Phase:    r.Failover.Phase,
		Master:   r.Master,
		Set:      r.Set,
		Retired:  r.Retired,
	}
}

// ParseOrder reads the argument of PICKET ORDER.
func ParseOrder(data []byte) (Order, error) {
	var o Order
	if err := json.Unmarshal(data, &o); err != nil {
		return Order{}, fmt.Errorf("malformed order: %w", err)
	}
	switch o.Phase {
	case Steady, Fencing, Draining, Promoting, Relaying:
	default:
		return Order{}, fmt.Errorf("malformed order: unknown phase %q", o.Phase)
	}
	if o.Cluster == "" || o.Group == "" || o.Version == 0 || o.Self.IsZero() || o.Master.Addr.IsZero() {
		return Order{}, errors.New("malformed order: it needs cluster, group, version, self and master")
	}
	return o, nil
}
