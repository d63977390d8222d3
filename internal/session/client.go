package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
)

const badName = "ERR Client names cannot contain spaces, newlines or special characters."

// isWord reports whether b can stand as a value in a line of CLIENT LIST.
func isWord(b []byte) bool {
	return !slices.ContainsFunc(b, func(c byte) bool { return c < '!' || c > '~' })
}

// ParseType reads a type's name in any letter case.
func ParseType(name string) (Type, bool) {
	t := Type(strings.ToLower(name))
	if t == "slave" {
		t = Replica
	}
	return t, t == Normal || t == PubSub || t == Replica || t == Master
}

func clientID(c Client, _ [][]byte) { c.Session().Out.Int(c.Session().ID) }

func getName(c Client, _ [][]byte) {
	if s := c.Session(); s.Name == "" {
		s.Out.Null()
	} else {
		s.Out.BulkString(s.Name)
	}
}

func setName(c Client, args [][]byte) {
	s := c.Session()
	if !isWord(args[2]) {
		s.Out.Error(badName)
		return
	}
	s.Name = string(args[2])
	s.Out.OK()
}

func setInfo(c Client, args [][]byte) {
	s := c.Session()
	var field *string
	switch {
	case command.Is(args[2], "lib-name"):
		field = &s.LibName
	case command.Is(args[2], "lib-ver"):
		field = &s.LibVersion
	default:
		s.Out.Errorf("ERR Unrecognized option '%s'", command.Quoted(args[2]))
		return
	}
	if !isWord(args[3]) {
		s.Out.Errorf("ERR %s cannot contain spaces, newlines or special characters.", args[2])
		return
	}
	*field = string(args[3])
	s.Out.OK()
}

func clientInfo(c Client, _ [][]byte) { c.Session().Out.Verbatim(describe(nil, c, time.Now())) }

var typeLetters = map[Type]string{PubSub: "P", Replica: "S", Master: "M"}

// describe appends a line of CLIENT LIST.
func describe(b []byte, c Client, now time.Time) []byte {
	s, d := c.Session(), c.Details()
	if !d.InMulti {
		d.Queued = -1
	}
	if !d.Tracking {
		d.Redirect = -1
	}
	b = fmt.Appendf(b, "id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=%d ",
		s.ID, s.Addr, s.LocalAddr, d.FD, s.Name, now.Sub(s.Created)/time.Second, now.Sub(s.LastActive)/time.Second,
		cmp.Or(typeLetters[d.Type]+d.Flags, "N"), d.DB)
	// Some libraries fail on a line that lacks a field, so the parts of Redis's
	// buffers that have no like here are given as 0.
	b = fmt.Appendf(b, "sub=%d psub=%d ssub=%d multi=%d qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=%d rbp=0 obl=0 oll=0 ",
		d.Channels, d.Patterns, d.Shards, d.Queued, d.Input, d.QueuedBytes, d.Buffer)
	b = fmt.Appendf(b, "omem=%d tot-mem=%d events=r ", d.Output, d.Input+d.QueuedBytes+max(d.Output, d.Buffer))
	return fmt.Appendf(b, "cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s watch=%d\n",
		cmp.Or(s.LastCommand, "NULL"), s.User, d.Redirect, s.Out.Protocol(), s.LibName, s.LibVersion, d.Watched)
}

// filter selects the clients that pass all of its tests.
type filter struct {
	tests  []func(Client) bool
	skipMe bool
	users  *acl.Users
}

// parse adds the filters in args, or returns the error to reply with.
func (f *filter) parse(args [][]byte) (problem string) {
	for len(args) > 0 && problem == "" {
		if len(args) < 2 {
			return command.SyntaxError
		}
		if command.Is(args[0], "id") {
			args, problem = f.addIDs(args[1:])
		} else {
			args, problem = args[2:], f.add(strings.ToLower(string(args[0])), args[1])
		}
	}
	return problem
}

// addIDs takes as many ids as there are at the start of args.
func (f *filter) addIDs(args [][]byte) (rest [][]byte, problem string) {
	const badID = "ERR client-id should be greater than 0"
	ids := map[int64]bool{}
	for ; len(args) > 0; args = args[1:] {
		id, ok := resp.ParseInt(args[0])
		if !ok && len(ids) > 0 {
			break
		}
		if id < 1 {
			return nil, badID
		}
		ids[id] = true
	}
	f.tests = append(f.tests, func(c Client) bool { return ids[c.Session().ID] })
	return args, ""
}

func (f *filter) add(name string, arg []byte) (problem string) {
	var test func(Client) bool
	switch value := string(arg); name {
	case "addr":
		test = func(c Client) bool { return c.Session().Addr == value }
	case "laddr":
		test = func(c Client) bool { return c.Session().LocalAddr == value }
	case "user":
		user := f.users.Get(value)
		if user == nil {
			return "ERR No such user '" + command.Quoted(arg) + "'"
		}
		test = func(c Client) bool { return c.Session().User == user }
	case "type":
		t, ok := ParseType(value)
		if !ok {
			return "ERR Unknown client type '" + command.Quoted(arg) + "'"
		}
		test = func(c Client) bool { return c.Details().Type == t }
	case "maxage":
		age, ok := resp.ParseInt(arg)
		if !ok || age < 1 {
			return "ERR maxage should be greater than 0"
		}
		test = func(c Client) bool { return int64(time.Since(c.Session().Created)/time.Second) >= age }
	case "skipme":
		if f.skipMe = command.Is(arg, "yes"); !f.skipMe && !command.Is(arg, "no") {
			return command.SyntaxError
		}
		return ""
	default:
		return command.SyntaxError
	}
	f.tests = append(f.tests, test)
	return ""
}

// matching returns the clients that f selects, oldest first. If args are not
// valid filters, it tells the caller so and reports false.
func (h commands) matching(caller Client, f filter, args [][]byte) ([]Client, bool) {
	f.users = h.host.Users()
	if problem := f.parse(args); problem != "" {
		caller.Session().Out.Error(problem)
		return nil, false
	}
	var found []Client
	for c := range h.host.Clients() {
		fails := func(test func(Client) bool) bool { return !test(c) }
		if (!f.skipMe || c.Session() != caller.Session()) && !slices.ContainsFunc(f.tests, fails) {
			found = append(found, c)
		}
	}
	slices.SortFunc(found, func(a, b Client) int { return cmp.Compare(a.Session().ID, b.Session().ID) })
	return found, true
}

func (h commands) list(c Client, args [][]byte) {
	found, ok := h.matching(c, filter{}, args[2:])
	if !ok {
		return
	}
	var text []byte
	now := time.Now()
	for _, other := range found {
		text = describe(text, other, now)
	}
	c.Session().Out.Verbatim(text)
}

func (h commands) kill(c Client, args [][]byte) {
	filters, byAddr := args[2:], len(args) == 3
	if byAddr {
		filters = [][]byte{[]byte("addr"), args[2]}
	}
	found, ok := h.matching(c, filter{skipMe: !byAddr}, filters)
	switch w := &c.Session().Out; {
	case !ok:
	case !byAddr:
		w.Int(int64(len(found)))
	case len(found) == 0:
		w.Error("ERR No such client")
	default:
		w.OK()
	}
	for _, other := range found {
		other.Kill()
	}
}
