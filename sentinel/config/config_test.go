package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/notify"
)

func load(text string) (*Config, error) { return Load([]string{"-"}, strings.NewReader(text)) }

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	c, err := load(text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEveryGroupDirective(t *testing.T) {
	dir, id := t.TempDir(), strings.Repeat("a", 40)
	script := filepath.Join(dir, "run")
	if err := os.WriteFile(script, []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	c := mustLoad(t, `
		sentinel auth-pass Eu.Main "p w"
		SENTINEL MONITOR Eu.Main db.internal 6379 2
		sentinel monitor Eu.Main db.internal 6379 2
		sentinel monitor eu.main ::1 6380 1
		sentinel auth-user Eu.Main watcher
		sentinel down-after-milliseconds Eu.Main 1
		sentinel down-after-milliseconds Eu.Main 500
		sentinel failover-timeout Eu.Main 4000
		sentinel parallel-syncs Eu.Main 3
		sentinel failover-on-crash Eu.Main NO
		sentinel durability Eu.Main async
		sentinel notification-script Eu.Main run
		sentinel client-reconfig-script Eu.Main ./run
		sentinel rename-command Eu.Main config Hidden
		sentinel primary-reboot-down-after-period Eu.Main 0
		sentinel config-epoch Eu.Main 7
		sentinel leader-epoch Eu.Main 6
		sentinel current-epoch 5
		sentinel known-slave Eu.Main 10.0.0.2 6379
		sentinel known-replica Eu.Main 10.0.0.2 6379
		sentinel known-sentinel Eu.Main 10.0.0.3 26379 `+id+`
		sentinel known-sentinel Eu.Main 10.0.0.4 0 `+id+`
		dir `+dir)
	want := []*Group{{
		Name: "Eu.Main", Seed: group.Addr{Host: "db.internal", Port: 6379},
		Settings: group.Settings{
			Quorum: 2, DownAfter: 500 * time.Millisecond, FailoverTimeout: 4 * time.Second, ParallelSyncs: 3,
			Async: true, AuthUser: "watcher", AuthPass: "p w",
		},
		Local:       Local{Scripts: notify.Scripts{Notification: script, ClientReconfig: script}, Renamed: map[string]string{"CONFIG": "Hidden"}},
		ConfigEpoch: 7, LeaderEpoch: 6,
		KnownReplicas:  []group.Addr{{Host: "10.0.0.2", Port: 6379}},
		KnownSentinels: []KnownSentinel{{group.Addr{Host: "10.0.0.3", Port: 26379}, id}},
	}, {
		Name: "eu.main", Seed: group.Addr{Host: "::1", Port: 6380}, Settings: group.DefaultSettings(1),
	}}
	if !reflect.DeepEqual(c.Groups, want) {
		t.Errorf("got  %+v\nwant %+v", c.Groups[0], want[0])
	}
	if c.CurrentEpoch != 7 || !slices.Equal(c.Unused, []string{"sentinel master-reboot-down-after-period"}) {
		t.Errorf("epoch %d, unused %q", c.CurrentEpoch, c.Unused)
	}
}

func TestGlobalDirectives(t *testing.T) {
	t.Setenv("PICKET_CONF_SENTINEL_ANNOUNCE_IP", "s0.internal")
	t.Setenv("PICKET_CONF_SENTINEL_MONITOR", "Cache 10.0.0.1 6379 2")
	c := mustLoad(t, `
		loglevel warning
		appendonly yes
		sentinel announce-ip ""
		sentinel announce-port 1234
		sentinel resolve-hostnames yes
		sentinel announce-hostnames yes
		sentinel sentinel-user u
		sentinel sentinel-pass p
		sentinel deny-scripts-reconfig no
		sentinel peer s1.internal 26379
		sentinel peer s1.internal 26379
		sentinel parallel-syncs Cache 2`)
	if want := (Globals{true, true, "s0.internal", 1234, "u", "p", "warning"}); c.Globals != want {
		t.Errorf("got %+v, want %+v", c.Globals, want)
	}
	if c.Port != DefaultPort || !c.ProtectedMode || c.DenyScriptsReconfig || len(c.Peers) != 1 || c.Groups[0].Settings.ParallelSyncs != 2 {
		t.Errorf("got %+v", c)
	}
}

func TestBadLines(t *testing.T) {
	for line, want := range map[string]string{
		"sentinel monitr a h 1 1":                `unknown directive "sentinel monitr"`,
		"sentinel":                               `unknown directive "sentinel"`,
		"sentinel monitor a h 1":                 "want NAME HOST PORT QUORUM",
		"sentinel monitor a h 0 1":               "invalid port",
		"sentinel monitor a h 1 0":               "1 or greater",
		"sentinel monitor m h 2 1":               "at standard input:1",
		`sentinel monitor "a b" h 1 1`:           "a master name is",
		`sentinel monitor "a\r\nb" h 1 1`:        "a master name is",
		`sentinel monitor "a\xff" h 1 1`:         "a master name is",
		"sentinel monitor a,b h 1 1":             "a master name is",
		"sentinel parallel-syncs M 1":            "letter case counts",
		"sentinel auth-pass hunter2 m":           `no "sentinel monitor" line`,
		"sentinel auth-pass hunter2":             "want NAME PASSWORD",
		`sentinel auth-pass m "hunter2\xff"`:     "want UTF-8",
		"sentinel down-after-milliseconds m 0":   "between 1 and",
		"sentinel down-after-milliseconds m 5s":  "integer",
		"sentinel durability m safe":             "sync, async",
		"sentinel notification-script m /none":   "not executable",
		"sentinel myid short":                    "40 characters",
		"sentinel peer h":                        "want HOST PORT",
		"sentinel announce-ip a,b":               "invalid host",
		"sentinel webhook ftp://h/hunter2":       "begins with http",
		"sentinel webhook http://u:hunter2@h:x/": "begins with http",
		"sentinel webhook http://h/ hunter2":     "want URL",
		"port 0":                                 "nothing to listen on",
	} {
		_, err := load("sentinel monitor m h 1 1\n" + line)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "standard input:2: ") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestChanges(t *testing.T) {
	changes, err := new(Config).ParseSet([]string{
		"QUORUM", "3", "auth-pass", "hunter2", "auth-user", "a\nb", "rename-command", "info", "hunter2", "rename-command", "config", "CONFIG",
	})
	if err != nil {
		t.Fatal(err)
	}
	before := map[string]string{"CONFIG": "x"}
	o := Options{Local: Local{Renamed: before}}
	for _, c := range changes {
		c.Apply(&o)
	}
	if o.Settings.Quorum != 3 || o.Settings.AuthPass != "hunter2" || fmt.Sprint(o.Local.Renamed, before) != "map[INFO:hunter2] map[CONFIG:x]" {
		t.Errorf("got %+v, from %v", o, before)
	}
	const want = `[quorum 3 auth-pass ****** auth-user "a\nb" rename-command info ****** rename-command config ******]`
	if got := fmt.Sprint(changes); got != want {
		t.Errorf("shown as %s", got)
	}
}
