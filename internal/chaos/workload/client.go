package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/chaos/history"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/routed"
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
	open    func(context.Context) session
	session session
	rng     *rand.Rand
	turns   int // picks the next register

	// Guarded by Workload.mu.
	served  time.Time // when the latest successful command began
	lastErr error
}

var errNotConnected = routed.ErrNotSent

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
var refusals = []string{"READONLY", "LOADING", "MASTERDOWN", "NOREPLICAS", "TRYAGAIN", "MISCONF", "OOM", "MOVED", "ASK", "CLUSTERDOWN"}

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
	tag := w.pickTag(c)
	journal := win.Journals[tag*w.writers+c.journal]
	err := c.session.append(ctx, journal.Key, journal.Next())
	journal.Record(outcome(err))
	w.mu.Lock()
	defer w.mu.Unlock()
	win.Writes = append(win.Writes, Write{At: time.Now(), Outcome: outcome(err), Slot: routed.SlotOf(journal.Key)})
	return err
}

// pickTag draws every other time from the tags that are favoured, if any are.
func (w *Workload) pickTag(c *client) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.favoured) > 0 && c.rng.IntN(2) == 0 {
		return w.favoured[c.rng.IntN(len(w.favoured))]
	}
	return c.rng.IntN(len(w.tags))
}

func (w *Workload) writeRegister(ctx context.Context, c *client, win *Window) error {
	w.mu.Lock()
	win.lastValue++
	value := win.lastValue
	w.mu.Unlock()
	return w.onRegister(c, win, func(key string) (history.Op, error) {
		return history.Op{Write: true, Value: value}, c.session.set(ctx, key, value)
	})
}

func (w *Workload) readRegister(ctx context.Context, c *client, win *Window) error {
	return w.onRegister(c, win, func(key string) (history.Op, error) {
		value, err := c.session.get(ctx, key)
		return history.Op{Value: value}, err
	})
}

// onRegister times and records one command on the client's next register.
func (w *Workload) onRegister(c *client, win *Window, command func(key string) (history.Op, error)) error {
	c.turns++
	tag, each := w.pickTag(c), len(win.Registers)/len(w.tags)
	register := tag*each + c.turns%each
	call := time.Since(win.Start)
	op, err := command(win.prefix + w.tags[tag] + "register:" + strconv.Itoa(register))
	op.Client, op.Call, op.Return, op.Outcome = c.name, call, time.Since(win.Start), outcome(err)
	w.mu.Lock()
	defer w.mu.Unlock()
	win.Registers[register] = append(win.Registers[register], op)
	return err
}
