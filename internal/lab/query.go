package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/picket-ha/picket/internal/group"
)

// queryTimeout bounds one exchange of a client from [Process.Options].
const queryTimeout = 5 * time.Second

// Options returns the settings of a plain client of this process: RESP2, no
// retries, and the group's password.
func (p *Process) Options() *redis.Options {
	opt := &redis.Options{
		Addr:                     p.Addr.String(),
		Dialer:                   p.lab.spec.Network.Dial,
		Protocol:                 2,
		MaxRetries:               -1,
		DialerRetries:            1,
		DialTimeout:              queryTimeout,
		ReadTimeout:              queryTimeout,
		WriteTimeout:             queryTimeout,
		ContextTimeoutEnabled:    true,
		DisableIdentity:          true,
		PipelinePoolSize:         -1,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if !p.Sentinel {
		opt.Password = p.lab.spec.Password
	}
	return opt
}

// Client returns a new client of this process. The caller closes it.
func (p *Process) Client() *redis.Client { return redis.NewClient(p.Options()) }

// Do runs one command on a connection of its own, so that no earlier failure
// colours the result. But see [Reusing].
func (p *Process) Do(ctx context.Context, args ...any) *redis.Cmd {
	cmd := redis.NewCmd(ctx, args...)
	_ = p.process(ctx, cmd) // the error is in cmd
	return cmd
}

func (p *Process) process(ctx context.Context, cmd redis.Cmder) error {
	client, giveBack := p.borrow(ctx)
	err := client.Process(ctx, cmd)
	if giveBack(err); err != nil {
		return fmt.Errorf("%s: %w", p, err)
	}
	return nil
}

// WaitUp waits until the process answers, be it with an error.
func (p *Process) WaitUp(ctx context.Context) error {
	return Wait(ctx, p.String()+" to answer", func(ctx context.Context) error {
		if err := p.Err(); err != nil {
			return err
		}
		if err := p.Do(ctx, "PING").Err(); err != nil && !IsReply(err) {
			return err
		}
		return nil
	})
}

// IsReply reports whether err is a node's answer, rather than the lack of one.
func IsReply(err error) bool {
	var reply redis.Error
	return errors.As(err, &reply)
}

func (p *Process) infoText(ctx context.Context) (string, error) {
	cmd := redis.NewStringCmd(ctx, "INFO")
	err := p.process(ctx, cmd)
	return cmd.Val(), err
}

// Info returns what a server's INFO says of its replication.
func (p *Process) Info(ctx context.Context) (*group.Info, error) {
	text, err := p.infoText(ctx)
	if err != nil {
		return nil, err
	}
	return group.ParseInfo(text)
}

// Fields returns every field of a server's or a sentinel's INFO.
func (p *Process) Fields(ctx context.Context) (map[string]string, error) {
	text, err := p.infoText(ctx)
	return maps.Collect(group.InfoFields(text)), err
}

// NamedMaster returns the server that this sentinel tells clients to use.
func (p *Process) NamedMaster(ctx context.Context) (*Process, error) {
	return p.MasterOf(ctx, MasterName)
}

// MasterOf is [Process.NamedMaster] for any group, such as a shard.
func (p *Process) MasterOf(ctx context.Context, name string) (*Process, error) {
	cmd := redis.NewStringSliceCmd(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", name)
	if err := p.process(ctx, cmd); err != nil {
		return nil, err
	}
	if words := cmd.Val(); len(words) == 2 {
		if addr, err := group.NewAddr(words[0], words[1]); err == nil && p.lab.At(addr) != nil {
			return p.lab.At(addr), nil
		}
	}
	return nil, fmt.Errorf("%s names %q, which is not in the lab", p, cmd.Val())
}

// Entry is a master, a replica or a sentinel as a sentinel describes it.
type Entry map[string]string

// Flagged reports whether the entry has any of the flags.
func (e Entry) Flagged(flags ...string) bool {
	return slices.ContainsFunc(strings.Split(e["flags"], ","), func(f string) bool { return slices.Contains(flags, f) })
}

// MasterEntry returns this sentinel's reply to SENTINEL MASTER.
func (p *Process) MasterEntry(ctx context.Context) (Entry, error) {
	cmd := redis.NewMapStringStringCmd(ctx, "SENTINEL", "MASTER", MasterName)
	err := p.process(ctx, cmd)
	return cmd.Val(), err
}

// Entries returns this sentinel's reply to SENTINEL REPLICAS or SENTINEL
// SENTINELS, by address.
func (p *Process) Entries(ctx context.Context, subcommand string) (map[group.Addr]Entry, error) {
	cmd := redis.NewMapStringStringSliceCmd(ctx, "SENTINEL", subcommand, MasterName)
	if err := p.process(ctx, cmd); err != nil {
		return nil, err
	}
	entries := map[group.Addr]Entry{}
	for _, e := range cmd.Val() {
		addr, err := group.NewAddr(e["ip"], e["port"])
		if err != nil {
			return nil, fmt.Errorf("%s, SENTINEL %s: %w", p, subcommand, err)
		}
		entries[addr] = e
	}
	return entries, nil
}
