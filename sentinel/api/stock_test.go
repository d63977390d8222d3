package api

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/resp"
)

// comparedCommands get the same reply from picket as from Redis and Valkey. M
// stands for the master's name.
const comparedCommands = `
	ping
	ping a b
	role
	info sentinel-nope
	get k
	publish c m
	client tracking on optin
	client maint_notifications on
	shutdown maybe
	shutdown abort
	sentinel
	sentinel nope
	sentinel myid
	sentinel masters
	sentinel masters x
	sentinel MASTER M
	sentinel master nope
	sentinel replicas M
	sentinel slaves M
	sentinel sentinels M
	sentinel get-master-addr-by-name M
	sentinel get-master-addr-by-name nope
	sentinel ckquorum M
	sentinel ckquorum nope
	sentinel is-master-down-by-addr 127.0.0.1 1 0 *
	sentinel is-master-down-by-addr 127.0.0.1 x 0 *
	sentinel info-cache
	sentinel info-cache nope
	sentinel pending-scripts
	sentinel flushconfig
	sentinel failover
	sentinel failover nope
	sentinel remove nope
	sentinel reset nope*
	sentinel monitor M 127.0.0.1 1 1
	sentinel monitor n 127.0.0.1 1 0
	sentinel monitor n 127.0.0.1 1 x
	sentinel monitor n 127.0.0.1 x 1
	sentinel monitor n 127.0.0.1 70000 1
	sentinel monitor n localhost 1 1
	sentinel set nope quorum 1
	sentinel set M quorum
	sentinel set M quorum 0
	sentinel set M quorum 2 parallel-syncs 1
	sentinel set M Down-After-Milliseconds x
	sentinel set M nope 1
	sentinel set M rename-command a
	sentinel set M rename-command a ""
	sentinel set M master-reboot-down-after-period 0
	sentinel set M notification-script /bin/true
	sentinel config get *
	sentinel config get ANNOUNCE-* announce-ip
	sentinel config get nope
	sentinel config nope x
	sentinel config set announce-port
	sentinel config set nope 1
	sentinel config set announce-port -1
	sentinel config set loglevel warning loglevel debug
	sentinel config set loglevel warning announce-port
	sentinel config get loglevel
	sentinel config set loglevel notice announce-hostnames no
	sentinel debug nope 1
	sentinel debug info-period x`

// valkeyCommands are those that Redis lacks.
const valkeyCommands = `
	sentinel primaries
	sentinel primary M
	sentinel get-primary-addr-by-name M
	sentinel is-primary-down-by-addr 127.0.0.1 1 0 *
	sentinel set M primary-reboot-down-after-period 0
	sentinel failover M nope`

func TestRepliesMatchRedis(t *testing.T) { compare(t, labtest.Redis(t), comparedCommands) }

func TestRepliesMatchValkey(t *testing.T) {
	compare(t, labtest.Valkey(t), comparedCommands+valkeyCommands)
}

func compare(t *testing.T, system lab.System, commands string) {
	t.Parallel()
	spec := system.Spec()
	spec.DownAfter = time.Minute
	l := labtest.Start(t, spec)
	ours, theirs := dial(t, start(t, mirror(t, l), "").local), dial(t, l.Sentinels[0].Addr.String())
	for _, hello := range []string{"hello 2", "hello 3"} {
		if got, want := pick(ours.do(hello), "proto", "mode", "role"), pick(theirs.do(hello), "proto", "mode", "role"); got != want {
			t.Errorf("%s: got %s, want %s", hello, got, want)
		}
		for line := range strings.Lines(strings.TrimSpace(commands)) {
			words := strings.Fields(line)
			if i := slices.Index(words, "M"); i >= 0 {
				words[i] = lab.MasterName
			}
			line = strings.Join(words, " ")
			if got, want := show(steady(ours.do(line))), show(steady(theirs.do(line))); got != want {
				t.Errorf("%s: %s\ngot  %s\nwant %s", hello, line, got, want)
			}
		}
	}
	got := ours.do("info sentinel").Text
	for line := range strings.Lines(theirs.do("info sentinel").Text) {
		// A loaded machine can tilt the real one.
		if field, _, _ := strings.Cut(line, ":"); strings.Contains(field, "tilt") {
			line = field + ":"
		}
		if !strings.Contains(got, line) {
			t.Errorf("INFO lacks %q", line)
		}
	}
}

// mirror returns a backend that knows what the lab's first sentinel should.
func mirror(t *testing.T, l *lab.Lab) *fake {
	settings := group.DefaultSettings(l.Spec().Quorum)
	settings.DownAfter, settings.FailoverTimeout = l.Spec().DownAfter, l.Spec().FailoverTimeout
	v := View{Record: group.NewRecord(lab.MasterName, l.Servers[0].Addr, settings), Seen: map[group.Addr]group.Observation{}}
	for i, p := range l.Servers {
		info, err := p.Info(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		v.Seen[p.Addr] = group.Observation{Health: group.Up, Connected: true, Info: info}
		if i > 0 {
			v.Record.Replicas = append(v.Record.Replicas, info.Node(p.Addr))
		}
	}
	id := func(p *lab.Process) group.SentinelID {
		return group.SentinelID(dial(t, p.Addr.String()).do("sentinel myid").Text)
	}
	for _, p := range l.Sentinels[1:] {
		v.Peers = append(v.Peers, Peer{ID: id(p), Addr: p.Addr, Voter: true, Seen: group.Observation{Health: group.Up, Connected: true}})
	}
	f := newFake()
	f.self.ID, f.views = id(l.Sentinels[0]), map[string]View{lab.MasterName: v}

	// The real one learns of links and run ids at its next INFO.
	stock := dial(t, l.Sentinels[0].Addr.String())
	stock.expect("sentinel debug info-period 100", "+OK")
	eventually(t, "the stock sentinel is in touch with all", func() bool {
		all := show(stock.do("sentinel replicas "+lab.MasterName)) + show(stock.do("sentinel sentinels "+lab.MasterName))
		return !strings.Contains(all, "disconnected") && strings.Count(all, "$master-link-status $ok") == len(v.Record.Replicas)
	})
	return f
}

var changingFields = strings.Fields(`link-pending-commands last-ping-sent last-ok-ping-reply last-ping-reply
	info-refresh role-reported-time slave-repl-offset last-hello-message`)

// steady removes from a reply what may differ: the order of entries, the
// numbers that change by the moment, and picket's fields at an entry's end.
func steady(v resp.Value) resp.Value {
	if len(v.Elems) == 0 || v.Elems[0].Text != "name" {
		for i, e := range v.Elems {
			v.Elems[i] = steady(e)
		}
		if len(v.Elems) > 0 && len(v.Elems[0].Elems) > 0 {
			slices.SortFunc(v.Elems, func(a, b resp.Value) int { return strings.Compare(show(a), show(b)) })
		}
		return v
	}
	for strings.HasPrefix(v.Elems[len(v.Elems)-2].Text, "picket-") {
		v.Elems = v.Elems[:len(v.Elems)-2]
	}
	for pair := range slices.Chunk(v.Elems, 2) {
		if _, isNumber := resp.ParseInt([]byte(pair[1].Text)); isNumber && slices.Contains(changingFields, pair[0].Text) {
			pair[1].Text = "N"
		}
	}
	return v
}
