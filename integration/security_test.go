package integration

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/chaos/fabric"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/lab/netns"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/tlsconf"
	"github.com/picket-ha/picket/internal/tlsconf/tlstest"
)

// secret is in every password of these tests, so that one search finds any.
const secret = "s3cr3t"

// The users are those of Redis's documentation, and one for the test itself.
var (
	everywhere = []string{"user default off", "user admin on >admin-" + secret + " ~* &* +@all"}
	onServers  = []string{
		"user watcher on >watcher-" + secret + " resetchannels &__sentinel__:hello +multi +slaveof +ping +exec +subscribe " +
			"+config|rewrite +role +publish +info +client|setname +client|kill +script|kill",
		"user replica on >replica-" + secret + " +psync +replconf +ping",
		"masteruser replica", "masterauth replica-" + secret,
	}
	onSentinels = []string{
		"user peer on >peer-" + secret + " allchannels +@all",
		"sentinel sentinel-user peer", "sentinel sentinel-pass peer-" + secret,
		lab.SentinelLine("auth-user", "watcher"), lab.SentinelLine("auth-pass", "watcher-"+secret),
	}
)

// asAdmin is the loopback network for a lab whose connections must be under TLS
// and logged in.
type asAdmin struct {
	lab.Loopback
	tls *tlsconf.Store
}

func (n asAdmin) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := n.Loopback.Dial(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	conn = n.tls.Client(conn)
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err = conn.Write(resp.AppendCommand(nil, "AUTH", "admin", "admin-"+secret)); err == nil {
		_, err = resp.NewReader(conn, 64).ReadLine()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// secured is a group with no plain port and no default user, at the most
// talkative log level.
type secured struct {
	rig
	ca, otherCA *tlstest.Authority // the test trusts both
	identities  map[*lab.Process]tlstest.Identity
}

func startSecured(t *testing.T, kind servers, downAfter time.Duration) secured {
	s := secured{ca: tlstest.NewAuthority(t, "ours"), otherCA: tlstest.NewAuthority(t, "theirs"), identities: map[*lab.Process]tlstest.Identity{}}
	own := s.ca.Issue("test").Options()
	own.CADir = t.TempDir()
	must(t, os.Symlink(s.otherCA.File, filepath.Join(own.CADir, "00000000.0")))
	store, err := tlsconf.Open(own, zerolog.Nop())
	must(t, err)
	spec := kind.spec(t)
	spec.Network, spec.DownAfter = asAdmin{tls: store}, downAfter
	s.rig = rig{labtest.New(t, spec), t, t.Context()}
	for _, p := range s.Processes() {
		s.identities[p] = s.ca.Issue(p.Name)
		role := onServers
		if p.Sentinel {
			role = onSentinels
		}
		ports := []string{"port 0", fmt.Sprint("tls-port ", p.Addr.Port), "tls-replication yes", "loglevel debug"}
		must(t, p.AppendConfig(slices.Concat(ports, s.identities[p].Lines(), everywhere, role)...))
	}
	must(t, s.Boot(s.ctx))
	return s
}

// quorum waits until CKQUORUM's answer holds want.
func (r rig) quorum(sentinel *lab.Process, want string) {
	r.t.Helper()
	ctx, done := lab.Reusing(r.ctx)
	defer done()
	must(r.t, lab.Wait(ctx, "CKQUORUM to say "+want, func(ctx context.Context) error {
		got := fmt.Sprint(sentinel.Do(ctx, "SENTINEL", "CKQUORUM", lab.MasterName).Result())
		if strings.Contains(got, secret) {
			r.t.Errorf("CKQUORUM shows a secret: %s", got)
		}
		if !strings.Contains(got, want) {
			return fmt.Errorf("it says %s", got)
		}
		return nil
	}))
}

func TestSecuredGroupFailsOver(t *testing.T) {
	over(t, allServers, func(t *testing.T, kind servers) {
		// No wait lasts this long, so the crash has to be seen for what it is.
		s := startSecured(t, kind, 2*lab.WaitLimit)
		w, first := s.writer(), s.converge()
		if kind.sync && len(s.info(first).Picket.Set.Replicas) != len(s.Servers)-1 {
			t.Errorf("not all are in sync: %+v", s.info(first).Picket)
		}
		id, password := s.ca.Issue("operator"), filepath.Join(t.TempDir(), "password")
		must(t, os.WriteFile(password, []byte("admin-"+secret+"\n"), 0o600))
		s.tool(s.Sentinels[1], "status", 1, "give --cacert")
		s.tool(s.Sentinels[1], "status --cacert "+s.otherCA.File, 1, "not trusted")
		s.tool(s.Sentinels[1], "status --cacert "+id.CAFile, 1, "rejects our certificate")
		s.tool(s.Sentinels[1], fmt.Sprint("switchover mymaster --user admin --password-file ", password, " --cacert ", id.CAFile, " --cert ", id.CertFile, " --key ", id.KeyFile), 0)
		second := s.converge()
		if second == first {
			t.Fatal("the switchover left the master as it was")
		}
		s.serves(w)
		if !kind.sync {
			s.intact(w) // a crash may lose what an asynchronous group acknowledges
		}

		leader := s.leader()
		lab.Kill(second, leader)
		s.converge()
		s.up(second, leader) // from the files that CONFIG REWRITE has left
		s.intact(w)
		s.written()
		for _, p := range s.Servers {
			if logged(p, "Master did not respond") == nil {
				t.Errorf("%s stood still while it was parked", p)
			}
		}
		s.keptSecrets(kind)
	})
}

func TestDenialIsNamedAndCausesNoFailover(t *testing.T) {
	over(t, allServers, func(t *testing.T, kind servers) {
		s := startSecured(t, kind, grace/2)
		master, began := s.converge(), time.Now()
		user := func(rules ...any) func() {
			return func() { s.do(master, append([]any{"ACL", "SETUSER", "watcher"}, rules...)...) }
		}
		certificate := func(id tlstest.Identity) func() {
			return func() { s.do(master, "CONFIG", "SET", "tls-cert-file", id.CertFile, "tls-key-file", id.KeyFile) }
		}
		for i, fault := range []struct {
			named       string
			cause, mend func()
		}{
			{"certificate is not trusted", certificate(s.otherCA.Issue("impostor")), certificate(s.identities[master])},
			{"WRONGPASS", user("resetpass", ">other-"+secret), user(">watcher-" + secret)},
			{"'slaveof' command", user("-slaveof"), user("+slaveof")},
		} {
			// The sentinels' connections outlive each fault. Only the first is left
			// for them to find unprompted, since that takes seconds.
			if fault.cause(); i > 0 {
				s.do(master, "CLIENT", "KILL", "USER", "watcher")
			}
			for _, sentinel := range s.Sentinels {
				s.quorum(sentinel, fault.named)
			}
			s.noSwitch(began)
			fault.mend()
			for _, sentinel := range s.Sentinels {
				s.quorum(sentinel, "OK 3 usable")
			}
		}

		// A sentinel takes up a new certificate by itself, here one that no node trusts.
		outcast := s.Sentinels[0]
		s.identities[outcast].Become(t, s.otherCA.Issue("outcast"))
		must(t, lab.Wait(s.ctx, "the reload", func(context.Context) error { return logged(outcast, "reloaded the TLS certificates") }))
		s.do(master, "CLIENT", "KILL", "USER", "watcher")
		s.quorum(outcast, "rejects our certificate")
		s.noSwitch(began)
		s.keptSecrets(kind)
	})
}

func logged(p *lab.Process, text string) error {
	if !strings.Contains(p.Log(), text) {
		return fmt.Errorf("the log of %s lacks %q", p, text)
	}
	return nil
}

// keptSecrets searches all that picket's processes have emitted, and all that
// they will say about themselves.
func (s secured) keptSecrets(kind servers) {
	s.t.Helper()
	said := map[string]string{"the events": fmt.Sprint(s.Events.Since(time.Time{}))}
	for _, p := range s.Processes() {
		if !p.Sentinel && !kind.sync {
			continue
		}
		for line := range strings.Lines(strings.NewReplacer("NAME", lab.MasterName, "NOT-TEXT", "\xff", "SECRET", secret).Replace(`auth admin wrong-SECRET
			hello 3 auth admin wrong-SECRET
			acl setuser admin <wrong-SECRET
			acl setuser admin #SECRET
			acl setuser admin (>SECRET)
			sentinel set NAME auth-pass watcher-SECRET
			sentinel set NAME auth-pass SECRET-NOT-TEXT
			sentinel config set sentinel-pass SECRET-NOT-TEXT
			sentinel master NAME
			sentinel replicas NAME
			sentinel sentinels NAME
			sentinel info-cache NAME
			info everything
			role
			client list
			slowlog get
			acl list
			acl log`)) {
			var args []any
			for word := range strings.FieldsSeq(line) {
				args = append(args, word)
			}
			if p.Sentinel || args[0] != "sentinel" {
				said[fmt.Sprint(p, args)] = fmt.Sprint(p.Do(s.ctx, args...).Result())
			}
		}
		said["the log of "+p.Name] = p.Log()
		must(s.t, filepath.WalkDir(p.Dir(), func(path string, entry fs.DirEntry, _ error) error {
			if info, err := os.Stat(path); err == nil && !entry.IsDir() && path != p.ConfigFile() && info.Mode().Perm() != 0o600 {
				s.t.Errorf("%s has mode %v", path, info.Mode())
			}
			return nil
		}))
	}
	for where, text := range said {
		if at := strings.Index(text, secret); at >= 0 {
			s.t.Errorf("%s shows a secret: %s", where, text[max(at-200, 0):at+len(secret)])
		}
	}
}

func TestBadConfigLinesShowNoSecret(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"server", "sentinel"} {
		for line := range strings.Lines(strings.ReplaceAll(`requirepass SECRET SECRET
			requirepass "SECRET
			requirepass=SECRET
			requirepas SECRET
			sentinel auth-pass nobody SECRET
			sentinel sentinel-pass SECRET SECRET
			user bob on SECRET
			user bob on >SECRET +nosuch
			user bob on <SECRET
			user bob on #SECRET
			user bob (>SECRET
			rename-command nosuch SECRET
			rename-command ping SECRET SECRET
			tls-protocols SECRET`, "SECRET", secret)) {
			p := labtest.New(t, lab.Spec{Servers: lab.Nodes(1, lab.Command{"unused"}, strings.TrimSpace(line))}).Servers[0]
			ctx, cancel := context.WithTimeout(t.Context(), lab.WaitLimit)
			out, _ := exec.CommandContext(ctx, labtest.Binary(t), program, p.ConfigFile()).CombinedOutput()
			cancel()
			if !strings.Contains(string(out), p.ConfigFile()+":") || strings.Contains(string(out), secret) {
				t.Errorf("%s, %q: want a refusal with its place and no secret, got %s", program, strings.TrimSpace(line), out)
			}
		}
	}
}

func TestRemoteStrangerOnlyLooks(t *testing.T) {
	t.Parallel()
	if err := netns.Check(); err != nil {
		labtest.Skip(t, err)
	}
	network, err := fabric.New(4)
	must(t, err)
	t.Cleanup(network.Close)
	spec := picket.spec(t)
	spec.Network = network
	spec.Sentinels = lab.Nodes(3, spec.Sentinels[0].Command, "protected-mode yes")
	// The sentinels can have met only by the tokens that they heard on the servers.
	r := start(t, spec)
	sentinel, began := r.Sentinels[0], time.Now()

	for line := range strings.Lines(strings.ReplaceAll(`sentinel failover NAME
		sentinel remove NAME
		sentinel reset *
		sentinel set NAME quorum 1
		sentinel config set announce-port 1
		sentinel config get *
		acl setuser me on nopass +@all
		client kill type normal
		publish __sentinel__:hello x
		shutdown`, "NAME", lab.MasterName)) {
		var args []any
		for word := range strings.FieldsSeq(line) {
			args = append(args, word)
		}
		if err := sentinel.Do(r.ctx, args...).Err(); err == nil || !strings.Contains(err.Error(), "DENIED") {
			t.Errorf("%v: got %v", args, err)
		}
	}
	id := strings.Repeat("a", 40)
	offer := fmt.Sprintf(`{"purpose":"greet","token":"guess","from":{"id":%q,"token":%[1]q}}`, id)
	if got := fmt.Sprint(r.do(sentinel, "PICKET", "PEER", "1", offer)); !strings.Contains(got, `"refusal":"token"`) {
		t.Errorf("a peer without the token got %s", got)
	}
	r.noSwitch(began)

	server := r.crash()
	r.do(server, "CONFIG", "SET", "protected-mode", "yes")
	conn, err := network.Dial(r.ctx, "tcp", server.Addr.String())
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(lab.WaitLimit)))
	if got, err := io.ReadAll(conn); !strings.HasPrefix(string(got), "-DENIED") {
		t.Errorf("a server in protected mode said %q, %v", got, err)
	}
}
