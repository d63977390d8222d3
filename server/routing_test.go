package server_test

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/server"
)

func TestRouting(t *testing.T) {
	s := newShards(t)
	c, elsewhere := s.a.master.dial(), redirection("MOVED", ofB, s.b.master)
	c.send("GET {a}", "ASKING", "SET {a} 1", "MSET {b} 1 {c} 2", "MSET {c}1 1 {c}2 2", "WATCH {a}", "BLPOP {a} 0", "EVAL return 1 {a}")
	c.expect(elsewhere, "OK", elsewhere, "-CROSSSLOT...", "OK", elsewhere, elsewhere, elsewhere)
	c.send("MULTI", "INCR {c}1", "GET {a}", "EXEC", "MULTI", "INCR {c}1", "GET {b}", "EXEC", "GET {c}1")
	c.expect("OK", "QUEUED", elsewhere, "-EXECABORT...", "OK", "QUEUED", "QUEUED", "-CROSSSLOT...", "1")
	c.want("EVAL return(redis.call('set','{a}',1)) 0", "-ERR Script attempted to access a non local key in a cluster node...")
	c.send("DEBUG POPULATE 10 {a}", "DEBUG POPULATE 10 {c}", "DEBUG OBJECT {a}:0", "DBSIZE")
	c.expect("OK", "OK", "-ERR no such key", "12")

	r, toMaster := s.a.replica.dial(), redirection("MOVED", stays, s.a.master)
	r.send("GET {c}1", "READONLY", "GET {c}1", "SET {c}1 2", "GET {a}", "EVAL return(redis.call('get',KEYS[1])) 1 {c}1", "EVAL redis.call('del',KEYS[1]) 1 {c}1")
	r.expect(toMaster, "OK", "1", toMaster, elsewhere, "1", "-READONLY...")
	if info := r.do("CLIENT", "INFO"); !strings.Contains(info, " flags=r ") {
		t.Errorf("CLIENT INFO gave %s", info)
	}
	r.send("READWRITE", "GET {c}1", "READONLY", "RESET", "GET {c}1")
	r.expect("OK", toMaster, "OK", "RESET", toMaster)

	s.down = []*node{s.b.master}
	s.show(s.a.master)
	c.send("GET {a}", "GET {c}1", "EVAL return(redis.call('get','{a}')) 0")
	c.expect("-CLUSTERDOWN...", "1", "-ERR Script attempted to access a key while the cluster is down...")
}

func TestClientsThatWaitOnASlotAreToldOfItsMove(t *testing.T) {
	s := newShards(t)
	master := s.a.master
	blocked, staying, queued, watching := master.dial(), master.dial(), master.dial(), master.dial()
	blocked.send("BLPOP {b} 0")
	staying.send("BLPOP {c} 0")
	queued.send("MULTI", "SET {b}k 1")
	queued.expect("OK", "QUEUED")
	watching.want("WATCH {b}k", "OK")
	master.awaitField("blocked_clients", "2")
	s.move()
	moved := redirection("MOVED", goes, s.b.master)
	blocked.expect(moved)
	queued.want("EXEC", moved)
	watching.send("MULTI", "PING", "EXEC")
	watching.expect("OK", "QUEUED", "nil")
	master.want("RPUSH {c} x", "1")
	staying.expect("[{c} x]")
}

// clusterRequests have their arguments between commas. Any node that owns all slots answers them alike.
const clusterRequests = `CLUSTER,SLOTS;CLUSTER,SHARDS;CLUSTER,NODES;CLUSTER,MYID;CLUSTER,MYSHARDID;CLUSTER,LINKS;CLUSTER,KEYSLOT,{user}.x;CLUSTER
CLUSTER,NONSENSE;CLUSTER,SLOTS,1;CLUSTER,REPLICAS,x;CLUSTER,COUNT-FAILURE-REPORTS,x;ASKING;READONLY;READWRITE
DEL,{b}l;RPUSH,{b}l,1,2;MSET,{b}w1,9,{b}w2,8;MGET,a,b;SET,k,1;CLUSTER,COUNTKEYSINSLOT,3300;CLUSTER,GETKEYSINSLOT,7629,9
CLUSTER,COUNTKEYSINSLOT,16384;CLUSTER,COUNTKEYSINSLOT,x;CLUSTER,GETKEYSINSLOT,1,-1;CLUSTER,GETKEYSINSLOT,-1,1;CLUSTER,GETKEYSINSLOT,1,x
SELECT,0;SELECT,1;SELECT,x;MOVE,k,1;SWAPDB,0,1;COPY,k,{k}2,DB,0;DEL,{k}2;MULTI;SELECT,1;EXEC;CONFIG,GET,databases;CONFIG,GET,cluster-enabled
SORT,{b}l,BY,{b}w*,GET,#,GET,{b}w*;SORT,{b}l,BY,nosort;SORT,{b}l,BY,w*;SORT_RO,{b}l,GET,{c}*;SORT,{b}l,GET,{b*};SORT,{b}l,GET,*{b}
SORT,{b}l,GET,{}{b}*;SORT,{b}l,GET,x;SORT,{b}l,STORE,x;GEORADIUS,g,0,0,1,m,STORE,x;ZUNIONSTORE,x,1,y;XREAD,STREAMS,a,b,0,0
EVAL,redis.call('get'~'a') return redis.call('get'~'b'),0;EVAL,return redis.call('mget'~'a'~'b'),0;EVAL,return 1,2,a,b
EVAL,#!lua^redis.call('get'~'a') return redis.call('get'~'b'),0;EVAL,#!lua^return redis.call('get'~'b'),1,a
EVAL,#!lua^redis.call('get'~'{a}1') return redis.call('get'~'{a}2'),0;EVAL,#!lua flags=no-cluster^return 1,0
EVAL,#!lua flags=allow-cross-slot-keys^return redis.call('get'~'b'),1,a;EVAL,return redis.call('cluster'~'keyslot'~'a'),0
FUNCTION,LOAD,REPLACE,#!lua name=l^redis.register_function('f'~function() return redis.call('get'~'b') end);FCALL,f,1,a;FCALL,f,1,b
COMMAND,INFO,spublish;COMMAND,INFO,sunsubscribe;COMMAND,GETKEYS,spublish,a,b;SPUBLISH,a,b;PUBLISH,a,b;SSUBSCRIBE,a,b`

// shape is show with the kind of each value.
func shape(v resp.Value) string {
	text := string(v.Kind) + v.Text
	for _, elem := range v.Elems {
		text += "(" + shape(elem) + ")"
	}
	return text
}

func TestClusterRepliesMatchRedis(t *testing.T) {
	redis := stock(t, labtest.Redis(t), "cluster-enabled yes", "cluster-announce-ip 127.0.0.1", "cluster-port "+freePort(t))
	redis.want("CLUSTER ADDSLOTSRANGE 0 16383", "OK")
	g := enrolAs(t, "a", start(t, "--cluster-enabled", "yes"), start(t, "--cluster-enabled", "yes"))
	id := g.master.identity()
	layout := shard.Layout{
		Map:    shard.Map{ID: "map", Serial: 1, Shards: []shard.Shard{{Name: "a", Slots: slot.Span(0, slot.Count-1)}}},
		Groups: []shard.Group{{Term: g.record.Term, Master: shard.Node{Addr: id.Addr, Run: id.Run, ID: id.ID}}},
	}
	g.master.want("PICKET LAYOUT "+string(layout.Encode()), "OK")
	eventually(t, "Redis serves", func() bool { return redis.do("GET", "k") == "nil" })

	// The last is an empty list of subcommands, which Redis gives as a set.
	particulars := regexp.MustCompile(`[0-9a-f]{40}|@\d+|offset\)\(:\d+|\([*~]\)\)$`)
	for _, protocol := range []string{"2", "3"} {
		ours, theirs := g.master.dial(), redis.dial()
		ours.do("HELLO", protocol)
		theirs.do("HELLO", protocol)
		for request := range strings.SplitSeq(strings.ReplaceAll(clusterRequests, "\n", ";"), ";") {
			args := strings.Split(request, ",")
			for i := range args {
				args[i] = strings.NewReplacer("~", ",", "^", "\n").Replace(args[i])
			}
			ask := func(c *client, n *node) string {
				c.write(string(resp.AppendCommand(nil, args...)))
				return strings.ReplaceAll(particulars.ReplaceAllString(shape(c.value()), "_"), n.port(), "PORT")
			}
			if got, want := ask(ours, g.master), ask(theirs, redis); got != want {
				t.Errorf("RESP%s, %q:\n got %s\nwant %s", protocol, args, got, want)
			}
		}
	}
}

func freePort(t *testing.T) string {
	l, addr := listen(t)
	defer l.Close()
	return (&node{addr: addr}).port()
}

// dataFiles returns the contents of the RDB and append-only files under dir.
func dataFiles(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{".rdb", ".aof", ".manifest"}, filepath.Ext(path)) {
			var data []byte
			data, err = os.ReadFile(path)
			files[path] = string(data)
		}
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d data files: %v", len(files), err)
	}
	return files
}

func TestClusterModeRefusesOtherDatabases(t *testing.T) {
	for _, storage := range [][]string{{"--save", "3600 1"}, {"--appendonly", "yes"}} {
		n := start(t, storage...)
		c := n.dial()
		c.send("SET a 1", "SELECT 3", "SET b 2")
		c.expect("OK", "OK", "OK")
		n.stop()
		before := dataFiles(t, n.dir)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		err := server.RunOn(ctx, n.disk, append(storage, "--cluster-enabled", "yes", "--bind", n.addr.Host, "--port", n.port(), "--dir", n.dir, "--logfile", "log"))
		if cancel(); err == nil || !strings.Contains(err.Error(), "1 keys in database 3") {
			t.Errorf("%s: the start gave %v", storage, err)
		}
		if !maps.Equal(before, dataFiles(t, n.dir)) {
			t.Errorf("%s: the files have changed", storage)
		}
	}
}
