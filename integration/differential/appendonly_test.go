package differential

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

// One directory passes from a peer to picket, back, and to picket again. Each loads
// what the other has left, and adds to it.
func TestAppendOnlyFilesMoveBothWays(t *testing.T) {
	forEachPeer(t, func(t *testing.T, name string, peer lab.System) {
		picket := labtest.Picket(t)
		server := labtest.Server(t, peer, "appendonly yes", "aof-timestamp-enabled yes")
		c := dial(t, server, 2)
		c.do("FUNCTION", "LOAD", "#!lua name=kept\nredis.register_function('answer', function() return 42 end)")
		for round, next := range []lab.System{picket, peer, picket} {
			writeAll(c, round, &listFamily, &setFamily, &hashFamily)
			if round == 0 {
				if name == "valkey" { // its base is commands then, and Redis's a snapshot
					c.do("CONFIG", "SET", "aof-use-rdb-preamble", "no")
				}
				c.do("BGREWRITEAOF")
			}
			awaitField(t, server, "aof_rewrite_in_progress", "0")
			writeAll(c, round+10, &stringFamily, &sortedFamily, &streamFamily, &bitFamily)
			c.do("PUBLISH", "channel", "not data")
			c.do("EVAL", "redis.call('incr', 'a'); redis.call('rpush', 'b', redis.call('time')[2])", "0")
			want := c.contents()

			if err := server.Terminate(t.Context()); err != nil {
				t.Fatal(err)
			}
			if round == 1 {
				checkWithPeer(t, peer, server)
			}
			server.SetCommand(next.Server)
			if err := server.Spawn(); err != nil {
				t.Fatal(err)
			}
			awaitField(t, server, "loading", "0")
			c = dial(t, server, 2)
			if got := c.contents(); !maps.Equal(got, want) || len(want) < 10 {
				t.Fatalf("seed %d: %s has loaded\n%.80v\nwant\n%.80v", *seed, next.Name, got, want)
			}
			if got := c.do("FCALL", "answer", "0"); got.Int != 42 {
				t.Fatalf("%s has lost the function: %s", next.Name, show(got))
			}
		}
	})
}

func writeAll(c *client, round int, families ...*family) {
	for i, f := range families {
		c.do("SELECT", strconv.Itoa(i+round/10*4))
		g := generator{Rand: rand.New(rand.NewPCG(*seed, uint64(round*100+i))), family: f}
		for range *requests / 20 {
			c.do(g.request()...)
		}
	}
}

func awaitField(t *testing.T, p *lab.Process, name, want string) {
	t.Helper()
	err := lab.Wait(t.Context(), name+":"+want, func(ctx context.Context) error {
		fields, err := p.Fields(ctx)
		if err == nil && fields[name] != want {
			err = fmt.Errorf("it is %q", fields[name])
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// checkWithPeer runs redis-check-aof or valkey-check-aof.
func checkWithPeer(t *testing.T, peer lab.System, p *lab.Process) {
	t.Helper()
	checker := strings.TrimSuffix(peer.Server[0], "server") + "check-aof"
	out, err := exec.CommandContext(t.Context(), checker, filepath.Join(p.Dir(), "appendonlydir", "appendonly.aof.manifest")).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", checker, err, out)
	}
}
