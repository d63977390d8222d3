package handover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/replication"
)

const (
	replyBuffer = 4 << 10
	// A target that is not prepared is asked again after twice as long each time.
	firstRetry, lastRetry = time.Millisecond, 100 * time.Millisecond
)

// Stored is the status by which a target says that its files have the snapshot.
const Stored = "STORED"

// Target is where slots go.
type Target struct {
	Addr   group.Addr
	Access replication.Access
	Map    string
	Move   uint64
}

// link is the connection to a target. Its goroutines share only batches and
// progress with the export's owner.
type link struct {
	batches chan batch
	cancel  context.CancelCauseFunc
	wake    func()

	mu       sync.Mutex
	progress progress
}

type progress struct {
	accepted bool
	// confirmed counts the checkpoints that have been answered.
	confirmed int
	// stored says that one was answered by [Stored].
	stored bool
	err    error
}

func (l *link) read() progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.progress
}

func (l *link) report(change func(*progress)) {
	l.mu.Lock()
	change(&l.progress)
	l.mu.Unlock()
	l.wake()
}

// run carries batches until the link is cancelled or fails.
func (l *link) run(ctx context.Context, to Target) {
	conn, err := to.Access.Dial(ctx, to.Addr)
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
		err = l.converse(ctx, conn, to)
	}
	l.cancel(err)
	l.report(func(p *progress) { p.err = context.Cause(ctx) })
}

func (l *link) converse(ctx context.Context, conn net.Conn, to Target) error {
	replies := resp.NewReader(conn, replyBuffer)
	for _, request := range append(to.Access.Login(), to.request()) {
		if err := insist(ctx, conn, replies, request); err != nil {
			return err
		}
	}
	l.report(func(p *progress) { p.accepted = true })
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() { l.write(ctx, conn) })
	for {
		stored, err := readStatus(replies)
		if err != nil {
			l.cancel(err)
			return err
		}
		l.report(func(p *progress) { p.confirmed, p.stored = p.confirmed+1, p.stored || stored })
	}
}

func (t *Target) request() []string {
	return []string{"PICKET", "IMPORT", t.Map, strconv.FormatUint(t.Move, 10)}
}

// write leaves errors for the reader to meet, which may first get the target's reason.
func (l *link) write(ctx context.Context, conn net.Conn) {
	for {
		select {
		case b := <-l.batches:
			if _, err := b.parts.WriteTo(conn); err != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// refusal is an error reply.
type refusal string

func (r refusal) Error() string { return fmt.Sprintf("the target said: %.300s", string(r)) }

// insist repeats a request for as long as the answer is TRYAGAIN.
func insist(ctx context.Context, conn net.Conn, replies *resp.Reader, request []string) error {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		if _, err := conn.Write(resp.AppendCommand(nil, request...)); err != nil {
			return err
		}
		_, err := readStatus(replies)
		text, refused := errors.AsType[refusal](err)
		if refused && request[0] == "AUTH" { // the reply may repeat the password
			return errors.New("the target refused masteruser and masterauth")
		}
		if !strings.HasPrefix(string(text), "TRYAGAIN") {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// readStatus returns an error for any reply but OK and [Stored].
func readStatus(replies *resp.Reader) (stored bool, err error) {
	switch line, err := replies.ReadLine(); {
	case errors.Is(err, io.EOF):
		return false, errors.New("the target closed the connection")
	case err != nil || string(line) == "+OK":
		return false, err
	case string(line) == "+"+Stored:
		return true, nil
	default:
		return false, refusal(strings.TrimPrefix(string(line), "-"))
	}
}
