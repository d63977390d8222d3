// Command picket is high availability for Redis: a sentinel, a data server,
// and the tools to try and to operate them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/picket-ha/picket/internal/operator"
	"github.com/picket-ha/picket/server/check"
)

// exitCritical is the status that monitoring plugins take for "critical".
const exitCritical = 2

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// A second Ctrl-C ends the program at once. A second SIGTERM does not: init
	// systems repeat it, and a master may be handing over.
	context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })

	root := newRootCommand()
	root.SetArgs(commandLine(os.Args))
	err := root.ExecuteContext(ctx)
	stop()
	if errors.Is(err, operator.ErrNotReady) || errors.Is(err, check.ErrUnsound) {
		os.Exit(exitCritical)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "picket:", err)
		os.Exit(1)
	}
}
