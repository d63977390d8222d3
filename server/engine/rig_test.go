package engine

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/config"
	"github.com/picket-ha/picket/server/disk/disktest"
)

// rig is an engine on a simulated disk. The test is its loop.
type rig struct {
	*Engine
	t      *testing.T
	posted chan func()
	client *Client
	conn   *slowConn
	exited bool
}

type rigTransport struct {
	soloTransport
	posted chan func()
}

func (t rigTransport) Post(f func()) { t.posted <- f }

// slowConn takes nothing while it is blocked.
type slowConn struct {
	memoryConn
	blocked bool
}

func (c *slowConn) Write(p []byte) (int, error) {
	if c.blocked {
		return 0, nil
	}
	return c.memoryConn.Write(p)
}

// rigDir exists only on a simulated disk.
const rigDir = "/nonexistent/picket"

func newDisk() *disktest.Disk { return disktest.New(rigDir) }

// openRig takes directives as on the command line.
func openRig(t *testing.T, d *disktest.Disk, args ...string) (*rig, error) {
	t.Helper()
	cfg, _, err := config.Load(append([]string{"--enable-debug-command", "yes"}, args...), nil)
	if err != nil {
		t.Fatal(err)
	}
	cfg.Dir, cfg.Disk = rigDir, d
	log, err := cfg.OpenLog(io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, posted: make(chan func(), 1<<12)}
	if r.Engine, err = New(cfg, log, rigTransport{posted: r.posted}); err != nil {
		return nil, err
	}
	t.Cleanup(r.Close)
	r.client, r.conn = r.connect()
	return r, nil
}

// newRig returns once the data is loaded.
func newRig(t *testing.T, d *disktest.Disk, args ...string) *rig {
	t.Helper()
	r, err := openRig(t, d, args...)
	if err != nil {
		t.Fatal(err)
	}
	if r.until("the data is loaded", func() bool { return r.loading == nil || r.exited }); r.exited {
		t.Fatal(r.Err())
	}
	return r
}

func (r *rig) connect() (*Client, *slowConn) {
	conn := &slowConn{remote: netip.MustParseAddrPort("127.0.0.1:1")}
	return r.Accept(conn), conn
}

// step takes one turn, and returns how long the next may wait.
func (r *rig) step() (wait time.Duration) {
	for len(r.posted) > 0 {
		(<-r.posted)()
	}
	if !r.exited {
		wait, r.exited = r.EndTurn()
	}
	return wait
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); {
		if time.Now().After(deadline) {
			r.t.Fatalf("timed out waiting until %s", what)
		}
		if wait := r.step(); wait > 0 && !holds() {
			select {
			case f := <-r.posted:
				f()
			case <-time.After(wait):
			}
		}
	}
}

// do returns the reply to an inline request: its text, after "-" for an error.
func (r *rig) do(format string, args ...any) string {
	r.t.Helper()
	r.conn.written = r.conn.written[:0]
	r.client.Received(fmt.Appendf(nil, format+"\r\n", args...))
	r.until("the reply comes", func() bool { return len(r.conn.written) > 0 || r.exited })
	if r.exited {
		return "exited"
	}
	v, err := resp.NewReader(bytes.NewReader(r.conn.written), 4096).ReadValue()
	if err != nil {
		r.t.Fatal(err)
	}
	return choose(v.Kind == resp.KindError, "-", "") + v.Text
}

// want checks how the reply starts.
func (r *rig) want(line, start string) {
	r.t.Helper()
	if got := r.do("%s", line); !strings.HasPrefix(got, start) {
		r.t.Fatalf("%s: got %.200q, want %q", line, got, start)
	}
}

func (r *rig) field(name string) string {
	r.t.Helper()
	return maps.Collect(group.InfoFields(r.do("INFO")))[name]
}

func (r *rig) wantField(name, want string) {
	r.t.Helper()
	if got := r.field(name); got != want {
		r.t.Fatalf("INFO has %s:%s, want %s", name, got, want)
	}
}

func (r *rig) awaitSave() {
	r.t.Helper()
	r.until("the save has ended", func() bool { return r.saves.background == nil && r.files.running == nil })
}
