package stock

import (
	"context"
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
)

const (
	readBuffer = 4 << 10
	// maxReplyBytes has room for the server section of INFO.
	maxReplyBytes = 64 << 10
	// A process that is dying may accept a connection and then drop it. So after
	// one that worked, a few are tried in quick succession.
	quickRedials = 3
	redialPause  = 10 * time.Millisecond
)

// ProbeConfig says how to reach stock sentinels, and whom to tell.
type ProbeConfig struct {
	// Dial must give up when ctx ends, and wrap the system's error.
	Dial        func(ctx context.Context, addr group.Addr) (net.Conn, error)
	Credentials func() (user, password string)
	// Found is told each round's findings. It must not block.
	Found func(name string, addr group.Addr, f Finding)
}

// Prober asks stock sentinels, once a [Round], whether they could be elected.
// It keeps one connection to each, for all groups, and so learns at once when
// the process ends. It is safe for concurrent use.
type Prober struct {
	cfg   ProbeConfig
	tasks sync.WaitGroup

	mu    sync.Mutex
	links map[group.Addr]*link
}

// link is the probing of one address. Prober.mu guards names.
type link struct {
	names map[string]bool
	stop  func()
}

// NewProber returns a prober that is idle. The caller must close it.
func NewProber(cfg ProbeConfig) *Prober { return &Prober{cfg: cfg, links: map[group.Addr]*link{}} }

// Probe replaces the addresses that are probed for a group.
func (p *Prober) Probe(name string, addrs []group.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, addr := range addrs {
		if p.links[addr] == nil {
			ctx, stop := context.WithCancel(context.Background())
			p.links[addr] = &link{names: map[string]bool{}, stop: stop}
			p.tasks.Go(func() { p.run(ctx, addr) })
		}
		p.links[addr].names[name] = true
	}
	for addr, l := range p.links {
		if !slices.Contains(addrs, addr) {
			delete(l.names, name)
		}
		if len(l.names) == 0 {
			l.stop()
			delete(p.links, addr)
		}
	}
}

// Close ends all probing. Probe must not be called during or after it.
func (p *Prober) Close() {
	p.mu.Lock()
	for _, l := range p.links {
		l.stop()
	}
	p.mu.Unlock()
	p.tasks.Wait()
}

func (p *Prober) names(addr group.Addr) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.links[addr]; l != nil {
		return slices.Collect(maps.Keys(l.names))
	}
	return nil
}

var errPicket = errors.New("the sentinel is picket")

func (p *Prober) run(ctx context.Context, addr group.Addr) {
	var redials int
	var refilled time.Time
	for ctx.Err() == nil {
		pause := time.After(Round)
		worked, err := p.converse(ctx, addr)
		if worked && time.Since(refilled) >= Round {
			redials, refilled = quickRedials, time.Now()
		}
		finding := NoAnswer
		switch {
		case errors.Is(err, syscall.ECONNREFUSED):
			finding = Refused
		case errors.Is(err, errPicket):
			finding = NotWatching
		case redials > 0 && !errors.Is(err, os.ErrDeadlineExceeded):
			redials--
			sleep(ctx, time.After(redialPause))
			continue
		}
		redials = 0
		for _, name := range p.names(addr) {
			if ctx.Err() == nil {
				p.cfg.Found(name, addr, finding)
			}
		}
		sleep(ctx, pause)
	}
}

func sleep(ctx context.Context, until <-chan time.Time) {
	select {
	case <-ctx.Done():
	case <-until:
	}
}

// converse probes over one connection until it fails. It reports whether it
// got any findings.
func (p *Prober) converse(ctx context.Context, addr group.Addr) (worked bool, err error) {
	dialing, cancel := context.WithTimeout(ctx, Round)
	defer cancel()
	conn, err := p.cfg.Dial(dialing, addr)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	c := conversation{conn, resp.NewReader(conn, readBuffer)}
	c.reader.MaxSize = maxReplyBytes
	if err := c.greet(p.cfg.Credentials()); err != nil {
		return false, err
	}
	for {
		names := p.names(addr)
		var request []byte
		for _, name := range names {
			request = resp.AppendCommand(request, "SENTINEL", "CKQUORUM", name)
		}
		replies, err := c.exchange(request, len(names))
		if err != nil {
			return worked, err
		}
		worked = true
		for i, name := range names {
			p.cfg.Found(name, addr, findingOf(replies[i]))
		}
		if err := c.idle(); err != nil {
			return worked, err
		}
	}
}

func findingOf(reply resp.Value) Finding {
	switch {
	case strings.HasPrefix(reply.Text, "OK"):
		return Electable
	case strings.HasPrefix(reply.Text, "NOQUORUM"):
		return Unelectable
	case strings.HasPrefix(reply.Text, "ERR No such "):
		return NotWatching
	}
	return NoAnswer
}

type conversation struct {
	conn   net.Conn
	reader *resp.Reader
}

// greet logs in, and makes sure that the sentinel is a stock one. A refused
// password shows in the replies that follow.
func (c conversation) greet(user, password string) error {
	var request []byte
	count := 1
	switch {
	case password == "":
	case user == "":
		request, count = resp.AppendCommand(request, "AUTH", password), 2
	default:
		request, count = resp.AppendCommand(request, "AUTH", user, password), 2
	}
	replies, err := c.exchange(resp.AppendCommand(request, "INFO", "server"), count)
	if err == nil && strings.Contains(replies[count-1].Text, "\npicket_version:") {
		return errPicket
	}
	return err
}

func (c conversation) exchange(request []byte, count int) ([]resp.Value, error) {
	if err := c.conn.SetDeadline(time.Now().Add(Round)); err != nil {
		return nil, err
	}
	if _, err := c.conn.Write(request); err != nil {
		return nil, err
	}
	replies := make([]resp.Value, count)
	for i := range replies {
		var err error
		if replies[i], err = c.reader.ReadValue(); err != nil {
			return nil, err
		}
	}
	return replies, nil
}

// idle waits out a round, unless the connection ends first.
func (c conversation) idle() error {
	if err := c.conn.SetDeadline(time.Now().Add(Round)); err != nil {
		return err
	}
	_, err := c.conn.Read(make([]byte, 1))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil
	case err == nil:
		return errors.New("the sentinel spoke unasked")
	}
	return err
}
