package election

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/tlsconf"
)

const (
	protocol         = "1"
	dialTimeout      = time.Second
	handshakeTimeout = 2 * time.Second
	maxHandshake     = 32 << 10
)

// purpose is what a connection is for.
type purpose string

const (
	forGreeting purpose = "greet" // the handshake is all: it exchanges cards
	forLink     purpose = "link"
	forRaft     purpose = "raft"
)

// offer opens a handshake.
type offer struct {
	Purpose purpose `json:"purpose"`
	// To is the member that the caller wants, and Token that member's token.
	To    group.SentinelID `json:"to,omitempty"`
	Token string           `json:"token,omitempty"`
	From  card             `json:"from"`
	// Committed is set by a leader. Its first entries may have waited long for
	// this connection, and so understate how far it has come.
	Committed uint64 `json:"committed,omitempty"`
}

// answer ends a handshake. A caller that is not admitted learns only the id,
// which is public, and tells it whose token to bring.
type answer struct {
	Refusal refusal `json:"refusal,omitempty"`
	From    card    `json:"from"`
}

// refusal is why a handshake failed.
type refusal string

const (
	refusedToken   refusal = "token"
	refusedMember  refusal = "member"
	refusedCluster refusal = "cluster"
	refusedClosed  refusal = "closed"
)

func (r refusal) Error() string {
	switch r {
	case refusedToken:
		return "it is in protected mode, and its token has not been heard on a data node; without a group to meet on, sentinels need requirepass"
	case refusedMember:
		return "another sentinel has its address"
	case refusedCluster:
		return "it is not in this cluster"
	case refusedClosed:
		return "it has stopped"
	default:
		return "it refused the handshake"
	}
}

// rejection is an error reply: something answers, and will go on saying no
// until an operator steps in.
type rejection string

func (r rejection) Error() string { return string(r) }

// rejected explains an error reply. Its text is not passed on, for a server
// that does not know the command quotes the arguments, tokens included.
func rejected(reply string) rejection {
	switch code, _, _ := strings.Cut(reply, " "); code {
	case "-NOAUTH", "-WRONGPASS":
		return "it refuses our credentials: check sentinel-user, sentinel-pass and requirepass"
	case "-NOPERM":
		return "our user may not run PICKET PEER there"
	case "-DENIED":
		return "it is in protected mode"
	case "-NOPROTO":
		return "it speaks another version of the peer protocol"
	default:
		return "it does not accept PICKET PEER: is it a picket sentinel?"
	}
}

// Accept takes over a connection on which "PICKET PEER args..." was read: it
// writes the reply, and closes conn when it is done with it. It returns after
// the handshake. The caller must have passed authentication; one that is not
// trusted, being remote in protected mode, must present this node's token.
func (n *Node) Accept(conn net.Conn, args []string, trusted bool) {
	kept := false
	defer func() {
		if !kept {
			_ = conn.Close()
		}
	}()
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // a dead connection fails the write
	o, problem := parseOffer(args)
	if problem != "" {
		_, _ = fmt.Fprintf(conn, "-%s\r\n", problem)
		return
	}
	c := n.cluster.Load()
	a := answer{Refusal: n.judge(&o, c, trusted), From: card{contact: contact{ID: n.ID()}}}
	if a.Refusal != refusedToken && a.Refusal != refusedClosed {
		n.defaultAddr(conn)
		n.meet(o.From)
		a.From = n.card(o.Purpose == forGreeting)
	}
	data, err := json.Marshal(a)
	if err == nil {
		_, err = fmt.Fprintf(conn, "+%s\r\n", data) // JSON escapes line breaks
	}
	if err != nil || a.Refusal != "" || conn.SetDeadline(time.Time{}) != nil {
		return
	}
	switch o.Purpose {
	case forRaft:
		kept = true
		n.fsm.heardLeader(o.Committed)
		c.trans.streams.serve(conn)
	case forLink:
		kept = c.tasks.spawn(func(ctx context.Context) { c.serveLink(ctx, o.From.ID, conn) })
	}
}

// parseOffer returns the offer, or else an error reply.
func parseOffer(args []string) (o offer, problem string) {
	if len(args) > 0 && args[0] != protocol {
		return o, "NOPROTO this sentinel speaks peer protocol " + protocol
	}
	if len(args) != 2 || len(args[1]) > maxHandshake || json.Unmarshal([]byte(args[1]), &o) != nil || !o.From.valid() ||
		(o.Purpose != forGreeting && o.Purpose != forLink && o.Purpose != forRaft) {
		return o, "ERR malformed peer handshake"
	}
	return o, ""
}

func (n *Node) judge(o *offer, c *cluster, trusted bool) refusal {
	self := n.self.Load()
	switch {
	case n.tasks.ctx.Err() != nil:
		return refusedClosed
	case !trusted && subtle.ConstantTimeCompare([]byte(o.Token), []byte(self.Token)) != 1:
		return refusedToken
	case o.Purpose == forGreeting:
		return ""
	case o.To != self.ID:
		return refusedMember
	case c == nil || c.self != o.To || c.lineage != o.From.Cluster:
		return refusedCluster
	default:
		return ""
	}
}

// connect dials to.Addr and shakes hands. It returns the id of whoever answered
// even with an error. The connection is closed when ctx ends.
func (n *Node) connect(ctx context.Context, to contact, why purpose, as lineage) (net.Conn, group.SentinelID, error) {
	conn, err := n.dial(ctx, to.Addr)
	if err != nil {
		return nil, "", err
	}
	conn = closeWith(ctx, conn)
	n.defaultAddr(conn)
	o := offer{Purpose: why, To: to.ID, Token: to.Token, From: n.card(why == forGreeting)}
	// A node that is changing clusters must not let the old Raft into the new.
	if why != forGreeting && o.From.Cluster != as {
		_ = conn.Close()
		return nil, "", errNoLink
	}
	if n.Status().Leader == o.From.ID {
		o.Committed = n.fsm.applied().Index
	}
	a, err := n.shakeHands(conn, &o)
	if why := tlsconf.Refusal(err); why != "" {
		err = rejection(why)
	}
	if err == nil && a.From.valid() {
		n.meet(a.From)
	}
	switch {
	case err != nil:
	case why != forGreeting && a.From.ID != to.ID:
		err = refusedMember
	case a.Refusal != "":
		err = a.Refusal
	}
	if err != nil {
		_ = conn.Close()
		return nil, a.From.ID, err
	}
	return conn, a.From.ID, nil
}

func (n *Node) dial(ctx context.Context, addr group.Addr) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if n.cfg.Dial != nil {
		return n.cfg.Dial(ctx, addr)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr.String())
}

func (n *Node) shakeHands(conn net.Conn, o *offer) (answer, error) {
	data, err := json.Marshal(o)
	if err != nil {
		return answer{}, err
	}
	auth := n.authCommand()
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return answer{}, err
	}
	if _, err := conn.Write(resp.AppendCommand(auth, "PICKET", "PEER", protocol, string(data))); err != nil {
		return answer{}, err
	}
	// The callee sends nothing after its answer until we do, so this reader
	// takes nothing that is not the handshake's.
	replies := resp.NewReader(conn, 1024)
	line, err := replies.ReadLine()
	if err == nil && auth != nil {
		line, err = replies.ReadLine() // a peer without a password refuses AUTH, and admits us anyway
	}
	if err != nil {
		return answer{}, fmt.Errorf("handshake: %w", err)
	}
	var a answer
	if body, ok := bytes.CutPrefix(line, []byte("+")); !ok || json.Unmarshal(body, &a) != nil || !isID(a.From.ID) {
		return answer{}, rejected(string(line))
	}
	return a, conn.SetDeadline(time.Time{})
}

func (n *Node) authCommand() []byte {
	if n.cfg.Credentials == nil {
		return nil
	}
	switch user, password := n.cfg.Credentials(); {
	case password == "":
		return nil
	case user == "":
		return resp.AppendCommand(nil, "AUTH", password)
	default:
		return resp.AppendCommand(nil, "AUTH", user, password)
	}
}

// defaultAddr takes the node's address from conn, unless it has one.
func (n *Node) defaultAddr(conn net.Conn) {
	old := n.addr.Load()
	local, ok := conn.LocalAddr().(*net.TCPAddr)
	if old.IsZero() && ok && n.addr.CompareAndSwap(old, &group.Addr{Host: local.IP.String(), Port: cmp.Or(n.cfg.ServicePort, n.cfg.Port)}) {
		n.helloChanged.raise()
	}
}

// complain logs, now and then, a failure to reach addr that will not pass by
// itself.
func (n *Node) complain(addr group.Addr, err error) {
	if r, ok := errors.AsType[rejection](err); ok && n.complaints.allow(addr.String()+string(r)) {
		n.log.Warn().Stringer("addr", addr).Err(err).Msg("cannot talk to a sentinel")
	}
}
