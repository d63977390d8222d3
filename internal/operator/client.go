// Package operator is the command-line tools that talk to running sentinels:
// status, events, switchover, and the commands that change a group or a cluster.
//
// They hold no rules of failover. What they print is what a sentinel said, with
// its text escaped.
package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	redislog "github.com/redis/go-redis/v9/logging"
	"github.com/rs/zerolog"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/terminal"
	"github.com/picket-ha/picket/internal/tlsconf"
	"github.com/picket-ha/picket/sentinel/config"
)

const (
	// commitTime is how long a sentinel may take over a change before it answers.
	commitTime  = 5 * time.Second
	maxPassword = 4096

	passwordHint     = "set PICKET_PASSWORD, or give --password-file"
	nodePasswordHint = "set PICKET_NODE_PASSWORD, or give --node-password-file"
)

// Options say whom to ask, and how.
type Options struct {
	// Sentinels are HOST or HOST:PORT. There must be one at least.
	Sentinels      []string
	User, Password string
	// NodeUser and NodePassword are for the data nodes, which only the commands
	// of a cluster talk to.
	NodeUser, NodePassword string
	// TLS is used if it names a CA.
	TLS tlsconf.Options
	// Dial, if set, makes the connections.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// Timeout bounds one exchange, beyond the time that a change may take.
	Timeout time.Duration
	// Out takes results, and Err what is said beside them.
	Out, Err io.Writer
}

// Tool runs commands against one set of sentinels.
type Tool struct {
	opt   Options
	given []group.Addr
	paint terminal.Painter

	sentinels, nodes links
}

// New checks opt, and connects to nobody yet. The caller closes the tool.
func New(opt Options) (t *Tool, err error) {
	t = &Tool{opt: opt, paint: terminal.PainterFor(opt.Out)}
	for _, text := range opt.Sentinels {
		if text = strings.TrimSpace(text); !strings.Contains(text, ":") {
			text += ":" + strconv.Itoa(config.DefaultPort)
		}
		addr, err := group.ParseAddr(text)
		if err != nil {
			// The text is not repeated, for it may be a URL with a password.
			return nil, errors.New("--sentinel takes HOST:PORT, with an IPv6 address in brackets")
		}
		t.given = append(t.given, addr)
	}
	way := route{dial: opt.Dial, timeout: opt.Timeout}
	if way.dial == nil {
		way.dial = new(net.Dialer).DialContext
	}
	switch {
	case len(t.given) == 0:
		return nil, errors.New("--sentinel names no sentinel")
	case opt.Timeout <= 0:
		return nil, errors.New("--timeout must be above 0")
	case opt.User != "" && opt.Password == "":
		return nil, errors.New("a user needs a password: " + passwordHint)
	case opt.NodeUser != "" && opt.NodePassword == "":
		return nil, errors.New("--node-user needs a password: " + nodePasswordHint)
	case opt.TLS.CAFile != "":
		way.tls, err = tlsconf.Open(opt.TLS, zerolog.Nop())
	}
	t.sentinels = links{route: way, kind: "sentinel", user: opt.User, password: opt.Password, passwordHint: passwordHint}
	t.nodes = links{route: way, kind: "server", user: opt.NodeUser, password: opt.NodePassword, passwordHint: nodePasswordHint}
	redislog.Disable() // what it would print comes back as an error
	return t, err
}

// Close ends the tool's connections.
func (t *Tool) Close() {
	t.sentinels.close()
	t.nodes.close()
}

// NodeLogin returns the user and the password with which the tool logs in to data nodes.
func (t *Tool) NodeLogin() (user, password string) { return t.opt.NodeUser, t.opt.NodePassword }

// ReadPassword returns the one line of a file, as editors save it.
func ReadPassword(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxPassword+1))
	if err != nil {
		return "", err
	}
	password := bytes.TrimRight(data, "\r\n")
	if len(password) == 0 || len(data) > maxPassword || bytes.ContainsAny(password, "\r\n") {
		return "", fmt.Errorf("%s must hold a password of 1 to %d bytes, on one line", path, maxPassword)
	}
	return string(password), nil
}

func (t *Tool) change(ctx context.Context, addr group.Addr, words ...string) error {
	_, err := t.sentinels.do(ctx, addr, t.opt.Timeout+commitTime, append([]string{"SENTINEL"}, words...)...)
	return err
}

// refusal is an error reply.
type refusal string

func (r refusal) Error() string {
	code, rest, _ := strings.Cut(string(r), " ")
	if code != strings.ToUpper(code) {
		return string(r)
	}
	return strings.Replace(rest, "add FORCE", "add --force", 1)
}

func refused(err error, prefix string) bool {
	r, ok := errors.AsType[refusal](err)
	return ok && strings.HasPrefix(string(r), prefix)
}

// The beginnings of the replies that the tools act on.
const (
	noSuchGroup = "ERR No such master"
	duplicate   = "ERR Duplicate master name"
)

func fetch[T status.Cluster | status.History](ctx context.Context, t *Tool, addr group.Addr, words ...string) (doc T, err error) {
	cmd, err := t.sentinels.do(ctx, addr, t.opt.Timeout, append([]string{"PICKET"}, words...)...)
	if err != nil {
		return doc, err
	}
	text, err := cmd.Text()
	if err == nil {
		err = json.Unmarshal([]byte(text), &doc)
	}
	return doc, err
}

// answer is one sentinel's status, or why there is none.
type answer struct {
	addr group.Addr
	status.Cluster
	err error
}

func (t *Tool) ask(ctx context.Context, addr group.Addr, names []string) answer {
	doc, err := fetch[status.Cluster](ctx, t, addr, append([]string{"STATUS"}, names...)...)
	return answer{addr, doc, err}
}

// askAny returns the status from the first given sentinel that has a leader, or
// else from the first that has a cluster, or else from the first that answers.
func (t *Tool) askAny(ctx context.Context, names ...string) (best answer, err error) {
	var failures []answer
	for _, addr := range t.given {
		switch a := t.ask(ctx, addr, names); {
		case a.err != nil:
			failures = append(failures, a)
		case a.Leader != "":
			return a, nil
		case best.addr.IsZero() || best.ID == "" && a.ID != "":
			best = a
		}
	}
	if best.addr.IsZero() {
		return best, unanswered(failures)
	}
	return best, nil
}

// unanswered gives each sentinel's reason, or one for all if they have the same.
func unanswered(failures []answer) error {
	var addrs, reasons []string
	same := len(failures) > 1
	for _, a := range failures {
		addrs, reasons = append(addrs, a.addr.String()), append(reasons, fmt.Sprintf("sentinel %s: %v", a.addr, a.err))
		same = same && fmt.Sprint(a.err) == fmt.Sprint(failures[0].err)
	}
	if same {
		return fmt.Errorf("sentinels %s: %w", strings.Join(addrs, ", "), failures[0].err)
	}
	return errors.New(strings.Join(reasons, "; "))
}

// GroupNames returns the groups of the first given sentinel that answers.
func (t *Tool) GroupNames(ctx context.Context) (names []string) {
	if a, err := t.askAny(ctx); err == nil {
		for _, g := range a.Groups {
			names = append(names, g.Name)
		}
	}
	return names
}

// Replicas returns the addresses of a group's replicas, if they can be had.
func (t *Tool) Replicas(ctx context.Context, name string) (addrs []string) {
	if _, g, err := t.askAbout(ctx, name); err == nil {
		for _, n := range g.Nodes[1:] {
			addrs = append(addrs, n.Addr.String())
		}
	}
	return addrs
}

func (t *Tool) askAbout(ctx context.Context, name string) (answer, status.Group, error) {
	a, err := t.askAny(ctx, name)
	if err != nil {
		return a, status.Group{}, err
	}
	if len(a.Groups) != 1 || len(a.Groups[0].Nodes) == 0 {
		return a, status.Group{}, fmt.Errorf("sentinel %s does not describe the group", a.addr)
	}
	return a, a.Groups[0], nil
}

// say prints a line of text that may be anybody's.
func (t *Tool) say(style terminal.Style, format string, args ...any) {
	fmt.Fprint(t.opt.Out, t.line(style, format, args...))
}

func (t *Tool) line(style terminal.Style, format string, args ...any) string {
	return t.paint.Paint(style, terminal.Escape(fmt.Sprintf(format, args...))) + "\n"
}

func jsonLine[T status.Cluster | status.Entry](doc T) string {
	data, _ := json.Marshal(doc) // it came as JSON
	return terminal.Escape(string(data)) + "\n"
}

// pause reports whether d has passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
