package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/operator"
	"github.com/picket-ha/picket/internal/terminal"
	"github.com/picket-ha/picket/internal/tlsconf"
)

const (
	defaultSentinel = "127.0.0.1:26379"
	// completionTime keeps a dead sentinel from hanging the shell.
	completionTime = time.Second
)

const connectionHelp = `

The password comes from --password-file or PICKET_PASSWORD. The other flags that
say whom to ask, and how, can be variables too: PICKET_SENTINEL, PICKET_USER,
PICKET_PASSWORD_FILE, PICKET_CACERT, PICKET_CERT and PICKET_KEY.`

// connection is the flags by which a tool reaches sentinels.
type connection struct {
	sentinels                             []string
	user, passwordFile, cacert, cert, key string
	tls                                   bool
	timeout                               time.Duration
	// nodes is set for a command that also talks to data nodes.
	nodes                      bool
	nodeUser, nodePasswordFile string
}

// toolFunc is the work of a command that talks to sentinels.
type toolFunc func(ctx context.Context, tool *operator.Tool, args []string) error

// connect gives cmd the connection's flags, and makes it call run. Its first
// argument completes to a group's name.
func connect(cmd *cobra.Command, run toolFunc) *connection {
	c, flags := new(connection), cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVarP(&c.sentinels, "sentinel", "s", nil, "the sentinel to ask, as `HOST:PORT`; several, with commas, are tried in turn (default "+defaultSentinel+")")
	flags.StringVar(&c.user, "user", "", "the `NAME` of the ACL user to log in as")
	flags.StringVar(&c.passwordFile, "password-file", "", "the `FILE` that holds the sentinels' password")
	flags.BoolVar(&c.tls, "tls", false, "use TLS; implied by --cacert, which it needs")
	flags.StringVar(&c.cacert, "cacert", "", "the `FILE` of the CA that signed the sentinels' certificates")
	flags.StringVar(&c.cert, "cert", "", "the `FILE` of the client certificate")
	flags.StringVar(&c.key, "key", "", "the `FILE` of its private key")
	flags.DurationVar(&c.timeout, "timeout", 3*time.Second, "how long a sentinel may take to answer")
	cmd.Long += connectionHelp
	cmd.ValidArgsFunction = c.completing(func(ctx context.Context, tool *operator.Tool, args []string) []string {
		if cmd.ValidateArgs(append(args, "")) != nil && len(args) > 0 {
			return nil
		}
		return tool.GroupNames(ctx)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tool, err := c.open(cmd)
		if err != nil {
			return err
		}
		defer tool.Close()
		if err = run(cmd.Context(), tool, args); err != nil && !errors.Is(err, operator.ErrNotReady) {
			return escaped(err)
		}
		return err
	}
	return c
}

// escaped makes an error that may quote a sentinel or a node fit to print.
func escaped(err error) error {
	faults, ok := err.(*operator.Faults) //nolint:errorlint // one that is wrapped has more to say
	if !ok {
		return errors.New(terminal.Escape(err.Error()))
	}
	text := faults.Summary + ":"
	for _, cause := range faults.Causes {
		text += "\n  " + terminal.Escape(cause)
	}
	return errors.New(text)
}

// password returns the one in a file, or else the one in a variable. The file may be
// named by that variable with _FILE after it.
func password(file, variable string) (string, error) {
	if file = cmp.Or(file, os.Getenv(variable+"_FILE")); file != "" {
		return operator.ReadPassword(file)
	}
	return os.Getenv(variable), nil
}

func (c *connection) open(cmd *cobra.Command) (_ *operator.Tool, err error) {
	opt := operator.Options{
		Sentinels: c.sentinels, User: cmp.Or(c.user, os.Getenv("PICKET_USER")),
		TLS: tlsconf.Options{
			CAFile: cmp.Or(c.cacert, os.Getenv("PICKET_CACERT")), CertFile: cmp.Or(c.cert, os.Getenv("PICKET_CERT")), KeyFile: cmp.Or(c.key, os.Getenv("PICKET_KEY")),
		},
		Timeout: c.timeout, Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr(),
	}
	if !cmd.Flags().Changed("sentinel") {
		opt.Sentinels = strings.Split(cmp.Or(os.Getenv("PICKET_SENTINEL"), defaultSentinel), ",")
	}
	if opt.TLS.CAFile == "" && (c.tls || opt.TLS.CertFile != "" || opt.TLS.KeyFile != "") {
		return nil, errors.New("TLS needs --cacert: the CA that signed the sentinels' certificates")
	}
	if opt.Password, err = password(c.passwordFile, "PICKET_PASSWORD"); err != nil {
		return nil, err
	}
	if c.nodes {
		opt.NodeUser = cmp.Or(c.nodeUser, os.Getenv("PICKET_NODE_USER"))
		if opt.NodePassword, err = password(c.nodePasswordFile, "PICKET_NODE_PASSWORD"); err != nil {
			return nil, err
		}
	}
	return operator.New(opt)
}

// completing offers what list finds, less whatever a shell would not take as it is.
func (c *connection) completing(list func(context.Context, *operator.Tool, []string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, begun string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		if tool, err := c.open(cmd); err == nil {
			defer tool.Close()
			ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
			defer cancel()
			words = slices.DeleteFunc(list(ctx, tool, args), func(w string) bool {
				return !strings.HasPrefix(w, begun) || terminal.ShellWord(w) != w || slices.Contains(args, w)
			})
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}
