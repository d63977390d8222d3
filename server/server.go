// Package server is picket's data server: a Redis-compatible store whose
// masters, under the sentinels' orders, acknowledge a write only once their
// replicas have it.
//
// This package only wires the parts together. loop owns the sockets and feeds
// engine, which runs the commands over keyspace, and adds the writes to stream.
// replication and rdb are the formats between nodes, and insync decides when a
// reply may go.
package server

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/logging"
	"github.com/picket-ha/picket/internal/version"
	"github.com/picket-ha/picket/internal/web"
	"github.com/picket-ha/picket/server/config"
	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/engine"
	"github.com/picket-ha/picket/server/site"
)

// minProcs leaves the scheduler a processor while the loop waits in the kernel.
// With only one, a replica's handshake would wait for the runtime to notice.
const minProcs = 2

// Run runs a server until it has shut down. args are those of redis-server,
// less the program's name. Cancelling ctx is SIGTERM: a master first hands its
// role over, if it can, the data is saved, and Run returns nil.
func Run(ctx context.Context, args []string) error { return runOn(ctx, disk.OS{}, args) }

func runOn(ctx context.Context, fsys disk.FS, args []string) error {
	cfg, unused, err := config.Load(args, os.Stdin)
	if err != nil {
		return err
	}
	cfg.Disk = fsys
	log, err := cfg.OpenLog(os.Stdout)
	if err != nil {
		return err
	}
	if detached, err := cfg.Detach(); detached || err != nil {
		return err
	}
	unused.Log(log.Logger)
	if runtime.GOMAXPROCS(0) < minProcs {
		runtime.GOMAXPROCS(minProcs)
	}
	return serve(ctx, cfg, log)
}

func serve(ctx context.Context, cfg config.Config, log *logging.Log) error {
	if err := cfg.OpenTLS(log.Logger); err != nil {
		return err
	}
	defer cfg.TLS.Store.Watch()()
	l, err := newTransport()
	if err != nil {
		return err
	}
	defer l.Close()
	var e *engine.Engine
	if err := l.listen(&cfg.Common, func(conn engine.Conn) *engine.Client { return e.Accept(conn) }); err != nil {
		return err
	}
	port, err := web.Listen(&cfg.Common, log.Logger)
	if err != nil {
		return err
	}
	defer port.Close()
	if e, err = engine.New(cfg, log, l); err != nil {
		return err
	}
	defer cfg.WritePIDFile(log.Logger)()
	defer e.Close()
	defer port.Serve(site.New(e, l))()
	// A client whose connection ends must find the port closed, and so know
	// that the server is gone.
	defer l.StopListening()
	defer context.AfterFunc(ctx, func() { l.Post(func() { e.Shutdown(interrupted(ctx)) }) })()

	e.WhenLoaded(func() {
		log.Info().Str("version", version.String()).Int("port", cfg.MainPort()).Msg("Ready to accept connections")
	})
	err = l.Run(func() (time.Duration, bool) {
		wait, done := e.EndTurn()
		l.StayAwake(e.ReleasesMemory())
		if e.AwaitsLog() {
			l.HandedOver()
		}
		return wait, done
	})
	return cmp.Or(err, e.Err())
}

// interrupted reports whether SIGINT has ended ctx. signal.NotifyContext tells
// that only in words.
func interrupted(ctx context.Context) bool {
	return strings.HasPrefix(context.Cause(ctx).Error(), os.Interrupt.String())
}
