package api

import (
	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/sentinel/config"
)

// New is Open for a configuration that is known to be good.
func New(cfg *config.Config, backend Backend, notifier *notify.Notifier, log zerolog.Logger) *Server {
	s, err := Open(cfg, backend, notifier, log)
	if err != nil {
		panic(err)
	}
	return s
}
