package api

import (
	"context"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/web"
)

// Gate admits to a page those who may run a subcommand of PICKET.
func (s *Server) Gate(subcommand string) web.Gate {
	call := [][]byte{[]byte("picket"), []byte(subcommand)}
	spec, _ := s.table.ResolveOriginal(call) // the table has it
	rule := web.Rule{Command: spec.ID, Call: call, Protected: s.config.ProtectedMode, Public: spec.Flags&command.Admin == 0}
	return func(_ context.Context, v web.Visitor) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return v.Admit(s.auth, rule)
	}
}
