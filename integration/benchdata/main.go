// Command benchdata measures GET and SET on picket, Redis and Valkey, alone and
// with replicas, and prints the figures side by side as Markdown.
//
// The systems take turns within each round, so that whatever else the machine
// does falls on all alike. A figure is the median of the rounds.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/lab"
)

type bench struct {
	rounds      int
	duration    time.Duration
	keys        int
	connections int

	picket   lab.System
	peers    []lab.System
	out      io.Writer
	progress io.Writer
}

func main() {
	b := &bench{out: os.Stdout, progress: os.Stderr}
	binary := flag.String("picket", "bin/picket", "the picket `program`")
	only := flag.String("only", "", "measure one `part`: standalone or replicated")
	flag.IntVar(&b.rounds, "n", 3, "rounds of each measurement")
	flag.DurationVar(&b.duration, "d", 700*time.Millisecond, "the length of a round")
	flag.IntVar(&b.keys, "keys", 1_000_000, "keys with small values; there are a hundredth as many with large ones")
	flag.IntVar(&b.connections, "c", 50, "connections")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := b.run(ctx, *binary, *only)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchdata:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, binary, only string) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case only != "" && only != "standalone" && only != "replicated":
		return fmt.Errorf("-only: %q is not standalone or replicated", only)
	case b.rounds < 1 || b.duration <= 0:
		return errors.New("-n and -d must be positive")
	}
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	b.picket = lab.Picket(binary)
	for _, find := range []func() (lab.System, error){lab.Redis, lab.Valkey} {
		if peer, err := find(); err == nil {
			b.peers = append(b.peers, peer)
		} else {
			fmt.Fprintln(b.progress, "SKIPPED:", err)
		}
	}
	fmt.Fprintf(b.out, "%d connections; the median of %d rounds of %v. Servers and load share %d cores (%s/%s), unpinned.\n",
		b.connections, b.rounds, b.duration, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	if only != "replicated" {
		err = b.standalone(ctx)
	}
	if only != "standalone" && err == nil {
		err = b.replicated(ctx)
	}
	return err
}
