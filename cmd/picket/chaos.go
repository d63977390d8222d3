package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/chaos"
	"github.com/picket-ha/picket/internal/chaos/fault"
	"github.com/picket-ha/picket/internal/chaos/report"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/netns"
)

const chaosHelp = `Starts three servers and three sentinels of its own, and breaks them while stock
go-redis clients read and write. After each fault the group must converge, and
have lost no acknowledged write, served no stale read and stayed linearizable.
The exit status is 0 only if it did. Nothing else on the machine is touched.

With no FAULT and no --random, every fault runs once. FIRST+SECOND makes the
second strike while the first lasts. Partitions and full disks need Linux.

With --shards it starts a cluster, adds and removes a shard again and again, and
strikes while slots move. FAULT@SIDE-PHASE says where: SIDE is source or target,
and PHASE is copying, ready or discarding. What is left out, the seed picks.

Faults:`

const chaosExamples = `  picket chaos crash partition --compare --html chaos.html
  picket chaos --random 1000 --parallel 3
  picket chaos --shards 3 crash@source-ready freeze@target
  picket chaos partition --server redis-server --sentinel-cmd redis-sentinel`

type chaosFlags struct {
	chaos.Options
	server, sentinel             string
	serverConfig, sentinelConfig []string
	compare, json                bool
	html                         string
}

func newChaosCommand() *cobra.Command {
	var f chaosFlags
	cmd := &cobra.Command{
		Use:       "chaos [FAULT ...]",
		Short:     "Break a local group on purpose, and check that no write is lost",
		Long:      chaosHelp,
		Example:   chaosExamples,
		ValidArgs: fault.AllNames(),
		RunE:      f.run,
	}
	for _, k := range fault.Kinds {
		cmd.Long += fmt.Sprintf("\n  %-22s %s", k.Name, k.Help)
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.Random, "random", 0, "run `N` random faults, some of them overlapping")
	flags.Uint64Var(&f.Seed, "seed", 0, "pick faults, victims and durations by seed `N` (default: a new one)")
	flags.IntVar(&f.Repeat, "repeat", 1, "run the named faults `N` times")
	flags.DurationVar(&f.Hold, "hold", 0, "how long a named fault lasts (default: twice --down-after, plus 3s)")
	flags.IntVar(&f.Parallel, "parallel", 1, "share the faults among `N` independent groups")
	flags.DurationVar(&f.DownAfter, "down-after", time.Second, "the sentinels' down-after-milliseconds")
	flags.IntVar(&f.Rate, "rate", lab.DefaultRate, "try `N` unique writes a second in each group")
	flags.BoolVar(&f.Durable, "durable", false, "run the servers with appendfsync always, and add power cuts and full disks")
	flags.IntVar(&f.Shards, "shards", 0, "test a cluster of `N` shards, with faults during moves of slots")
	flags.StringVar(&f.server, "server", "", "the `COMMAND` that runs a server, given a config file (default: picket server)")
	flags.StringVar(&f.sentinel, "sentinel-cmd", "", "the `COMMAND` that runs a sentinel, given a config file (default: picket sentinel)")
	flags.StringArrayVar(&f.serverConfig, "server-config", nil, "add a `LINE` to the servers' config files (repeatable)")
	flags.StringArrayVar(&f.sentinelConfig, "sentinel-config", nil, "add a `LINE` to the sentinels' config files (repeatable)")
	flags.BoolVar(&f.compare, "compare", false, "then run the same faults on Redis and Redis Sentinel, from PATH or $PICKET_REDIS_BIN")
	flags.BoolVar(&f.json, "json", false, "print JSON in place of the table")
	flags.StringVar(&f.html, "html", "", "also write a page with timelines to `FILE`")
	flags.StringVar(&f.Logs, "logs", "", "keep all logs in `DIR` (default: only after a violation, in a temporary one)")
	return cmd
}

func (f *chaosFlags) run(cmd *cobra.Command, faults []string) error {
	f.Faults, f.Progress = faults, cmd.ErrOrStderr()
	if !cmd.Flags().Changed("seed") {
		f.Seed = uint64(rand.Uint32())
	}
	if cmd.Flags().Changed("random") && f.Random == 0 {
		return errors.New("--random must be at least 1")
	}
	if f.compare && f.Shards > 0 {
		return errors.New("--compare does not go with --shards: Redis Cluster has no sentinels, and moves slots in other phases")
	}
	if err := f.Validate(); err != nil {
		return err
	}
	systems, err := f.systems()
	if err != nil {
		return err
	}
	if netns.Check() != nil {
		var status int
		if status, f.NoNamespaces = netns.Reexec(); f.NoNamespaces == nil {
			os.Exit(status)
		}
	}
	if err := f.checkOutputs(); err != nil {
		return err
	}
	rep, err := chaos.Run(cmd.Context(), f.Options, systems...)
	if err != nil {
		return err
	}
	return f.deliver(cmd, rep)
}

// systems returns the system under test, and then any to compare it with.
func (f *chaosFlags) systems() ([]chaos.System, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	tested := lab.Picket(self)
	servers, sentinels := tested.Name, tested.Name
	if f.server != "" {
		if tested.Server, servers, err = parseCommand(f.server); err != nil {
			return nil, fmt.Errorf("--server: %w", err)
		}
	}
	if f.sentinel != "" {
		if tested.Sentinel, sentinels, err = parseCommand(f.sentinel); err != nil {
			return nil, fmt.Errorf("--sentinel-cmd: %w", err)
		}
	}
	if tested.Name = sentinels; servers != sentinels {
		tested.Name += "-over-" + servers
	}
	systems := []chaos.System{{System: tested, ServerConfig: f.serverConfig, SentinelConfig: f.sentinelConfig}}
	if f.compare {
		redis, err := lab.Redis()
		if err != nil {
			return nil, fmt.Errorf("--compare: %w", err)
		}
		if redis.Name == tested.Name {
			redis.Name += "-stock"
		}
		systems = append(systems, chaos.System{System: redis})
	}
	return systems, nil
}

// parseCommand splits a command at its spaces, unless all of it names a
// program. It also returns the product's name: "redis" for redis-server.
func parseCommand(text string) (lab.Command, string, error) {
	command := lab.Command{text}
	_, err := exec.LookPath(text)
	if words := strings.Fields(text); err != nil && len(words) > 0 {
		command = words
		_, err = exec.LookPath(words[0])
	}
	name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(command[0]), "-server"), "-sentinel")
	return command, name, err
}

// checkOutputs finds an unwritable path before the run rather than after it.
func (f *chaosFlags) checkOutputs() error {
	if f.Logs != "" {
		if err := os.MkdirAll(f.Logs, 0o700); err != nil {
			return fmt.Errorf("--logs: %w", err)
		}
	}
	if f.html == "" {
		return nil
	}
	file, err := os.OpenFile(f.html, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	return file.Close()
}

// deliver writes the reports, and fails unless the system under test passed.
func (f *chaosFlags) deliver(cmd *cobra.Command, rep *report.Report) error {
	tested := rep.Runs[0]
	var errs []error
	switch {
	case f.json:
		errs = append(errs, rep.WriteJSON(cmd.OutOrStdout()))
	case len(tested.Faults) > 0:
		fmt.Fprintln(cmd.ErrOrStderr())
		errs = append(errs, rep.WriteTable(cmd.OutOrStdout()))
	}
	if f.html != "" {
		var page strings.Builder
		errs = append(errs, rep.WriteHTML(&page), os.WriteFile(f.html, []byte(page.String()), 0o666))
	}
	if tested.Result != report.Passed {
		errs = append(errs, fmt.Errorf("chaos with seed %d: %s", rep.Seed, tested.Conclusion()))
	}
	return errors.Join(errs...)
}
