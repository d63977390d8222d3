package engine

import (
	"fmt"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
)

// maxPrefixes bounds one client's BCAST prefixes. Every write looks at each.
const maxPrefixes = 1024

func trackingCommands() []spec {
	const acl = command.CatConnection
	return []spec{{Name: "client", Arity: -2, Summary: "Manage connections.", Subcommands: []spec{
		{
			Name: "tracking", Arity: -3, Flags: plain, ACL: acl, Handler: clientTracking,
			Syntax:  "(ON|OFF) [REDIRECT <id>] [BCAST] [PREFIX <prefix> ...] [OPTIN] [OPTOUT] [NOLOOP]",
			Summary: "Be told when keys in the client's cache change.",
		},
		{Name: "caching", Arity: 3, Flags: plain, ACL: acl, Handler: clientCaching, Syntax: "(YES|NO)", Summary: "Say whether to track the keys of the next command."},
		{Name: "getredir", Arity: 2, Flags: plain, ACL: acl, Handler: clientGetRedir, Summary: "Return the id of the client that gets the invalidations."},
		{Name: "trackinginfo", Arity: 2, Flags: plain, ACL: acl, Handler: clientTrackingInfo, Summary: "Describe this connection's tracking."},
	}}}
}

func clientTracking(c *Client, args [][]byte) {
	mode, problem := c.e.parseTracking(args[3:])
	switch {
	case problem != "":
	case command.Is(args[2], "off"):
		c.e.tracker.stop(c)
	case !command.Is(args[2], "on"):
		problem = command.SyntaxError
	default:
		if problem = mode.conflict(&c.tracking); problem != "" {
			break
		}
		if mode.broadcast && len(mode.prefixes) == 0 {
			mode.prefixes = []string{""}
		}
		c.e.tracker.start(c, mode)
	}
	if problem != "" {
		c.out.Error(problem)
	} else {
		c.out.OK()
	}
}

func (e *Engine) parseTracking(args [][]byte) (mode tracking, problem string) {
	mode.on = true
	for i := 0; i < len(args); i++ {
		switch arg, more := args[i], i+1 < len(args); {
		case command.Is(arg, "bcast"):
			mode.broadcast = true
		case command.Is(arg, "optin"):
			mode.optIn = true
		case command.Is(arg, "optout"):
			mode.optOut = true
		case command.Is(arg, "noloop"):
			mode.noLoop = true
		case command.Is(arg, "prefix") && more:
			i++
			mode.prefixes = append(mode.prefixes, string(args[i]))
		case !command.Is(arg, "redirect") || !more:
			return mode, command.SyntaxError
		case mode.redirect != nil:
			return mode, "ERR A client can only redirect to a single other client"
		default:
			i++
			id, ok := resp.ParseInt(args[i])
			if !ok {
				return mode, command.NotAnInteger
			}
			if mode.redirect = e.clientByID(id); mode.redirect == nil {
				return mode, "ERR The client ID you want redirect to does not exist"
			}
		}
	}
	return mode, ""
}

// conflict returns the error for a client that has the mode old and asks for t, or "".
func (t *tracking) conflict(old *tracking) string {
	const (
		switching   = "ERR You can't switch %s before disabling tracking for this client, and then re-enabling it with a different mode."
		overlapping = "ERR Prefix '%.128s' overlaps with %s prefix '%.128s'. Prefixes for a single client must not overlap."
	)
	switch {
	case !t.broadcast && len(t.prefixes) > 0:
		return "ERR PREFIX option requires BCAST mode to be enabled"
	case old.on && old.broadcast != t.broadcast:
		return fmt.Sprintf(switching, "BCAST mode on/off")
	case t.broadcast && (t.optIn || t.optOut):
		return "ERR OPTIN and OPTOUT are not compatible with BCAST"
	case t.optIn && t.optOut:
		return "ERR You can't specify both OPTIN mode and OPTOUT mode"
	case (t.optIn && old.optOut) || (t.optOut && old.optIn):
		return fmt.Sprintf(switching, "OPTIN/OPTOUT mode")
	case len(t.prefixes)+len(old.prefixes) > maxPrefixes:
		return fmt.Sprintf("ERR A client can have at most %d prefixes", maxPrefixes)
	}
	for i, prefix := range t.prefixes {
		if other, found := overlap(prefix, old.prefixes); found {
			return fmt.Sprintf(overlapping, prefix, "an existing", other)
		}
		if other, found := overlap(prefix, t.prefixes[i+1:]); found {
			return fmt.Sprintf(overlapping, prefix, "another provided", other)
		}
	}
	return ""
}

func clientCaching(c *Client, args [][]byte) {
	switch t, yes, no := &c.tracking, command.Is(args[2], "yes"), command.Is(args[2], "no"); {
	case !t.on:
		c.out.Error("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case yes && !t.optIn:
		c.out.Error("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case no && !t.optOut:
		c.out.Error("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	case !yes && !no:
		c.out.Error(command.SyntaxError)
	default:
		t.caching = true
		c.out.OK()
	}
}

// redirectID is -1 without tracking, and 0 without a redirection.
func (t *tracking) redirectID() int64 {
	switch {
	case !t.on:
		return -1
	case t.redirect == nil:
		return 0
	}
	return t.redirect.session.ID
}

func clientGetRedir(c *Client, _ [][]byte) { c.out.Int(c.tracking.redirectID()) }

func clientTrackingInfo(c *Client, _ [][]byte) {
	t, w := &c.tracking, c.out
	var flags []string
	for _, flag := range []struct {
		name string
		set  bool
	}{
		{"on", t.on}, {"off", !t.on}, {"bcast", t.broadcast},
		{"optin", t.optIn}, {"caching-yes", t.optIn && t.caching}, {"optout", t.optOut}, {"caching-no", t.optOut && t.caching},
		{"noloop", t.noLoop}, {"broken_redirect", t.broken},
	} {
		if flag.set {
			flags = append(flags, flag.name)
		}
	}
	w.Map(3)
	w.BulkString("flags")
	w.Set(len(flags))
	for _, flag := range flags {
		w.BulkString(flag)
	}
	w.BulkString("redirect")
	w.Int(t.redirectID())
	w.BulkString("prefixes")
	w.Strings(t.prefixes...)
}
