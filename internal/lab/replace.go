package lab

import (
	"fmt"
	"os"
)

// SetCommand makes a process that is not running start another program, on the
// config file and the directory that it has. It must not overlap other calls.
func (p *Process) SetCommand(command Command) { p.node.Command = command }

// Inherit gives a process that is not running the config file of another, as
// that has been rewritten, with only the address and the directory changed.
func (p *Process) Inherit(from *Process) error {
	text, err := os.ReadFile(from.ConfigFile())
	if err != nil {
		return fmt.Errorf("%s inherits from %s: %w", p, from, err)
	}
	if err := os.WriteFile(p.ConfigFile(), text, 0o600); err != nil {
		return err
	}
	return p.AppendConfig(commonConfig(p)...)
}
