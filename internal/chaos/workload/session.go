package workload

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/routed"
	"github.com/picket-ha/picket/internal/resp"
)

// session is a client's way to the servers. It sends nothing twice that may have run.
type session interface {
	append(ctx context.Context, key, text string) error
	set(ctx context.Context, key string, value int64) error
	// get returns 0 for a key that is not there.
	get(ctx context.Context, key string) (int64, error)
	close()
}

// garbled is a value that nobody writes, so reading it fails the check.
const garbled = -1

func number(text string) int64 {
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return garbled
	}
	return value
}

// failoverSession is a stock client that asks the sentinels for the master.
type failoverSession struct {
	redis  *redis.Client
	unbind func() bool
}

// poolSize is how many failed dials go-redis takes before it falls back to one
// try a second, which would be measured as the group's fault. So a client is
// replaced before that. A larger pool would not do: while no sentinel answers,
// every command builds three of them, and starves the machine.
const poolSize = 256

func (j job) openFailover(ctx context.Context, l *lab.Lab, dial Dialer) session {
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
	rdb := redis.NewFailoverClient(opt)
	return failoverSession{rdb, context.AfterFunc(ctx, func() { _ = rdb.Close() })}
}

func (s failoverSession) append(ctx context.Context, key, text string) error {
	return s.redis.Append(ctx, key, text).Err()
}

func (s failoverSession) set(ctx context.Context, key string, value int64) error {
	return s.redis.Set(ctx, key, value, 0).Err()
}

func (s failoverSession) get(ctx context.Context, key string) (int64, error) {
	text, err := s.redis.Get(ctx, key).Result()
	if errors.Is(err, redis.Nil) {
		return 0, nil
	}
	return number(text), err
}

func (s failoverSession) close() {
	s.unbind()
	_ = s.redis.Close()
}

// clusterSession keeps each register in two keys, and appends every other entry
// in two halves, so that the checks see a command or a transaction that is torn.
type clusterSession struct {
	client  *routed.Client
	appends int
}

const twin = ":twin"

func (j job) openCluster(l *lab.Lab, dial Dialer, stale time.Duration) session {
	return &clusterSession{client: routed.New(routed.Options{
		Seeds: lab.Addrs(l.Servers), Dial: dial, DialTimeout: lab.DefaultTimeout, Timeout: j.timeout, Stale: stale,
	})}
}

func (s *clusterSession) append(ctx context.Context, key, text string) error {
	commands := [][]string{{"APPEND", key, text}}
	if s.appends++; s.appends%2 == 0 {
		commands = [][]string{{"MULTI"}, {"APPEND", key, text[:len(text)/2]}, {"APPEND", key, text[len(text)/2:]}, {"EXEC"}}
	}
	reply, err := s.client.Do(ctx, routed.SlotOf(key), commands...)
	for _, part := range reply.Elems {
		if part.Kind == resp.KindError {
			return fmt.Errorf("within a transaction: %s", part.Text)
		}
	}
	return err
}

func (s *clusterSession) set(ctx context.Context, key string, value int64) error {
	text := strconv.FormatInt(value, 10)
	_, err := s.client.Do(ctx, routed.SlotOf(key), []string{"MSET", key, text, key + twin, text})
	return err
}

func (s *clusterSession) get(ctx context.Context, key string) (int64, error) {
	reply, err := s.client.Do(ctx, routed.SlotOf(key), []string{"MGET", key, key + twin})
	switch pair := reply.Elems; {
	case len(pair) != 2 || pair[0].Text != pair[1].Text:
		return garbled, err
	case pair[0].Kind == resp.KindNull:
		return 0, err
	default:
		return number(pair[0].Text), err
	}
}

func (s *clusterSession) close() { s.client.Close() }
