package scoreboard

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// Main runs the benchmark called name until it ends or is interrupted, and exits if it fails.
func Main(name string, run func(context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}
