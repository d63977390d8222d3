package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/conf"
)

func loadText(text string) (Config, conf.Unused, error) {
	return Load([]string{"-"}, strings.NewReader(strings.ReplaceAll(text, ";", "\n")))
}

func TestClusterDirectivesGiveTheAnnouncedAddress(t *testing.T) {
	const stock = "port 7000;cluster-announce-ip 10.0.0.1;cluster-announce-hostname a.example;cluster-announce-port 1;cluster-announce-tls-port 2;"
	for more, want := range map[string]string{
		"cluster-enabled no":  ":7000",
		"cluster-enabled yes": "10.0.0.1:1",
		"cluster-enabled yes;cluster-preferred-endpoint-type HOSTNAME":           "a.example:1",
		"cluster-enabled yes;tls-cluster yes;tls-ca-cert-file ca.pem":            "10.0.0.1:2",
		"cluster-enabled yes;replica-announce-ip 10.0.0.9;slave-announce-port 3": "10.0.0.9:3",
	} {
		if c, _, err := loadText(stock + more); err != nil || c.Announcement().String() != want {
			t.Errorf("%s: got %s, %v; want %s", more, c.Announcement(), err, want)
		}
	}
}

func TestUnsafeClusterDirectivesAreRefusedInClusterMode(t *testing.T) {
	for _, line := range []string{"cluster-databases 2", "cluster-announce-client-ipv4 10.0.0.1", "cluster-preferred-endpoint-type unknown-endpoint", "tls-cluster yes"} {
		if _, _, err := loadText(line); err != nil {
			t.Errorf("%s, outside a cluster: %v", line, err)
		}
		if _, _, err := loadText(line + ";cluster-enabled yes"); err == nil || !strings.Contains(err.Error(), strings.Fields(line)[0]) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestStockClusterFileLoadsAndIsRewritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "redis.conf")
	const text = "cluster-config-file nodes.conf\ncluster-node-timeout 5000\ncluster-require-full-coverage yes\ncluster-slave-no-failover yes\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, unused, err := Load([]string{path, "--cluster-enabled", "yes"}, nil)
	if err != nil || c.FailoverPriority() != 0 || !slices.Equal(unused, conf.Unused{"cluster-config-file", "cluster-node-timeout", "cluster-require-full-coverage"}) {
		t.Fatalf("got priority %d, unused %q, %v", c.FailoverPriority(), unused, err)
	}
	if got := c.Table().Get(is("cluster-require-full-coverage")); len(got) != 1 || got[0].Value != "no" {
		t.Errorf("CONFIG GET gives %v", got)
	}
	if err := c.Set("cluster-announce-ip", "10.0.0.1"); err != nil {
		t.Fatal(err)
	}
	if err := c.Rewrite(); err != nil {
		t.Fatal(err)
	}
	if again, _, err := Load([]string{path}, nil); err != nil || !again.Cluster || again.clustering != c.clustering {
		t.Errorf("got %+v, %v; want %+v", again.clustering, err, c.clustering)
	}
}
