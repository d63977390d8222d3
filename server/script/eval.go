package script

import (
	"bytes"
	"container/list"
	"crypto/sha1"
	"encoding/hex"
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/script/sandbox"
)

// The bounds of each shelf of the cache.
const (
	maxCached      = 10_000
	maxCachedBytes = 16 << 20
)

// cached is a compiled script.
type cached struct {
	source, sha string
	flags       flags
	body        *lua.LFunction
	shelf       *shelf
	place       *list.Element
}

// cache keeps the scripts of SCRIPT LOAD apart from those that came with EVAL, so
// that a client that makes up a script for each call cannot push them out.
type cache struct {
	bySource, bySHA map[string]*cached
	sent, loaded    shelf
}

// shelf holds scripts, the most recently used first.
type shelf struct {
	order list.List
	bytes int
}

func (c *cache) find(sha []byte) *cached {
	if script := c.bySHA[string(sha)]; script != nil || len(sha) != 2*sha1.Size {
		return script
	}
	return c.bySHA[string(bytes.ToLower(sha))]
}

// use makes a script the latest on a shelf, which may push others out.
func (c *cache) use(script *cached, on *shelf) {
	if script.shelf == on || script.shelf == &c.loaded {
		script.shelf.order.MoveToFront(script.place)
		return
	}
	if script.shelf != nil {
		c.drop(script)
	}
	if c.bySHA == nil {
		c.bySource, c.bySHA = map[string]*cached{}, map[string]*cached{}
	}
	c.bySource[script.source], c.bySHA[script.sha] = script, script
	script.shelf, script.place = on, on.order.PushFront(script)
	for on.bytes += len(script.source); on.order.Len() > maxCached || on.bytes > maxCachedBytes; {
		c.drop(on.order.Back().Value.(*cached))
	}
}

func (c *cache) drop(script *cached) {
	delete(c.bySource, script.source)
	delete(c.bySHA, script.sha)
	script.shelf.order.Remove(script.place)
	script.shelf.bytes -= len(script.source)
}

func sha1Hex(b []byte) string {
	sum := sha1.Sum(b)
	return hex.EncodeToString(sum[:])
}

// checkSize comes before anything is done with a source.
func checkSize[S string | []byte](source S) error {
	if len(source) > sandbox.MaxSource {
		return fmt.Errorf("a script or library may be at most %d bytes long", sandbox.MaxSource)
	}
	return nil
}

func (s *Scripts) compile(source []byte) (*cached, error) {
	if err := checkSize(source); err != nil {
		return nil, err
	}
	script := &cached{source: string(source), sha: sha1Hex(source)}
	declared, body, err := parseScriptHeader(script.source)
	if err != nil {
		return nil, err
	}
	in := s.interpreter()
	if script.body, err = in.vm.Compile(body, "user_script", in.evalGlobals); err != nil {
		return nil, errorReply("Error compiling script (new function): ", err.Error())
	}
	script.flags = declared
	return script, nil
}

// bySource returns a script, or else replies with an error. So does bySHA.
func (s *Scripts) bySource(w *resp.Writer, source []byte) *cached {
	if script := s.cache.bySource[string(source)]; script != nil {
		return script
	}
	script, err := s.compile(source)
	if err != nil {
		replyWith(w, err)
	}
	return script
}

func (s *Scripts) bySHA(w *resp.Writer, sha []byte) *cached {
	script := s.cache.find(sha)
	if script == nil {
		w.Error("NOSCRIPT No matching script. Please use EVAL.")
	}
	return script
}

func (s *Scripts) eval(find func(*resp.Writer, []byte) *cached, readOnly bool) Handler {
	return func(w *resp.Writer, args [][]byte) {
		keys, rest, ok := splitKeys(w, args, command.NotAnInteger)
		if !ok {
			return
		}
		script := find(w, args[1])
		if script == nil {
			return
		}
		s.cache.use(script, &s.cache.sent)
		globals := s.lua.evalGlobals
		s.lua.vm.Globals = globals
		s.lua.tables.begin(globals, keys, rest)
		s.execute(w, Run{Name: script.sha, ReadOnly: readOnly, command: args}, script.flags, script.body)
		script.body.Env = globals // the script may have used setfenv
		if s.lua.vm.Edited() || sizeOf(args) > keptRoom {
			s.lua.tables.discard(globals)
		}
	}
}

func (s *Scripts) scriptLoad(w *resp.Writer, args [][]byte) {
	if script := s.bySource(w, args[2]); script != nil {
		s.cache.use(script, &s.cache.loaded)
		w.BulkString(script.sha)
	}
}

func (s *Scripts) scriptExists(w *resp.Writer, args [][]byte) {
	w.Array(len(args) - 2)
	for _, sha := range args[2:] {
		if s.cache.find(sha) != nil {
			w.Int(1)
		} else {
			w.Int(0)
		}
	}
}

func (s *Scripts) scriptFlush(w *resp.Writer, args [][]byte) {
	if len(args) > 3 || (len(args) == 3 && !isFlushMode(args[2])) {
		w.Error("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
		return
	}
	s.cache = cache{}
	w.OK()
}

func isFlushMode(arg []byte) bool { return command.Is(arg, "sync") || command.Is(arg, "async") }
