package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

// withHosts makes command see hosts as /etc/hosts, in a mount namespace of its own.
func withHosts(hosts string, command lab.Command) lab.Command {
	return slices.Concat(lab.Command{"unshare", "-rm", "sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, hosts}, command)
}

// moving puts host i at 127.0.N.i+1. The lab knows the addresses of subnet 1,
// and is led to those of the present one.
type moving struct {
	lab.Loopback
	subnet atomic.Int32
}

func (*moving) IP(seat lab.Seat) string { return fmt.Sprint("127.0.1.", seat.Host+1) }

func (m *moving) now(addr string) string {
	return strings.Replace(addr, "127.0.1.", fmt.Sprintf("127.0.%d.", m.subnet.Load()), 1)
}

func (m *moving) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	return m.Loopback.Dial(ctx, network, m.now(addr))
}

func TestAllAddressesChangeBehindHostnames(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		hosts := filepath.Join(t.TempDir(), "hosts")
		network := new(moving)
		move := func() {
			network.subnet.Add(1)
			var lines strings.Builder
			for i := range 3 {
				fmt.Fprintf(&lines, "%s host-%d.test\n", network.now(network.IP(lab.Seat{Host: i})), i)
			}
			must(t, os.WriteFile(hosts, []byte(lines.String()), 0o600))
		}
		move()
		probe := withHosts(hosts, lab.Command{"true"})
		if out, err := exec.CommandContext(t.Context(), probe[0], probe[1:]...).CombinedOutput(); err != nil {
			labtest.Skip(t, fmt.Errorf("no mount namespaces: %w: %s", err, out))
		}

		system := kind.system(t)
		system.Server, system.Sentinel = withHosts(hosts, system.Server), withHosts(hosts, system.Sentinel)
		spec := system.Spec()
		spec.Network = network
		r := unstarted(t, spec)
		first := r.Servers[0]
		for _, p := range r.Processes() {
			// As in a pod, each listens on whatever address it has.
			r.editConfig(p, "bind "+p.Addr.Host, "bind "+hostname(p), hostAndPort(first.Addr), fmt.Sprint(hostname(first), " ", first.Addr.Port))
			if p.Sentinel {
				must(t, p.AppendConfig("sentinel resolve-hostnames yes", "sentinel announce-hostnames yes", "sentinel announce-ip "+hostname(p)))
			} else {
				must(t, p.AppendConfig("replica-announce-ip "+hostname(p)))
			}
		}
		r.up(r.Processes()...)
		r.servingByName(kind)

		lab.Kill(r.Processes()...)
		move()
		r.up(r.Processes()...)
		r.servingByName(kind).Kill()
		r.servingByName(kind)
	})
}

func hostname(p *lab.Process) string { return fmt.Sprintf("host-%d.test", p.Host) }

// servingByName waits until the master takes a write, with the other live
// servers as its replicas.
func (r rig) servingByName(kind servers) (master *lab.Process) {
	r.until("a master under its name", func() (err error) {
		if master, err = r.masterByName(); err != nil {
			return err
		}
		info, err := master.Info(r.ctx)
		if err != nil {
			return err
		}
		others := len(lab.Live(r.Servers)) - 1
		if len(info.Replicas) != others || kind.sync && len(info.Picket.Set.Replicas) != others {
			return fmt.Errorf("%s has the replicas %v", master, info.Replicas)
		}
		return master.Do(r.ctx, "INCR", "moves").Err()
	})
	return master
}

// masterByName returns the server whose host name all the sentinels give.
func (r rig) masterByName() (*lab.Process, error) {
	var named []string
	for _, s := range r.Sentinels {
		addr, err := s.Do(r.ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", lab.MasterName).StringSlice()
		entries, listErr := s.Entries(r.ctx, "REPLICAS")
		if err = errors.Join(err, listErr, s.Do(r.ctx, "SENTINEL", "CKQUORUM", lab.MasterName).Err()); err != nil {
			return nil, err
		}
		if len(entries) != 2 {
			return nil, fmt.Errorf("%s lists %d replicas", s, len(entries))
		}
		named = append(named, addr[0])
	}
	i := slices.IndexFunc(r.Servers, func(p *lab.Process) bool { return hostname(p) == named[0] })
	if i < 0 || len(slices.Compact(slices.Clone(named))) != 1 {
		return nil, fmt.Errorf("the sentinels name %v", named)
	}
	return r.Servers[i], nil
}
