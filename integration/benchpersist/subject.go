package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/load"
)

const (
	// pollPeriod is how exact a time is.
	pollPeriod = 5 * time.Millisecond
	waitLimit  = 10 * time.Minute
)

// subject is a server of one system that has all the keys, and a spare one that is
// not running. Each stage leaves them so.
type subject struct {
	*bench
	group         *lab.Lab
	server, spare *lab.Process
}

func (b *bench) start(ctx context.Context, system lab.System) (*subject, error) {
	nodes := lab.Nodes(2, system.Server)
	nodes[1].Standalone = true
	group, err := lab.New(lab.Spec{Servers: nodes})
	if err != nil {
		return nil, err
	}
	s := &subject{bench: b, group: group, server: group.Servers[0], spare: group.Servers[1]}
	if err = s.server.Start(ctx); err == nil {
		err = s.writeAll(ctx)
	}
	if err != nil {
		group.Close()
		return nil, err
	}
	return s, nil
}

// writeAll sets each key once.
func (s *subject) writeAll(ctx context.Context) error {
	return load.Fill(ctx, load.Server{Addr: s.server.Addr.String()}, load.Workload{
		Steps: []load.Step{{Command: "SET key:{key} {value}", Reply: "+OK"}},
		Keys:  s.keys, ValueSize: s.valueSize, Connections: 4, Pipeline: 64,
	})
}

// await polls until INFO has a field with that value, and returns all of INFO.
func await(ctx context.Context, p *lab.Process, field, value string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	for {
		if fields, err := p.Fields(ctx); err == nil && fields[field] == value {
			return fields, nil
		}
		if err := p.Err(); err != nil {
			return nil, err
		}
		if err := lab.Sleep(ctx, pollPeriod); err != nil {
			return nil, fmt.Errorf("waiting for %s:%s: %w", field, value, err)
		}
	}
}

// checkKeys makes sure that a time is that of the whole job.
func (s *subject) checkKeys(ctx context.Context, p *lab.Process) error {
	n, err := p.Do(ctx, "DBSIZE").Int()
	if err == nil && n != s.keys {
		err = fmt.Errorf("%s has %d keys, not %d", p, n, s.keys)
	}
	return err
}

// number is 0 for a field that INFO lacks.
func number(fields map[string]string, name string) float64 {
	n, _ := strconv.ParseFloat(fields[name], 64)
	return n
}
