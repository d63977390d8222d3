package engine

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/picket-ha/picket/internal/logging"
	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/config"
	"github.com/picket-ha/picket/server/keyspace"
)

// Rehearsal loads stored data as a server does, though it has no files or
// clients of its own.
type Rehearsal struct {
	aof.Sink
	e *Engine
}

// NewRehearsal returns one that must be closed.
func NewRehearsal() (*Rehearsal, error) {
	log, err := logging.Open(logging.Options{}, io.Discard)
	if err != nil {
		return nil, err
	}
	cfg := config.Default()
	cfg.Dir, cfg.DumpFile, cfg.SaveRules = os.DevNull+".absent", "", nil
	e, err := New(cfg, log, noTransport{})
	if err != nil {
		return nil, err
	}
	return &Rehearsal{&replayer{e: e}, e}, nil
}

// Keys returns the data that has been loaded.
func (r *Rehearsal) Keys() *keyspace.Keyspace { return r.e.keys }

// Close frees it.
func (r *Rehearsal) Close() { r.e.Close() }

type noTransport struct{}

func (noTransport) Post(func())           {}
func (noTransport) Poll()                 {}
func (noTransport) Uptime() time.Duration { return 1 }

func (noTransport) Adopt(net.Conn, func(Conn) *Client) error { return errors.ErrUnsupported }
