package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/lab/labtest"
)

// twins sends each request to a picket server and to Redis.
type twins struct {
	t             *testing.T
	picket, stock *goredis.Conn
}

func newTwins(t *testing.T, protocol int) twins {
	connect := func(kind servers) *goredis.Conn {
		opt := labtest.Server(t, kind.find(t)).Options()
		opt.Protocol = protocol
		client := goredis.NewClient(opt)
		conn := client.Conn()
		t.Cleanup(func() { _, _ = conn.Close(), client.Close() })
		return conn
	}
	return twins{t, connect(picket), connect(redis)}
}

func (tw twins) ask(conn *goredis.Conn, words ...string) (any, error) {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	return conn.Do(tw.t.Context(), args...).Result()
}

func (tw twins) same(words ...string) {
	tw.t.Helper()
	if got, want := fmt.Sprint(tw.ask(tw.picket, words...)), fmt.Sprint(tw.ask(tw.stock, words...)); got != want {
		tw.t.Errorf("%s:\n got %s\nwant %s", strings.Join(words, " "), got, want)
	}
}

func (tw twins) names(conn *goredis.Conn, words ...string) (names []string) {
	reply, err := tw.ask(conn, words...)
	must(tw.t, err)
	for _, name := range reply.([]any) {
		names = append(names, name.(string))
	}
	return names
}

func TestACLRepliesAsRedis(t *testing.T) {
	t.Parallel()
	rules := strings.Fields(`on off nopass resetpass >one >two reset clearselectors skip-sanitize-payload sanitize-payload
		~a* ~b %R~a* %W~a* %RW~c? %r~* ~* allkeys resetkeys &x &y* &* allchannels resetchannels
		+@all -@all allcommands nocommands +@read -@write +@STRING -@dangerous +@pubsub +@keyspace -@slow
		+get -get +SET -set +mset +del +publish +subscribe +psubscribe +config -config +config|get -config|set +select|0 +select|1 -select -debug
		(+get (~b %W~a* +set) &x) +publish) () +nosuch +@nosuch -select|0 +config|nosuch +config|get|x +get| %~a %X~a bogus`)
	calls := strings.Split("get a1,get b,get z,set a1 v,set b v get,mset a1 v b v,del a1 cc,exists a1,strlen b,incr a1,rename a1 b,publish x m,"+
		"publish z m,subscribe x y1,psubscribe y*,psubscribe y1*,unsubscribe z,select 0,select 2,config get x,config set x y,ping,auth x,get,nosuch", ",")
	for _, protocol := range []int{2, 3} {
		tw, random := newTwins(t, protocol), rand.New(rand.NewPCG(7, uint64(protocol)))
		for range 300 {
			user := fmt.Sprint("u", random.IntN(3))
			set := []string{"ACL", "SETUSER", user}
			for range random.IntN(5) {
				set = append(set, rules[random.IntN(len(rules))])
			}
			// An error never repeats a password in picket, as it does in Redis.
			if line := strings.Join(set, " "); strings.Contains(line, "(") && strings.Contains(line, ">") {
				continue
			}
			tw.same(set...)
			tw.same("ACL", "GETUSER", user)
			for range 4 {
				tw.same(append([]string{"ACL", "DRYRUN", user}, strings.Fields(calls[random.IntN(len(calls))])...)...)
			}
			if t.Failed() {
				return
			}
		}
		for line := range strings.Lines(`acl deluser u0 u1 u2 u2 nobody
			acl deluser default
			acl setuser app on >pw ~a* %R~b &x +@string +multi +exec +publish +acl (%W~c +del)
			acl list
			acl users
			acl whoami
			acl cat nosuch
			acl cat a b
			acl genpass 0
			acl genpass x
			acl log x
			acl log
			acl save
			acl load
			client kill user nobody
			auth app wrong
			auth app pw
			acl whoami
			set a1 v
			set b v
			del c
			del a1
			publish y m
			ping
			multi
			get z
			exec
			multi
			acl setuser app -get
			get a1
			exec`) {
			tw.same(strings.Fields(line)...)
		}
		for _, field := range []string{"count", "reason", "context", "object", "username", "entry-id"} {
			if got, want := tw.logged(tw.picket, field), tw.logged(tw.stock, field); got != want || got == "" {
				t.Errorf("ACL LOG's %s:\n got %s\nwant %s", field, got, want)
			}
		}
	}
}

// logged returns one field of every entry of ACL LOG.
func (tw twins) logged(conn *goredis.Conn, field string) (values string) {
	entries, err := tw.ask(conn, "ACL", "LOG")
	must(tw.t, err)
	for _, entry := range entries.([]any) {
		if pairs, ok := entry.([]any); ok {
			values += fmt.Sprint(pairs[slices.Index(pairs, any(field))+1], ";")
		} else {
			values += fmt.Sprint(entry.(map[any]any)[field], ";")
		}
	}
	return values
}

// A command that is in the wrong category, or whose keys are misdescribed, is a
// hole in every user's limits.
func TestEveryCommandNeedsWhatRedisAsks(t *testing.T) {
	t.Parallel()
	tw := newTwins(t, 2)
	inStock := tw.names(tw.stock, "COMMAND", "LIST")
	shared := slices.DeleteFunc(tw.names(tw.picket, "COMMAND", "LIST"), func(name string) bool { return !slices.Contains(inStock, name) })
	for _, category := range tw.names(tw.picket, "ACL", "CAT") {
		if !slices.Contains(tw.names(tw.stock, "ACL", "CAT"), category) {
			continue
		}
		got, want := tw.names(tw.picket, "ACL", "CAT", category), tw.names(tw.stock, "ACL", "CAT", category)
		for _, name := range shared {
			// Rules are for subcommands, so their container may be filed with them.
			isContainer := slices.Contains(want, name+"|help")
			if in := slices.Contains(want, name); in != slices.Contains(got, name) && !isContainer && !strings.HasSuffix(name, "|help") {
				t.Errorf("%s is in @%s: got %v, want %v", name, category, !in, in)
			}
		}
	}

	users := map[string]string{"none": "~1", "reader": "%R~k", "writer": "%W~k"}
	for user, keys := range users {
		tw.same("ACL", "SETUSER", user, "+@all", "~1", "&1", keys)
	}
	calls := strings.Split("set k v get,bitfield k get u8 0,bitfield k set u8 0 1,sort 1 store k,xread count 1 streams 1 k 0 0,"+
		"xreadgroup group g c streams k >,georadius 1 0 0 1 m store k,georadiusbymember 1 m 1 m storedist k", ",")
	for _, name := range shared {
		if name == "bitfield" {
			continue // its access depends on options that would not be valid
		}
		// "1" serves as a key, a channel and a count of keys. "k" tries each place.
		for n := 1; n <= 7; n++ {
			for at := range n {
				calls = append(calls, strings.ReplaceAll(name, "|", " ")+strings.Repeat(" 1", at)+" k"+strings.Repeat(" 1", n-at-1))
			}
		}
	}
	// picket asks more for these: two return entries, and one may rewrite its key.
	differs := map[string]bool{"xclaim": true, "xautoclaim": true, "pfdebug": true}
	for _, call := range calls {
		words := strings.Fields(call)
		_, err := tw.ask(tw.stock, append([]string{"COMMAND", "GETKEYS"}, words...)...)
		isPubSub := strings.HasSuffix(words[0], "subscribe") || strings.HasSuffix(words[0], "publish")
		if err != nil && !isPubSub || !slices.Contains(shared, words[0]) || differs[words[0]] {
			continue
		}
		for user := range users {
			dryRun := append([]string{"ACL", "DRYRUN", user}, words...)
			got, errGot := tw.ask(tw.picket, dryRun...)
			want, errWant := tw.ask(tw.stock, dryRun...)
			if errGot == nil && errWant == nil && got != want && !differs[words[0]] {
				differs[words[0]] = true
				t.Errorf("%s as %s: got %v, want %v", call, user, got, want)
			}
		}
	}
}
