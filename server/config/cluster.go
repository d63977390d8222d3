package config

import (
	"cmp"
	"errors"
	"math"
	"strings"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/group"
)

// clustering holds those of Redis Cluster's directives that stand for one of picket's.
// They are read in cluster mode alone, as in Redis.
type clustering struct {
	ip, hostname  string
	endpoint      string
	port, tlsPort int
	tls           bool
	noFailover    bool
}

func (c *Config) clusterTable() conf.Table {
	const oneAddress = "a node has one address for clients and nodes alike: use cluster-announce-ip and cluster-announce-port"
	s := &c.clustering
	either := func(word string) bool { return is("yes")(word) || is("no")(word) }
	return conf.Table{
		{Name: "cluster-announce-ip", Value: conf.Checked(&s.ip, announcedHost)},
		{Name: "cluster-announce-hostname", Value: conf.Checked(&s.hostname, announcedHost)},
		{Name: "cluster-preferred-endpoint-type", Value: conf.Checked(&s.endpoint, endpointType)},
		{Name: "cluster-announce-port", Value: conf.Int(&s.port, 0, math.MaxUint16)},
		{Name: "cluster-announce-tls-port", Value: conf.Int(&s.tlsPort, 0, math.MaxUint16)},
		{Name: "cluster-replica-no-failover", Alias: "cluster-slave-no-failover", Value: conf.Bool(&s.noFailover)},
		{Name: "tls-cluster", Fixed: true, Value: conf.Bool(&s.tls)},
		{Name: "cluster-require-full-coverage", Unused: true, Value: pinned("no", "argument must be 'yes' or 'no'", either)},
		databases("1"),
		conf.Refuse("cluster-databases", "a cluster has only database 0", "1"),
		conf.Refuse("cluster-announce-client-ipv4", oneAddress, ""),
		conf.Refuse("cluster-announce-client-ipv6", oneAddress, ""),
		conf.Refuse("cluster-announce-client-port", oneAddress, "0"),
		conf.Refuse("cluster-announce-client-tls-port", oneAddress, "0"),
	}
}

func endpointType(word string) (string, error) {
	if word = strings.ToLower(word); word != "ip" && word != "hostname" {
		return "", errors.New("it must be ip or hostname: clients are always told a node's address")
	}
	return word, nil
}

// secureCluster makes tls-cluster count as tls-replication, which covers all links between nodes.
func (c *Config) secureCluster(src *conf.Source) error {
	if !c.clustering.tls {
		return nil
	}
	if c.TLS.Replication = true; c.TLS.CAFile+c.TLS.CADir == "" {
		return src.Blame("tls-cluster", errors.New("it needs tls-ca-cert-file or tls-ca-cert-dir"))
	}
	return nil
}

// Announcement returns the address that the node gives for itself. Its host may be empty.
func (c *Config) Announcement() group.Addr {
	s := c.clustering
	if s.endpoint != "hostname" {
		s.hostname = ""
	}
	if !c.TLS.Replication {
		s.tlsPort = 0
	}
	return group.Addr{Host: cmp.Or(c.AnnounceIP, s.hostname, s.ip), Port: cmp.Or(c.AnnouncePort, s.tlsPort, s.port, c.ServicePort())}
}

// FailoverPriority returns replica-priority, or 0 for a node that is never to be promoted.
func (c *Config) FailoverPriority() int {
	if c.clustering.noFailover {
		return 0
	}
	return c.Priority
}
