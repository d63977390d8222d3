package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/picket-ha/picket/integration/scoreboard"
	"github.com/picket-ha/picket/internal/lab"
)

// stage is one thing that is measured. run returns a value for each figure.
type stage struct {
	name    string
	figures []scoreboard.Figure
	run     func(*subject, context.Context) ([]float64, error)
}

// timed is the figure of a stage that is to take half of Redis's time.
func timed(name string) scoreboard.Figure {
	return scoreboard.Figure{Name: name, Format: "%.2f s", Target: scoreboard.HalfOfRedis}
}

var stages = []stage{
	{"save", []scoreboard.Figure{timed("save"), {Name: "size of the file", Format: "%.0f MB"}}, (*subject).save},
	{"overwrite", []scoreboard.Figure{
		{Name: "snapshots under overwrites: memory growth", Format: "%.1f%%", Target: scoreboard.Under(10, "%")},
		{Name: "snapshots under overwrites: longest pause", Format: "%.1f ms", Target: scoreboard.Under(10, " ms")},
	}, (*subject).overwrite},
	{"load", []scoreboard.Figure{timed("load")}, (*subject).load},
	{"sync", []scoreboard.Figure{timed("full sync")}, (*subject).fullSync},
	{"replay", []scoreboard.Figure{timed("AOF replay")}, (*subject).replay},
	{"always", []scoreboard.Figure{{Name: "`appendfsync always`, 50 connections", Format: "%.1fk SET/s", Target: scoreboard.AtLeastRedis}}, (*subject).always},
}

func (s *subject) dumpPath() string { return filepath.Join(s.server.Dir(), "dump.rdb") }

// bgSave returns INFO from when the file is on disk.
func (s *subject) bgSave(ctx context.Context) (map[string]string, error) {
	if err := s.server.Do(ctx, "BGSAVE").Err(); err != nil {
		return nil, err
	}
	fields, err := await(ctx, s.server, "rdb_bgsave_in_progress", "0")
	if err == nil && fields["rdb_last_bgsave_status"] != "ok" {
		err = errors.New("the save has failed")
	}
	return fields, err
}

func (s *subject) save(ctx context.Context) ([]float64, error) {
	start := time.Now()
	if _, err := s.bgSave(ctx); err != nil {
		return nil, err
	}
	took := time.Since(start)
	file, err := os.Stat(s.dumpPath())
	if err != nil {
		return nil, err
	}
	return []float64{took.Seconds(), float64(file.Size()) / 1e6}, nil
}

// load times a start, until the server has its data.
func (s *subject) load(ctx context.Context) ([]float64, error) {
	if _, err := os.Stat(s.dumpPath()); err != nil {
		if _, err := s.bgSave(ctx); err != nil {
			return nil, err
		}
	}
	return s.restart(ctx)
}

func (s *subject) restart(ctx context.Context) ([]float64, error) {
	s.server.Kill()
	start := time.Now()
	if err := s.server.Spawn(); err != nil {
		return nil, err
	}
	if _, err := await(ctx, s.server, "loading", "0"); err != nil {
		return nil, err
	}
	return []float64{time.Since(start).Seconds()}, s.checkKeys(ctx, s.server)
}

// fullSync times an empty server, from REPLICAOF until its link is up.
func (s *subject) fullSync(ctx context.Context) ([]float64, error) {
	if err := s.spare.RestartWiped(ctx); err != nil {
		return nil, err
	}
	defer s.spare.Kill()
	start := time.Now()
	if err := s.spare.Do(ctx, "REPLICAOF", s.server.Addr.Host, s.server.Addr.Port).Err(); err != nil {
		return nil, err
	}
	if _, err := await(ctx, s.spare, "master_link_status", "up"); err != nil {
		return nil, err
	}
	return []float64{time.Since(start).Seconds()}, s.checkKeys(ctx, s.spare)
}

// overwrite saves again and again while each key is written once. Growth is that
// of the resident set, plus the pages that a forked child has had copied. A pause
// is the time that a PING takes.
func (s *subject) overwrite(ctx context.Context) ([]float64, error) {
	before, err := s.server.Fields(ctx)
	if err != nil {
		return nil, err
	}
	var resident, copied float64
	var pause time.Duration
	g, ctx := errgroup.WithContext(ctx)
	writing, stop := context.WithCancel(ctx)
	g.Go(func() error {
		defer stop()
		return s.writeAll(ctx)
	})
	repeat := func(period time.Duration, step func() error) {
		g.Go(func() (err error) {
			for err = step(); err == nil && lab.Sleep(writing, period) == nil; {
				err = step()
			}
			return err
		})
	}
	repeat(0, func() error {
		fields, err := s.bgSave(ctx)
		copied = max(copied, number(fields, "rdb_last_cow_size"))
		return err
	})
	repeat(10*pollPeriod, func() error {
		fields, err := s.server.Fields(ctx)
		resident = max(resident, number(fields, "used_memory_rss"))
		return err
	})
	prober := s.server.Client()
	defer prober.Close()
	repeat(time.Millisecond, func() error {
		start := time.Now()
		err := prober.Ping(ctx).Err()
		pause = max(pause, time.Since(start))
		return err
	})
	err = g.Wait()
	base := number(before, "used_memory_rss")
	return []float64{100 * (max(resident-base, 0) + copied) / base, pause.Seconds() * 1000}, err
}
