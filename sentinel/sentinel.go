// Package sentinel is the supervisor: it feeds what monitor sees and election
// has agreed to the failover core, and carries out what that decides.
//
// Each group has a watch, a task that owns the group's state. It wakes
// when a record is committed, a node or a peer's report changes, a step ends or
// a deadline passes; nothing polls. Every sentinel's watches report and publish
// events, and only the leader's act. Lookups never wait for a watch.
//
// # Stored formats
//
// What commands have changed in the config is kept in the state directory, by
// package statefile with format 1: globals.json holds a [storedGlobals], and
// groups/ a [storedGroup] for each group, named by the SHA-224 of its name.
package sentinel

import (
	"context"
	"errors"
	"os"
	"sync"

	redislog "github.com/redis/go-redis/v9/logging"

	"github.com/picket-ha/picket/internal/logging"
	"github.com/picket-ha/picket/internal/version"
	"github.com/picket-ha/picket/internal/web"
	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/config"
	"github.com/picket-ha/picket/sentinel/site"
)

// Run is "picket sentinel". It takes the arguments of redis-sentinel, and
// serves until ctx ends or a client sends SHUTDOWN.
func Run(ctx context.Context, args []string) error {
	cfg, err := config.Load(args, os.Stdin)
	if err != nil {
		return err
	}
	log, err := cfg.OpenLog(os.Stdout)
	if err != nil {
		return err
	}
	if detached, err := cfg.Detach(); detached || err != nil {
		return err
	}
	paceCollector(ctx)
	// What go-redis would print reaches the log as a node's problem.
	redislog.Disable()
	return serve(ctx, cfg, log)
}

func serve(ctx context.Context, cfg *config.Config, log *logging.Log) error {
	if err := cfg.OpenTLS(log.Logger); err != nil {
		return err
	}
	defer cfg.TLS.Store.Watch()()
	port, err := web.Listen(&cfg.Common, log.Logger)
	if err != nil {
		return err
	}
	defer port.Close()
	listeners, err := api.Listen(cfg)
	if err != nil {
		return err
	}
	ctx, shutdown := context.WithCancel(ctx)
	defer shutdown()
	var front *api.Server
	s, err := newSupervisor(cfg, log, shutdown)
	if err == nil {
		if front, err = api.New(cfg, s, s.notifier, log.Logger); err != nil {
			err = errors.Join(err, s.close())
		}
	}
	if err != nil {
		for _, l := range listeners {
			l.Close()
		}
		return err
	}
	defer cfg.WritePIDFile(log.Logger)()
	log.Info().Str("version", version.String()).Str("id", string(s.raft.ID())).Int("port", cfg.MainPort()).Msg("picket sentinel started")
	cfg.Unused.Log(log.Logger)
	defer port.Serve(site.New(s, front.Gate))()

	// Clients and peers are served until leadership has been handed over.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	var wg sync.WaitGroup
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	wg.Go(func() { defer stopRecording(); s.notifier.Run(serving, front) })
	wg.Go(func() { s.history.Run(recording) })
	// Webhooks stop first, or the loss of its peers would make it this one's turn.
	wg.Go(func() { s.webhooks.Run(ctx) })
	wg.Go(func() { front.Serve(serving, listeners) })
	wg.Go(s.run)

	<-ctx.Done()
	log.Info().Msg("shutting down")
	err = s.close()
	stopServing()
	wg.Wait()
	return err
}
