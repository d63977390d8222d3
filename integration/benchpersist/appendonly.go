package main

import (
	"context"
	"time"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/load"
)

// appending starts the spare server, empty, with an append-only file that is never rewritten.
func (s *subject) appending(ctx context.Context, policy string) (*subject, error) {
	spare := *s
	spare.server = s.spare
	if err := s.spare.Wipe(); err != nil {
		return nil, err
	}
	if err := s.spare.AppendConfig("appendonly yes", "appendfsync "+policy, "auto-aof-rewrite-percentage 0"); err != nil {
		return nil, err
	}
	if err := s.spare.Spawn(); err != nil {
		return nil, err
	}
	_, err := await(ctx, s.spare, "loading", "0")
	return &spare, err
}

// replay times a start on a file that has one SET for each key, and an empty base.
func (s *subject) replay(ctx context.Context) ([]float64, error) {
	defer s.spare.Kill()
	spare, err := s.appending(ctx, "everysec")
	if err == nil {
		err = spare.writeAll(ctx)
	}
	if err == nil {
		err = s.spare.Terminate(ctx)
	}
	if err != nil {
		return nil, err
	}
	return spare.restart(ctx)
}

// always measures thousands of SETs a second, from connections that do not pipeline.
func (s *subject) always(ctx context.Context) ([]float64, error) {
	const connections, length = 50, 3 * time.Second
	defer s.spare.Kill()
	if _, err := s.appending(ctx, "always"); err != nil {
		return nil, err
	}
	result, err := load.Run(ctx, serverOf(s.spare), load.Workload{
		Steps: []load.Step{{Command: "SET key:{key} {value}", Reply: "+OK"}},
		Keys:  s.keys, ValueSize: s.valueSize, Connections: connections, Pipeline: 1,
	}, length)
	return []float64{result.Rate() / 1000}, err
}

func serverOf(p *lab.Process) load.Server { return load.Server{Addr: p.Addr.String()} }
