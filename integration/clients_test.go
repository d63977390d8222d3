package integration

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

// words returns an address as events spell it.
func words(p *lab.Process) string { return fmt.Sprint(p.Addr.Host, " ", p.Addr.Port) }

// waitError waits until a command is answered with an error of the given kind.
func (r rig) waitError(p *lab.Process, prefix string, args ...any) {
	r.t.Helper()
	must(r.t, lab.Wait(r.ctx, fmt.Sprint(prefix, " from ", args), func(ctx context.Context) error {
		if cmd := p.Do(ctx, args...); !goredis.HasErrorPrefix(cmd.Err(), prefix) {
			return fmt.Errorf("got %s", cmd)
		}
		return nil
	}))
}

func TestEverySentinelPublishesTheFailover(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		r := start(t, kind.spec(t))
		old, killed := r.Servers[0], time.Now()
		master := r.crash()
		other := r.Replicas(master)[0]
		story := []struct{ channel, prefix string }{
			{"+sdown", "master mymaster " + words(old)},
			{"+odown", "master mymaster " + words(old) + " #quorum "},
			{"+switch-master", "mymaster " + words(old) + " " + words(master)},
			{"+slave", fmt.Sprintf("slave %s %s @ mymaster %s", other.Addr, words(other), words(master))},
		}
		for _, s := range r.Sentinels {
			since := killed
			for _, want := range story {
				what := fmt.Sprintf("%s %s on %s, in order", want.channel, want.prefix, s)
				e, err := r.Events.WaitFunc(r.ctx, since, what, func(e lab.Event) bool {
					return e.Sentinel == s && e.Channel == want.channel && strings.HasPrefix(e.Payload, want.prefix)
				})
				must(t, err)
				since = e.At
			}
		}
	})
}

func TestLookups(t *testing.T) {
	t.Parallel()
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			t.Parallel()
			r := start(t, picket.spec(t))
			for _, s := range r.Sentinels {
				opt := s.Options()
				opt.Protocol = protocol
				c := lookup{r, goredis.NewClient(opt), protocol}
				defer c.client.Close()
				c.checkMaster()
				c.checkList("REPLICAS", "slave", r.Servers[1:])
				c.checkList("SLAVES", "slave", r.Servers[1:])
				c.checkList("SENTINELS", "sentinel", lab.Except(r.Sentinels, s))
				c.checkStatus()
				if s == r.Sentinels[len(r.Sentinels)-1] {
					c.checkSubscription()
				}
			}
		})
	}
}

// lookup asks one sentinel in one protocol.
type lookup struct {
	rig
	client   *goredis.Client
	protocol int
}

func (c lookup) ask(args ...any) any {
	c.t.Helper()
	reply, err := c.client.Do(c.ctx, args...).Result()
	if err != nil {
		c.t.Fatalf("%v: %v", args, err)
	}
	return reply
}

func (c lookup) equal(what string, got, want any) {
	c.t.Helper()
	if !reflect.DeepEqual(got, want) {
		c.t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// fields reads an entry: a map in RESP3, and a flat array in RESP2.
func (c lookup) fields(reply any) map[any]any {
	c.t.Helper()
	fields, isMap := reply.(map[any]any)
	if flat, ok := reply.([]any); ok {
		fields = map[any]any{}
		for i := 0; i+1 < len(flat); i += 2 {
			fields[flat[i]] = flat[i+1]
		}
	}
	c.equal("the entry is a map", isMap, c.protocol == 3)
	return fields
}

func (c lookup) checkMaster() {
	addr := c.Servers[0].Addr
	port := fmt.Sprint(addr.Port)
	c.equal("address", c.ask("sentinel", "get-master-addr-by-name", lab.MasterName), []any{addr.Host, port})
	if err := c.client.Do(c.ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "nobody").Err(); !errors.Is(err, goredis.Nil) {
		c.t.Errorf("the address of an unknown master: got %v, want nil", err)
	}
	masters, _ := c.ask("SENTINEL", "MASTERS").([]any)
	c.equal("number of masters", len(masters), 1)
	for _, entry := range append(masters, c.ask("SENTINEL", "MASTER", lab.MasterName)) {
		fields := c.fields(entry)
		for name, want := range map[string]string{
			"name": lab.MasterName, "ip": addr.Host, "port": port, "flags": "master", "runid": string(c.info(c.Servers[0]).Run),
			"num-slaves": "2", "num-other-sentinels": "2", "quorum": "2", "down-after-milliseconds": "1000",
		} {
			c.equal(name, fields[name], want)
		}
	}
}

func (c lookup) checkList(subcommand, flags string, procs []*lab.Process) {
	got, want := map[string]any{}, map[string]any{}
	entries, _ := c.ask("SENTINEL", subcommand, lab.MasterName).([]any)
	for _, entry := range entries {
		fields := c.fields(entry)
		got[fmt.Sprintf("%s %s", fields["ip"], fields["port"])] = fields["flags"]
	}
	for _, p := range procs {
		want[words(p)] = flags
	}
	c.equal(subcommand, got, want)
}

func (c lookup) checkStatus() {
	c.equal("ROLE", c.ask("ROLE"), []any{"sentinel", []any{lab.MasterName}})
	if reply := fmt.Sprint(c.ask("SENTINEL", "CKQUORUM", lab.MasterName)); !strings.HasPrefix(reply, "OK 3 usable") {
		c.t.Errorf("CKQUORUM: %s", reply)
	}
	line := fmt.Sprintf("master0:name=%s,status=ok,address=%s,slaves=2,sentinels=3", lab.MasterName, c.Servers[0].Addr)
	if info := fmt.Sprint(c.ask("INFO")); !strings.Contains(info, line) {
		c.t.Errorf("INFO lacks %q:\n%s", line, info)
	}
}

func (c lookup) checkSubscription() {
	sub := c.client.Subscribe(c.ctx, "+switch-master")
	defer sub.Close()
	_, err := sub.ReceiveTimeout(c.ctx, lab.WaitLimit)
	must(c.t, err)
	c.equal("FAILOVER", c.ask("SENTINEL", "FAILOVER", lab.MasterName), "OK")
	received, err := sub.ReceiveTimeout(c.ctx, lab.WaitLimit)
	must(c.t, err)
	payload := fmt.Sprint(lab.MasterName, " ", words(c.Servers[0]), " ", words(c.converge()))
	c.equal("message", received, &goredis.Message{Channel: "+switch-master", Payload: payload})
}

func TestStockSentinelFailsOverPicketServers(t *testing.T) {
	over(t, []servers{redis, valkey}, func(t *testing.T, stock servers) {
		spec := stock.find(t).Over(labtest.Picket(t)).Spec()
		spec.FailoverTimeout = 3 * time.Second // a split vote is retried after twice this
		r := start(t, spec)
		safe, w := r.written(), r.writer()
		r.crash()
		r.serves(w)
		r.intact(safe)
	})
}

func TestMixedGroups(t *testing.T) {
	t.Parallel()
	for _, kinds := range [][]servers{{picket, picket, redis}, {picket, valkey, redis}, {valkey, picket, picket}} {
		t.Run(kinds[0].name+"-"+kinds[1].name+"-"+kinds[2].name, func(t *testing.T) {
			t.Parallel()
			spec := picket.spec(t)
			for i, kind := range kinds {
				spec.Servers[i].Command = kind.find(t).Server
			}
			spec.Servers[1].Config = []string{"replica-priority 10"}
			r := start(t, spec)
			safe, w := r.written(), r.writer()
			r.Servers[0].Kill()
			r.wantMaster(r.Servers[1])
			r.serves(w)
			r.up(r.Servers[0])
			if kinds[0].sync && kinds[1].sync {
				safe = w
			}
			r.intact(safe)
		})
	}
}

func TestPasswordProtectedServers(t *testing.T) {
	over(t, allServers, func(t *testing.T, kind servers) {
		const secret = "open-sesame"
		spec := kind.spec(t)
		spec.Password = `it's "` + secret + `"`
		r := start(t, spec)
		w := r.written()
		master := r.crash()
		r.up(r.Servers[0])
		r.intact(w)

		opt := master.Options()
		opt.Password = ""
		stranger := goredis.NewClient(opt)
		defer stranger.Close()
		if err := stranger.Get(r.ctx, w.Key(0)).Err(); !goredis.HasErrorPrefix(err, "NOAUTH") {
			t.Errorf("a read without the password: got %v, want NOAUTH", err)
		}
		for _, p := range r.Processes() {
			if strings.Contains(p.Log(), secret) {
				t.Errorf("the password is in the log of %s", p)
			}
		}
	})
}
