package tlsconf

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"
)

// reloadPeriod is how often the files are looked at. Looking, unlike a watch on
// a directory, also follows the swapped links of a Kubernetes secret.
const reloadPeriod = time.Second

// Store holds the certificates in use. It is safe for concurrent use.
type Store struct {
	log     zerolog.Logger
	current atomic.Pointer[material]

	mu      sync.Mutex
	options Options
	// seen describes the files as they were before the last attempt to load them.
	seen string
	// failure is why that attempt failed, or empty.
	failure string
}

// Open reads the files that o names.
func Open(o Options, log zerolog.Logger) (*Store, error) {
	s := &Store{log: log}
	if err := s.Configure(o); err != nil {
		return nil, err
	}
	return s, nil
}

// Configure changes to other options. After an error the store is as it was.
func (s *Store) Configure(o Options) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := o.fingerprint()
	m, err := load(o)
	if err == nil {
		s.options, s.seen, s.failure = o, seen, ""
		s.current.Store(m)
	}
	return err
}

// Watch starts to follow the files, until stop is called. A nil store has none.
func (s *Store) Watch() (stop func()) {
	if s == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		tick := time.NewTicker(reloadPeriod)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				s.reload()
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// reload loads files that have changed. It keeps trying after a failure, whose
// cause may pass without a change, and logs each cause once.
func (s *Store) reload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.options.fingerprint()
	if seen == s.seen && s.failure == "" {
		return
	}
	s.seen = seen
	switch m, err := load(s.options); {
	case err == nil:
		s.failure = ""
		s.current.Store(m)
		s.log.Info().Msg("reloaded the TLS certificates")
	case err.Error() != s.failure:
		s.failure = err.Error()
		s.log.Warn().Err(err).Msg("cannot reload the TLS certificates; keeping those in use")
	}
}

func (o Options) fingerprint() string {
	paths, _ := authorityFiles(o.CADir) // loading reports the error
	var text []byte
	for _, path := range append(paths, o.CertFile, o.KeyFile, o.ClientCertFile, o.ClientKeyFile, o.CAFile) {
		if info, err := os.Stat(path); err == nil {
			text = fmt.Appendln(text, path, info.Size(), info.ModTime().UnixNano(), fileID(info))
		}
	}
	return string(text)
}

// fileID tells apart files that were given the same size and time.
func fileID(info os.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}
