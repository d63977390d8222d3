package web

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/acl"
)

// Visitor is whoever asks for a page.
type Visitor struct {
	remote         netip.AddrPort
	logsIn         bool
	user, password string
	// rebindable says that the request could come from a foreign web page whose
	// DNS name has been pointed at this port.
	rebindable bool
}

func visitorOf(r *http.Request) Visitor {
	var v Visitor
	v.remote, _ = netip.ParseAddrPort(r.RemoteAddr) // one that does not parse is not loopback
	v.user, v.password, v.logsIn = r.BasicAuth()
	host := (&url.URL{Host: r.Host}).Hostname()
	_, notIP := netip.ParseAddr(host)
	v.rebindable = notIP != nil && strings.Contains(host, ".") && r.Context().Value(secureKey{}) != true
	return v
}

// refusal is why a visitor is not admitted.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

var (
	errLogIn    = &refusal{http.StatusUnauthorized, "log in with a user and password of this process; for requirepass, the user is \"default\""}
	errStranger = &refusal{http.StatusForbidden, "protected mode: no password is set, so only the loopback interface is served. " +
		"Set requirepass or, if the network is trusted, protected-mode no"}
	errRebindable = &refusal{http.StatusForbidden, "protected mode: without a password, a domain name in the URL is refused. " +
		"Use an IP address or a name without dots, or set requirepass or protected-mode no"}
)

// Rule is what a page asks of its visitors.
type Rule struct {
	// Command is the ID of the command that shows the same, and Call its words.
	Command int
	Call    [][]byte
	// Protected is the protected-mode directive. Public says that the command is
	// answered even to those whom that mode concerns.
	Protected, Public bool
}

// Admit returns nil if v could run the rule's command over RESP. It logs a
// denial in ACL LOG, so the caller must own users.
func (v Visitor) Admit(users *acl.Users, rule Rule) error {
	user, denial := users.Default(), acl.Denial{}
	if v.logsIn {
		user, denial = users.LogIn([]byte(cmp.Or(v.user, acl.DefaultUser)), []byte(v.password))
	} else if !users.Open() {
		return errLogIn
	}
	if user == nil {
		denial.Object = "HTTP"
		v.log(users, denial)
		return errLogIn
	}
	switch {
	case !rule.Protected:
	case !rule.Public && users.Open() && !v.remote.Addr().Unmap().IsLoopback():
		return errStranger
	case v.rebindable && !user.NeedsPassword():
		return errRebindable
	}
	if denial = user.Check(rule.Command, rule.Call); denial.Reason == acl.Allowed {
		return nil
	}
	if !v.logsIn {
		return errLogIn // only this makes a browser ask for another user
	}
	v.log(users, denial)
	return &refusal{http.StatusForbidden, denial.Explain()}
}

func (v Visitor) log(users *acl.Users, denial acl.Denial) {
	users.Log.Add(denial, acl.TopLevel, "addr="+v.remote.String()+" lib-name=http", time.Now())
}
