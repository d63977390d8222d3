package workload

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/chaos/history"
	"github.com/picket-ha/picket/internal/lab"
)

// job is what one client does, again and again.
type job struct {
	role       string
	journal    int // which of a window's journals is this writer's
	interval   time.Duration
	timeout    time.Duration
	masterOnly bool
	step       func(context.Context, *client, *Window) error
}

type client struct {
	job
	name    string
	options *redis.FailoverOptions
	redis   *redis.Client
	turns   int // picks the next register

	// Guarded by Workload.mu.
	served  time.Time // when the latest successful command began
	lastErr error
}

var errNotConnected = errors.New("no connection")

// poolSize is how many failed dials go-redis takes before it falls back to one
// try a second, which would be measured as the group's fault. So a client is
// replaced before that. A larger pool would not do: while no sentinel answers,
// every command builds three of them, and starves the machine.
const poolSize = 256

func (j job) failoverOptions(l *lab.Lab, dial Dialer) *redis.FailoverOptions {
	opt := l.FailoverOptions(j.timeout)
	opt.PoolSize = poolSize
	// DialTimeout covers the lookup as well as the dial. go-redis leaves a
	// silent sentinel only if two tries fail before that time is up.
	opt.DialTimeout = 5 * lab.DefaultTimeout
	opt.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, lab.DefaultTimeout)
		defer cancel()
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errNotConnected, err)
		}
		return conn, nil
	}
	if j.masterOnly {
		opt.OnConnect = RefuseReplica
	}
	return opt
}

// RefuseReplica is the check that Sentinel asks of clients as they connect. A
// sentinel that is behind can name a node that is a replica by now, and a
// replica's reads are stale by design. A node that passes, and is demoted
// later, must close the connection.
func RefuseReplica(ctx context.Context, conn *redis.Conn) error {
	role, err := conn.Do(ctx, "ROLE").Slice()
	if err != nil {
		return err
	}
	// go-redis calls this for its connections to sentinels too.
	if len(role) == 0 || role[0] != "master" && role[0] != "sentinel" {
		return fmt.Errorf("connected to a node that is no master: %v", role)
	}
	return nil
}

// refusals are the error codes by which a server says that it did not run a
// command. Any other error leaves the outcome open.
var refusals = []string{"READONLY", "LOADING", "MASTERDOWN", "NOREPLICAS", "TRYAGAIN", "MISCONF", "OOM"}

func outcome(err error) history.Outcome {
	if err == nil {
		return history.Acknowledged
	}
	code, _, _ := strings.Cut(err.Error(), " ")
	// With retries off, no dial follows the sending of a command.
	if errors.Is(err, errNotConnected) || lab.IsReply(err) && slices.Contains(refusals, code) {
		return history.Refused
	}
	return history.Unknown
}

func (w *Workload) appendEntry(ctx context.Context, c *client, win *Window) error {
	journal := win.Journals[c.journal]
	err := c.redis.Append(ctx, journal.Key, journal.Next()).Err()
	journal.Record(outcome(err))
	w.mu.Lock()
	defer w.mu.Unlock()
	win.Writes = append(win.Writes, Write{At: time.Now(), Outcome: outcome(err)})
	return err
}

func (w *Workload) writeRegister(ctx context.Context, c *client, win *Window) error {
	w.mu.Lock()
	win.lastValue++
	value := win.lastValue
	w.mu.Unlock()
	return w.onRegister(c, win, func(key string) (history.Op, error) {
		return history.Op{Write: true, Value: value}, c.redis.Set(ctx, key, value, 0).Err()
	})
}

func (w *Workload) readRegister(ctx context.Context, c *client, win *Window) error {
	return w.onRegister(c, win, func(key string) (history.Op, error) {
		text, err := c.redis.Get(ctx, key).Result()
		if errors.Is(err, redis.Nil) {
			return history.Op{}, nil
		}
		value, notNumber := strconv.ParseInt(text, 10, 64)
		if notNumber != nil {
			value = -1 // nobody writes this, so the check fails
		}
		return history.Op{Value: value}, err
	})
}

// onRegister times and records one command on the client's next register.
func (w *Workload) onRegister(c *client, win *Window, command func(key string) (history.Op, error)) error {
	c.turns++
	register := c.turns % registers
	call := time.Since(win.Start)
	op, err := command(win.prefix + "register:" + strconv.Itoa(register))
	op.Client, op.Call, op.Return, op.Outcome = c.name, call, time.Since(win.Start), outcome(err)
	w.mu.Lock()
	defer w.mu.Unlock()
	win.Registers[register] = append(win.Registers[register], op)
	return err
}
