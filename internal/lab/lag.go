package lab

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
)

const lagPassword = "picket-lab-lag"

// Lag makes a replica fall behind: it gets nothing more from any master until
// [Process.CatchUp] or a restart, yet goes on answering sentinels and clients.
//
// Freezing would not do, for the kernel buffers the stream and the replica
// reads it when it wakes. So Lag cuts the link, and gives the replica a wrong
// password for the next one.
func (p *Process) Lag(ctx context.Context) error {
	if err := p.Do(ctx, "CONFIG", "SET", "masterauth", lagPassword).Err(); err != nil {
		return fmt.Errorf("making %s lag: %w", p, err)
	}
	if err := p.Do(ctx, "CLIENT", "KILL", "TYPE", "master").Err(); err != nil {
		return fmt.Errorf("making %s lag: %w", p, err)
	}
	return nil
}

// CatchUp lets a lagging replica connect to its master again.
func (p *Process) CatchUp(ctx context.Context) error {
	if err := p.Do(ctx, "CONFIG", "SET", "masterauth", p.lab.spec.Password).Err(); err != nil {
		return fmt.Errorf("letting %s catch up: %w", p, err)
	}
	return nil
}

// forgetLag takes the wrong password out of the config file, where a
// sentinel's CONFIG REWRITE may have put it.
func (p *Process) forgetLag() error {
	text, err := os.ReadFile(p.ConfigFile())
	if err != nil || !strings.Contains(string(text), lagPassword) {
		return err
	}
	right := strconv.Quote(p.lab.spec.Password)
	fixed := strings.NewReplacer(strconv.Quote(lagPassword), right, lagPassword, right).Replace(string(text))
	return os.WriteFile(p.ConfigFile(), []byte(fixed), 0o600)
}

// KillAhead kills a master and ends the lag of its replicas, in such a way
// that they get none of what they missed from it.
func (p *Process) KillAhead(ctx context.Context, lagging ...*Process) error {
	p.Freeze()
	defer p.Kill()
	for _, replica := range lagging {
		if err := replica.CatchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// WaitLevel waits until a replica has all that master has now.
func (p *Process) WaitLevel(ctx context.Context, master *Process) error {
	goal, err := master.Info(ctx)
	if err != nil {
		return err
	}
	return Wait(ctx, fmt.Sprintf("%s to draw level with %s", p, master), func(ctx context.Context) error {
		info, err := p.Info(ctx)
		if err == nil && info.Offset < goal.Offset {
			err = fmt.Errorf("it is %d bytes behind", goal.Offset-info.Offset)
		}
		return err
	})
}
