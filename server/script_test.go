package server_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
)

func (c *client) sendArgs(args ...string) {
	c.t.Helper()
	c.write(string(resp.AppendCommand(nil, args...)))
}

func (c *client) wantEval(script, want string) {
	c.t.Helper()
	c.sendArgs("EVAL", script, "0")
	c.expect(want)
}

const (
	busyReply = "-BUSY Redis is busy running a script..."
	// untilMulti loops until another client has sent MULTI, which is served meanwhile.
	untilMulti = " while not redis.call('info', 'commandstats'):find('cmdstat_multi') do end "
)

// occupy starts a script, and returns its client once the server says BUSY.
func (n *node) occupy(script string, pipelined ...string) *client {
	n.t.Helper()
	n.want("CONFIG SET busy-reply-threshold 1", "OK")
	c := n.dial()
	c.write(string(resp.AppendCommand(nil, "EVAL", script, "0")) + encode(pipelined...))
	eventually(n.t, "the script is busy", func() bool { return strings.HasPrefix(n.do("PING"), "-BUSY") })
	return c
}

func TestScriptsReplicateByEffects(t *testing.T) {
	n := start(t)
	feed, c := n.dial(), n.dial()
	feed.send("SYNC")
	n.awaitField("connected_slaves", "1")
	replica := start(t)
	replica.follow(n.addr)
	replica.awaitLevel(n)
	c.wantEval("redis.call('get', 'a') return redis.call('incr', 'a')", "1")
	c.wantEval("redis.call('incr', 'b') redis.call('select', 1) redis.call('incr', 'c') error('late', 0)", "-ERR late...")
	c.want("MULTI", "OK")
	c.wantEval("redis.call('incr', 'd') redis.call('incr', 'e')", "QUEUED")
	c.want("EXEC", "[nil]")
	c.wantEval("redis.set_repl(redis.REPL_NONE) return redis.call('set', 'f', math.random())", "OK")
	replica.wantSameData(n)

	var stream []byte
	for buf := make([]byte, 4096); !strings.Contains(string(stream), "$1\r\nf\r\n"); {
		got, err := feed.Read(buf)
		if err != nil {
			t.Fatal(err)
		}
		stream = append(stream, buf[:got]...)
	}
	want := encode("incr a", "MULTI", "incr b", "SELECT 1", "incr c", "EXEC", "MULTI", "SELECT 0", "incr d", "incr e", "EXEC")
	if got := strings.ReplaceAll(string(stream), encode("PING"), ""); !strings.Contains(got, want) {
		t.Fatalf("the stream is %q, want %q in it", got, want)
	}
}

func library(name, body string) string {
	return "#!lua name=" + name + "\nredis.register_function{function_name='" + name + "', flags={'no-writes'}, callback=function() " + body + " end}"
}

func TestLibrariesReachReplicas(t *testing.T) {
	master, replica := start(t), start(t)
	master.do("FUNCTION", "LOAD", library("early", "return 1"))
	replica.do("FUNCTION", "LOAD", library("own", "return 0"))
	replica.follow(master.addr)
	replica.awaitLevel(master)
	replica.want("FCALL early 0", "1")
	replica.want("FCALL own 0", "-ERR Function not found")

	payload := master.do("FUNCTION", "DUMP")
	master.want("FUNCTION FLUSH", "OK")
	master.do("FUNCTION", "LOAD", library("late", "return 2"))
	master.do("FUNCTION", "RESTORE", payload)
	replica.awaitLevel(master)
	replica.want("FCALL_RO late 0", "2")
	replica.want("FCALL_RO early 0", "1")
	replica.want("FUNCTION DELETE late", "-READONLY...")
	replica.dial().wantEval("return redis.call('incr', 'k')", "-READONLY...")
	master.wantField("sync_full", "1")
}

func TestScriptRepliesAndMessagesWaitForTheSet(t *testing.T) {
	g := newSyncGroup(t)
	writer, reader, subscriber := g.master.dial(), g.master.dial(), g.master.dial()
	subscriber.want("SUBSCRIBE news", "[subscribe news 1]")
	g.link.hold()
	writer.sendArgs("EVAL", "redis.call('publish', 'news', 'soon') return redis.call('incr', 'k')", "0")
	eventually(t, "the script has run", func() bool { return g.master.field("clients_with_held_replies") != "0" })
	reader.sendArgs("EVAL", "return redis.call('get', 'k')", "0")
	for _, c := range []*client{writer, reader, subscriber} {
		c.expectSilence()
	}
	g.link.resume()
	writer.expect("1")
	reader.expect("1")
	subscriber.expect("[message news soon]")
}

func TestScriptsWaitWhileFenced(t *testing.T) {
	g := newSyncGroup(t)
	g.enter(group.Fencing, g.master)
	c := g.master.dial()
	c.sendArgs("EVAL", "return redis.call('incr', 'k')", "0")
	g.master.awaitField("blocked_clients", "1")
	g.master.wantField("number_of_cached_scripts", "0")
}

func TestBusyScriptIsSeenWholeOrNotAtAll(t *testing.T) {
	g := newSyncGroup(t)
	n := g.master
	blocked, subscriber, watcher := n.dial(), n.dial(), n.dial()
	subscriber.want("SUBSCRIBE news", "[subscribe news 1]")
	blocked.send("BRPOP list 0")
	n.awaitField("blocked_clients", "1")
	g.record.Version++
	order := g.orderFor(n)
	caller := n.occupy("redis.call('set', 'brief', 1, 'px', 1) redis.call('rpush', 'list', 'half') redis.call('publish', 'news', 'x')"+
		untilMulti+"redis.call('rpush', 'list', 'whole') return redis.call('exists', 'brief')", "ECHO first")
	caller.send("ECHO second")
	watcher.send("WATCH list")
	for _, line := range []string{"GET k", "FLUSHALL", "REPLICAOF NO ONE", "PICKET ORDER " + order, "SHUTDOWN", "EVAL return 0", "FUNCTION STATS"} {
		n.want(line, busyReply)
	}
	n.want("SCRIPT KILL", "-UNKILLABLE...")
	for _, c := range []*client{blocked, subscriber, watcher, caller} {
		c.expectSilence()
	}
	g.replica.want("EXISTS list", "0")
	n.want("MULTI", "OK")
	caller.expect("1", "first", "second")
	blocked.expect("[list whole]")
	subscriber.expect("[message news x]")
	watcher.expect("OK")
	g.replica.want("LRANGE list 0 -1", "[half]")
}

func TestBusyReplicaPutsOffItsMastersStream(t *testing.T) {
	master, replica := start(t), start(t)
	replica.follow(master.addr)
	master.want("SET k old", "OK")
	replica.awaitLevel(master)
	caller := replica.occupy(untilMulti + "return redis.call('get', 'k')")
	master.want("SET k new", "OK")
	caller.expectSilence()
	replica.want("MULTI", "OK")
	caller.expect("old")
	replica.wantSameData(master)
}

func TestScriptKill(t *testing.T) {
	n := start(t)
	n.want("SCRIPT KILL", "-NOTBUSY...")
	caller := n.occupy("return string.find(('a'):rep(100), ('a*'):rep(50) .. 'b')", "PING")
	n.want("FUNCTION KILL", busyReply)
	n.want("SCRIPT KILL", "OK")
	caller.expect("-ERR Script killed by user with SCRIPT KILL...", "PONG")

	n.occupy("while true do end").Close()
	n.want("SCRIPT KILL", "OK")
	eventually(t, "the server answers", func() bool { return n.do("PING") == "PONG" })
}

func TestShutdownEndsABusyScript(t *testing.T) {
	for name, stop := range map[string]func(*node){
		"NOSAVE":  func(n *node) { n.dial().send("SHUTDOWN NOSAVE") },
		"SIGTERM": func(n *node) { n.terminate() },
	} {
		t.Run(name, func(t *testing.T) {
			master, replica := start(t, "--shutdown-timeout", "0"), start(t)
			replica.follow(master.addr)
			replica.awaitLevel(master)
			caller := master.occupy("redis.call('set', 'half', 1) while true do end")
			stop(master)
			eventually(t, "the server exits", master.hasExited)
			caller.expectClosed()
			replica.awaitField("master_link_status", "down")
			replica.want("EXISTS half", "0")
		})
	}
}

// To halt would lose every write since the last save.
func TestSignalWaitsForAScriptBeforeItSaves(t *testing.T) {
	n := start(t, "--save", "3600 1", "--shutdown-timeout", "0")
	caller := n.occupy("redis.call('set', 'half', 1) while true do end")
	n.terminate()
	eventually(t, "the signal has come", func() bool { return n.hasExited() || strings.Contains(n.log(), "until the script ends") })
	caller.expectSilence()
	n.want("PING", "-BUSY...")
	n.dial().send("SHUTDOWN NOSAVE")
	caller.expectClosed()
}

func TestScriptCallsAreRefusedLikeAnyOther(t *testing.T) {
	n := start(t)
	c := n.dial()
	c.wantEval("return redis.call('config', 'get', '*')", "-ERR This Redis command is not allowed from script...")
	c.wantEval("#!lua flags=no-writes\nreturn redis.call('del', 'k')", "-ERR Write commands are not allowed...")
	c.want("SET k v", "OK")
	c.want("CONFIG SET maxmemory 1", "OK")
	c.wantEval("return redis.call('set', 'k', 1)", "-OOM...")
	c.wantEval("redis.call('del', 'none') return redis.call('set', 'k', 1)", "OK")
	c.wantEval("#!lua\nreturn 1", "-OOM...")
	c.wantEval("#!lua flags=allow-oom\nreturn redis.call('set', 'k', 1)", "OK")
	c.want("ACL SETUSER limited on nopass +eval +get ~mine", "OK")
	c.want("AUTH limited x", "OK")
	c.wantEval("return redis.call('get', 'k')", "-ERR ACL failure in script...")
	c.wantEval("return {redis.acl_check_cmd('get', 'mine'), redis.acl_check_cmd('del', 'mine')}", "[1 nil]")
}

// The client that makes a script's calls has no connection for a handler to use.
func TestEveryCommandCanBeTriedFromAScript(t *testing.T) {
	c := start(t).dial()
	c.wantEval(`for _, name in ipairs(redis.call('command', 'list')) do
		local args = {}
		for word in name:gmatch('[^|]+') do args[#args + 1] = word end
		for i = 1, 6 do
			redis.pcall(unpack(args))
			args[#args + 1] = '1'
		end
	end
	return 'survived'`, "survived")
	c.want("PING", "PONG")
}

func TestScriptsLeaveNothingForOthers(t *testing.T) {
	c := start(t).dial()
	for range 2 {
		c.wantEval("local before = {cjson.encode(0.123), #KEYS} cjson.encode_number_precision(1) KEYS[1] = 1 setfenv(1, {}) return before", "[0.123 0]")
	}
	c.wantEval("redis.call('select', 1) redis.setresp(3) return redis.call('incr', 'k')", "1")
	c.wantEval("return redis.call('get', 'k') == false", "1")
}

func TestScriptLimits(t *testing.T) {
	n := start(t, "--script-max-memory", "16mb")
	c := n.dial()
	c.wantEval("local t = {'x'} for i = 1, 60 do t = {t, t} end return t", "-ERR not enough memory...")
	c.wantEval("local v = ('x'):rep(1e5) while true do redis.call('rpush', 'list', v) end", "-ERR not enough memory...")
	c.want("DEL list", "1")
	c.do("FUNCTION", "LOAD", "#!lua name=hoard\nlocal kept = {} redis.register_function('hoard', function() kept[#kept + 1] = ('x'):rep(1e6) return #kept end)")
	for i := range 40 {
		if count, _ := strconv.Atoi(c.do("FCALL", "hoard", "0")); count < 1 || count > 32 || (i < 10 && count != i+1) {
			t.Fatalf("call %d: the library holds %d MB", i, count)
		}
	}
	c.wantEval(strings.Repeat(" ", 1<<20+1), "-ERR a script or library may be at most...")

	const cacheSize = 10_000
	kept := c.do("SCRIPT", "LOAD", "return 'kept'")
	var lines []string
	for i := range cacheSize + 5 {
		lines = append(lines, "EVAL --"+strconv.Itoa(i)+" 0")
	}
	c.send(lines...)
	c.expect(slices.Repeat([]string{"nil"}, len(lines))...)
	n.wantField("number_of_cached_scripts", strconv.Itoa(cacheSize+1))
	c.want("EVALSHA "+kept+" 0", "kept")
}

func TestAScriptSeesNothingOfTheOneBefore(t *testing.T) {
	c := start(t).dial()
	const look = `local a, b = redis.call('set', 'k', 1), redis.call('set', 'k', 1)
		local found = a == b and 'same' or ''
		for _, t in ipairs{KEYS, ARGV, a, b} do
			for k, v in pairs(t) do found = found .. k .. '=' .. v .. ' ' end
			if getmetatable(t) then found = found .. 'meta' end
		end
		return found`
	for _, change := range []string{
		"", "t.x = 1", "t[1], t.ok = nil, nil", "rawset(t, 'x', 1)", "table.insert(t, 1)", "table.remove(t)", "table.sort(t)",
		"setmetatable(t, {})", "pcall(function() t.x = 1 error() end)", "setfenv(function() x = 1 end, t)()",
	} {
		c.sendArgs("EVAL", "for _, t in ipairs{KEYS, ARGV, redis.call('set', 'k', 1)} do "+change+" end return 1", "2", "b", "a", "d", "c")
		c.expect("1")
		c.sendArgs("EVAL", look, "1", "b", "e")
		c.expect("1=b 1=e ok=OK ok=OK ")
	}
}
