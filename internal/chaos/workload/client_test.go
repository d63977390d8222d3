package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"testing"

	"github.com/picket-ha/picket/internal/chaos/history"
	"github.com/picket-ha/picket/internal/lab/routed"
)

// reply is an error that a server sent.
type reply string

func (r reply) Error() string { return string(r) }
func (reply) RedisError()     {}

func TestOutcome(t *testing.T) {
	for _, tc := range []struct {
		err  error
		want history.Outcome
	}{
		{nil, history.Acknowledged},
		{reply("READONLY You can't write against a read only replica."), history.Refused},
		{reply("LOADING Redis is loading the dataset in memory"), history.Refused},
		{fmt.Errorf("%w: %w", errNotConnected, context.DeadlineExceeded), history.Refused},
		{routed.Reply("CLUSTERDOWN The cluster is down"), history.Refused},
		{reply("UNBLOCKED force unblock from blocking operation"), history.Unknown},
		{reply("ERR something new"), history.Unknown},
		{errors.New("READONLY, but not from a server"), history.Unknown},
		{context.DeadlineExceeded, history.Unknown},
		{io.EOF, history.Unknown},
		{syscall.ECONNRESET, history.Unknown},
	} {
		if got := outcome(tc.err); got != tc.want {
			t.Errorf("%v: outcome %d, want %d", tc.err, got, tc.want)
		}
	}
}
