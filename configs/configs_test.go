// Package configs holds example files, and the tests that keep them loadable.
package configs

import (
	"os"
	"regexp"
	"strings"
	"testing"

	sentinel "github.com/picket-ha/picket/sentinel/config"
	server "github.com/picket-ha/picket/server/config"
)

var (
	commentedOut = regexp.MustCompile(`(?m)^# (sentinel |http-listen |requirepass |masterauth |replicaof |replica-announce-)`)
	scriptPath   = regexp.MustCompile(`/etc/picket/\w+\.sh`)
)

// uncommented returns an example with its commented directives in force.
func uncommented(t *testing.T, path string) *strings.Reader {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReader(scriptPath.ReplaceAllString(commentedOut.ReplaceAllString(string(text), "$1"), "/bin/sh"))
}

func TestSentinelExample(t *testing.T) {
	if c, err := sentinel.Load([]string{"sentinel.conf"}, nil); err != nil || len(c.Groups) != 1 || len(c.Unused) > 0 {
		t.Errorf("as it is: %+v, %v", c, err)
	}
	if c, err := sentinel.Load([]string{"-"}, uncommented(t, "sentinel.conf")); err != nil || len(c.Peers) != 3 || len(c.Unused) > 0 {
		t.Errorf("uncommented: %+v, %v", c, err)
	}
}

func TestServerExample(t *testing.T) {
	if c, unused, err := server.Load([]string{"server.conf"}, nil); err != nil || !c.ReplicaOf.IsZero() || len(unused) > 0 {
		t.Errorf("as it is: %+v, unused %q, %v", c, unused, err)
	}
	if c, unused, err := server.Load([]string{"-"}, uncommented(t, "server.conf")); err != nil || c.ReplicaOf.IsZero() || len(unused) > 0 {
		t.Errorf("uncommented: %+v, unused %q, %v", c, unused, err)
	}
}

func TestClusterExamples(t *testing.T) {
	if c, err := sentinel.Load([]string{"-"}, uncommented(t, "cluster-sentinel.conf")); err != nil || len(c.Peers) != 3 || len(c.Groups) > 0 || len(c.Unused) > 0 {
		t.Errorf("the sentinel's: %+v, %v", c, err)
	}
	if c, unused, err := server.Load([]string{"-"}, uncommented(t, "cluster-server.conf")); err != nil || !c.Cluster || len(unused) > 0 {
		t.Errorf("the server's: %+v, unused %q, %v", c, unused, err)
	}
}
