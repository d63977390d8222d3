package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/chaos/history"
	"github.com/picket-ha/picket/internal/chaos/workload"
	"github.com/picket-ha/picket/internal/lab"
)

// ledger has the journal of every unique write in a group's life.
type ledger struct {
	accounts []account
	// checked is how many of the accounts have been read back at least once.
	checked int
	// perWindow is how many accounts one window has.
	perWindow int
}

type account struct {
	*history.Journal
	// excused is set if every copy of the key was destroyed.
	excused bool
}

func (l *ledger) add(w *workload.Window) {
	l.perWindow = len(w.Journals)
	for _, j := range w.Journals {
		l.accounts = append(l.accounts, account{Journal: j})
	}
}

// excuse marks all writes so far as lost through no fault of the group.
func (l *ledger) excuse() {
	for i := range l.accounts {
		l.accounts[i].excused = true
	}
	l.checked = 0
}

func (l *ledger) all() []account { return l.accounts }

// recent returns the accounts that have not been read back, and the few before
// them. A server loses the end of its history, so if these are whole, the rest
// very likely are too, and can wait for the last check.
func (l *ledger) recent() []account {
	return l.accounts[max(0, l.checked-l.perWindow):]
}

// settle notes that all accounts have been read back, and drops the excused.
func (l *ledger) settle() {
	l.accounts = slices.DeleteFunc(l.accounts, func(a account) bool { return a.excused })
	l.checked = len(l.accounts)
}

// fetch returns the value of each account's key on a server, "" for none.
// onConnect, unless nil, prepares the connection.
func fetch(ctx context.Context, server *lab.Process, onConnect func(context.Context, *redis.Conn) error, accounts []account) ([]string, error) {
	const batch = 500
	opt := server.Options()
	opt.OnConnect = onConnect
	client := redis.NewClient(opt)
	defer client.Close()
	var values []string
	for chunk := range slices.Chunk(accounts, batch) {
		pipe, replies := client.Pipeline(), make([]*redis.StringCmd, len(chunk))
		for i, a := range chunk {
			replies[i] = pipe.Get(ctx, a.Key)
		}
		if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
			return nil, fmt.Errorf("%s: %w", server, err)
		}
		for _, reply := range replies {
			if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) {
				return nil, fmt.Errorf("%s: %w", server, err)
			}
			values = append(values, reply.Val())
		}
	}
	return values, nil
}

// agree fails unless each replica has the master's value of each account.
func agree(ctx context.Context, master *lab.Process, replicas []*lab.Process, onReplica func(context.Context, *redis.Conn) error, accounts []account) error {
	want, err := fetch(ctx, master, workload.RefuseReplica, accounts)
	if err != nil {
		return err
	}
	for _, replica := range replicas {
		got, err := fetch(ctx, replica, onReplica, accounts)
		if err != nil {
			return err
		}
		for i, a := range accounts {
			if got[i] != want[i] {
				return fmt.Errorf("%s differs from the master in %s", replica, a.Key)
			}
		}
	}
	return nil
}
