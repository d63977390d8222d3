package relay

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/replication"
)

const (
	// A peer has patience to answer a request, and a second more for each slowestRate bytes.
	patience    = 10 * time.Second
	slowestRate = 1 << 20
	// redialPause follows a failed attempt to connect. Messages queue meanwhile.
	redialPause = 100 * time.Millisecond
	replyBuffer = 4 << 10
	// requestOverhead is what a request counts towards MaxQueued, beyond its bytes.
	requestOverhead = 64
)

var (
	errFull   = errors.New("its queue is full")
	errSilent = errors.New("it does not answer")
)

// peer is the way to one node.
type peer struct {
	relay  *Relay
	addr   group.Addr
	mapID  string
	wake   chan struct{}
	cancel context.CancelFunc // the relay's owner's; nil until the goroutine is started

	mu     sync.Mutex
	access replication.Access
	// queue holds the requests that are not answered, of which the first so many are written.
	queue   []request
	written int
	size    int
	// failing is set from a loss until the peer has caught up.
	failing bool
}

func (p *peer) add(req request, access replication.Access) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.access = access; p.size > 0 && p.size+len(req.bytes) > MaxQueued {
		p.lose(req, errFull)
		return
	}
	p.queue, p.size = append(p.queue, req), p.size+len(req.bytes)+requestOverhead
	p.signal()
}

func (p *peer) signal() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// lose needs mu.
func (p *peer) lose(req request, cause error) {
	p.relay.dropped.Add(int64(req.messages))
	if !p.failing {
		p.failing = true
		p.relay.host.Failing(p.addr, cause)
	}
}

// settle takes the first n requests off the queue: as delivered, unless there is a cause. It needs mu.
func (p *peer) settle(n int, cause error) {
	for _, req := range p.queue[:n] {
		if p.size -= len(req.bytes) + requestOverhead; cause != nil {
			p.lose(req, cause)
		} else {
			p.relay.delivered.Add(int64(req.messages))
			p.failing = p.failing && p.size > 0
		}
	}
	clear(p.queue[:n])
	p.queue, p.written = p.queue[n:], max(p.written-n, 0)
}

// run connects whenever there is something to send, until ctx ends.
func (p *peer) run(ctx context.Context) {
	for ctx.Err() == nil {
		p.mu.Lock()
		access, waiting := p.access, len(p.queue)
		p.mu.Unlock()
		if waiting == 0 {
			select {
			case <-p.wake:
			case <-ctx.Done():
			}
			continue
		}
		greeted, err := p.connect(ctx, access)
		if ctx.Err() != nil {
			return
		}
		p.mu.Lock()
		if greeted {
			waiting = p.written // the others can still go
		}
		p.settle(waiting, err)
		p.mu.Unlock()
		if !greeted || waiting == 0 {
			select {
			case <-time.After(redialPause):
			case <-ctx.Done():
			}
		}
	}
}

// connect carries requests over one connection until that fails.
func (p *peer) connect(parent context.Context, access replication.Access) (greeted bool, err error) {
	conn, err := access.Dial(parent, p.addr)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { conn.Close() })
	l := &link{peer: p, conn: conn, replies: resp.NewReader(conn, replyBuffer)}
	l.watchdog = time.AfterFunc(patience, func() { cancel(errSilent) })
	defer l.watchdog.Stop()
	if err := l.greet(access); err != nil {
		cancel(err)
		return false, context.Cause(ctx)
	}
	var reader sync.WaitGroup
	reader.Go(func() { cancel(l.read()) })
	cancel(l.write(ctx))
	reader.Wait()
	return true, context.Cause(ctx)
}

// link is one connection to a peer.
type link struct {
	*peer
	conn    net.Conn
	replies *resp.Reader
	// watchdog ends the link unless the oldest request is answered in time.
	watchdog *time.Timer
}

// greet logs in, and finds out with an empty batch whether the peer takes any.
func (l *link) greet(access replication.Access) error {
	for _, login := range access.Login() {
		if refusal, err := l.ask(resp.AppendCommand(nil, login...)); err != nil {
			return err
		} else if refusal != nil { // it may repeat the password
			return errors.New("it refused masteruser and masterauth")
		}
	}
	refusal, err := l.ask(new(Batch).request(l.mapID).bytes)
	return errors.Join(refusal, err)
}

func (l *link) ask(request []byte) (refusal, err error) {
	if _, err := l.conn.Write(request); err != nil {
		return nil, err
	}
	return l.answer()
}

func (l *link) answer() (refusal, err error) {
	line, err := l.replies.ReadLine()
	if err == nil && string(line) != "+OK" {
		refusal = errors.New("it said " + string(line))
	}
	return refusal, err
}

// watch sets the watchdog for the oldest request that is written. It needs mu.
func (l *link) watch() {
	if l.written == 0 {
		l.watchdog.Stop()
	} else {
		l.watchdog.Reset(patience + time.Duration(len(l.queue[0].bytes)/slowestRate)*time.Second)
	}
}

func (l *link) write(ctx context.Context) error {
	for ctx.Err() == nil {
		if unsent := l.takeUnsent(); len(unsent) > 0 {
			if _, err := unsent.WriteTo(l.conn); err != nil {
				return err
			}
			continue
		}
		select {
		case <-l.wake:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (l *link) takeUnsent() (unsent net.Buffers) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, req := range l.queue[l.written:] {
		unsent = append(unsent, req.bytes)
	}
	if l.written = len(l.queue); l.written == len(unsent) {
		l.watch()
	}
	return unsent
}

func (l *link) read() error {
	for {
		refusal, err := l.answer()
		if err != nil {
			return err
		}
		l.mu.Lock()
		asked := l.written > 0
		if asked {
			l.settle(1, refusal)
			l.watch()
		}
		l.mu.Unlock()
		if !asked {
			return errors.New("it spoke unasked")
		}
	}
}
