// Command picket is high availability for Redis: a sentinel, a data server,
// and the tools to try and to operate them.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// A second Ctrl-C ends the program at once. A second SIGTERM does not: init
	// systems repeat it, and a master may be handing over.
	context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })

	root := newRootCommand()
	root.SetArgs(commandLine(os.Args))
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "picket:", err)
		os.Exit(1)
	}
}
