package chaos

import (
	"context"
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
}

type account struct {
	*history.Journal
	// excused is set if every copy of the key was destroyed.
	excused bool
}

func (l *ledger) add(w *workload.Window) {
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
	const overlap = 2 * hosts
	return l.accounts[max(0, l.checked-overlap):]
}

// settle notes that all accounts have been read back, and drops the excused.
func (l *ledger) settle() {
	l.accounts = slices.DeleteFunc(l.accounts, func(a account) bool { return a.excused })
	l.checked = len(l.accounts)
}

// fetch returns the value of each account's key on a server, "" for none.
func fetch(ctx context.Context, server *lab.Process, asMaster bool, accounts []account) ([]string, error) {
	const batch = 100
	opt := server.Options()
	if asMaster {
		opt.OnConnect = workload.RefuseReplica
	}
	client := redis.NewClient(opt)
	defer client.Close()
	var values []string
	for chunk := range slices.Chunk(accounts, batch) {
		keys := make([]string, len(chunk))
		for i, a := range chunk {
			keys[i] = a.Key
		}
		replies, err := client.MGet(ctx, keys...).Result()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", server, err)
		}
		if len(replies) != len(keys) {
			return nil, fmt.Errorf("%s answers MGET of %d keys with %d values", server, len(keys), len(replies))
		}
		for _, reply := range replies {
			value, _ := reply.(string)
			values = append(values, value)
		}
	}
	return values, nil
}

// agree fails unless every replica has the master's value of each account.
func agree(ctx context.Context, l *lab.Lab, master *lab.Process, accounts []account) error {
	want, err := fetch(ctx, master, true, accounts)
	if err != nil {
		return err
	}
	for _, replica := range l.Replicas(master) {
		got, err := fetch(ctx, replica, false, accounts)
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
