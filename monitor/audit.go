package monitor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	auditPeriod  = 8 * time.Second
	auditRetry   = time.Second
	auditTimeout = 5 * time.Second
)

// findings are the commands of a failover that a node would refuse.
type findings struct {
	needed   error // there can be no failover without it
	optional error
}

// audit is the auditor's task. It runs for each new process and each change of
// credentials. It repeats, for a node's passwords, rules and certificate can
// change at any time, and the connections that are open do not notice.
func (n *Node) audit() time.Duration {
	var opts *options
	var isPicket, muted bool
	var run group.RunID
	n.update(func() {
		if muted = n.muted; n.answering {
			opts, isPicket, run = n.opts, n.obs.Info.Picket != nil, n.obs.Info.Run
		}
	})
	if muted {
		return untilKicked
	}
	if opts == nil {
		return auditRetry
	}
	found, err := n.rehearse(opts, isPicket)
	if isDenial(err) {
		found.needed = err
	} else if err != nil {
		return auditRetry
	}
	warn := false
	n.update(func() {
		if opts.sameDialect(n.opts) && run == n.obs.Info.Run {
			n.deniedStep = errorText(found.needed)
			warn = found.optional != nil && n.warning != found.optional.Error()
			n.warning = errorText(found.optional)
		}
	})
	if warn {
		n.cfg.Log.Warn().Err(found.optional).Msg("a failover will have to do without a command that the node refuses")
	}
	switch nodes := &n.monitor.load.nodes; {
	case found.needed != nil:
		return max(auditRetry, share(nodes, maxAuditRate))
	case opts.auth() != nil:
		return max(auditPeriod, share(nodes, maxAuditRate))
	default:
		return max(auditPeriod, share(nodes, maxOpenAuditRate))
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// rehearse queues a failover's commands in a transaction, which is when a node
// checks their names and permissions. It then hangs up, for the documented
// minimal ACL user may not DISCARD.
func (n *Node) rehearse(opts *options, isPicket bool) (findings, error) {
	select {
	case n.monitor.load.audits <- struct{}{}:
		defer func() { <-n.monitor.load.audits }()
	case <-n.ctx.Done():
		return findings{}, ErrStopped
	}
	ctx, cancel := context.WithTimeout(n.ctx, auditTimeout)
	defer cancel()
	l, err := n.openLink(ctx, opts)
	if err != nil {
		return findings{}, err
	}
	defer l.close()

	var found findings
	opening, err := l.exchangeUntil(ctx, cmdMulti)
	if err != nil {
		return found, err
	}
	// These are malformed, so that they do nothing even if they run.
	cmds := []command{{"SLAVEOF", "permission", "check"}}
	if isPicket {
		cmds = append(cmds, command{"PICKET", "ORDER", "{}"})
	}
	needed := len(cmds)
	if opening[0].err == nil {
		cmds = append(cmds, cmdRewrite, cmdKillNormal)
	} else if found.optional = opening[0].err; !isDenial(found.optional) {
		return found, found.optional
	}
	replies, err := l.exchangeUntil(ctx, cmds...)
	for i, r := range replies {
		switch {
		case !isDenial(r.err):
		case i < needed:
			found.needed = cmp.Or(found.needed, r.err) // the right to SLAVEOF brings the other
		default:
			found.optional = errors.Join(found.optional, r.err)
		}
	}
	return found, err
}

// firstAuditSpan is the time over which first audits are spread. In a crowd that
// cannot be audited within auditPeriod anyway, nodes that need no password wait
// as they do later on. It needs the lock.
func (n *Node) firstAuditSpan() time.Duration {
	nodes := &n.monitor.load.nodes
	if span := share(nodes, maxAuditRate); span <= auditPeriod || n.opts.auth() != nil {
		return span
	}
	return share(nodes, maxOpenAuditRate)
}
