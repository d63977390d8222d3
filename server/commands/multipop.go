package commands

import "github.com/picket-ha/picket/internal/command"

const errNumKeys = "ERR numkeys should be greater than 0"

// keysCountedAt describes keys that follow their number at argument i.
func keysCountedAt(i int, access command.Access) command.Keys {
	return command.Keys{Moving: access, Find: func(args [][]byte) []command.Key { return command.Counted(args, i, access) }}
}

// multiPop is the arguments of LMPOP or ZMPOP: numkeys, the keys, an end, and
// perhaps COUNT.
type multiPop struct {
	keys   [][]byte
	second bool // it names the second of the two ends
	count  int
}

// parseMultiPop reads a multiPop from argument at on, or else replies with the error.
func (c *Context) parseMultiPop(at int, first, second string) (req multiPop, ok bool) {
	n, ok := c.atLeast(c.Args[at], 1, errNumKeys)
	args := c.Args[at+1:]
	if !ok || n >= int64(len(args)) && !c.refuse(errSyntax) {
		return req, false
	}
	req = multiPop{keys: args[:n], second: command.Is(args[n], second), count: 1}
	if !req.second && !command.Is(args[n], first) {
		return req, c.refuse(errSyntax)
	}
	if args = args[n+1:]; len(args) >= 2 && command.Is(args[0], "count") {
		if n, ok = c.atLeast(args[1], 1, "ERR count should be greater than 0"); !ok {
			return req, false
		}
		req.count, args = int(n), args[2:]
	}
	return req, len(args) == 0 || c.refuse(errSyntax)
}
