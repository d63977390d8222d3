package main

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestDaemonsGetTheirArgumentsUntouched(t *testing.T) {
	for line, want := range map[string]string{
		"picket server":                                  "server",
		"picket server a.conf --port 1 --save -":         "server a.conf --port 1 --save -",
		"picket server --requirepass --help":             "server --requirepass --help",
		"picket sentinel --sentinel monitor m h 1 2":     "sentinel --sentinel monitor m h 1 2",
		"/usr/bin/redis-server a.conf":                   "server a.conf",
		"valkey-server --port 1":                         "server --port 1",
		"redis-server a.conf --sentinel":                 "sentinel a.conf --sentinel",
		"./redis-sentinel a.conf":                        "sentinel a.conf",
		"valkey-sentinel a.conf":                         "sentinel a.conf",
		"/opt/redis-server/picket sentinel redis-server": "sentinel redis-server",
	} {
		var got []string
		record := func(name string) runFunc {
			return func(_ context.Context, args []string) error {
				got = append([]string{name}, args...)
				return nil
			}
		}
		root := &cobra.Command{Use: "picket"}
		root.AddCommand(newServerCommand(record("server")), newSentinelCommand(record("sentinel")))
		root.SetArgs(commandLine(strings.Fields(line)))
		if err := root.Execute(); err != nil || !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: ran %q (%v), want %q", line, got, err, want)
		}
	}
}
