package differential

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

// collectionPools are shared by the families of lists, sets and hashes. The key
// s mostly holds a string.
func collectionPools(own map[string]string) map[string]string {
	all := map[string]string{
		"key":     "a,b,c,a,b,c,a,b,c,a,b,c,a,b,c,a,b,c,s,nosuch",
		"element": "<letter>,<letter>,<letter>,<letter>,<small>,<small>,<small>,<small>,<odd>",
		"odd":     "007,-0,40000,-5000000000,9223372036854775807,1.5,,\x00\xff,<text>,<long>",
		"few":     "0,1,1,2,3,100,-1,x",
		"match":   "match <pattern>",
		"other":   "set s text,del <key>,del nosuch,del nosuch,copy <key> <key> replace,rename <key> <key>,type <key>,expireat <key> 5000000000",
	}
	maps.Copy(all, own)
	return all
}

var collectionInventions = map[string]func(*generator) string{
	"letter": func(g *generator) string { return string(rune('a' + g.IntN(12))) },
	"small":  func(g *generator) string { return strconv.Itoa(g.IntN(16) - 4) },
}

var listFamily = family{
	name: "lists",
	forms: lines(`
<push> <key> <element> <element>...
<push> <key> <element> <element>... <element>...
<push> <key> <element> <element>... <element>... <element>...
<pushx> <key> <element> <element>...
<pop> <key>
<pop> <key> <few>
<bpop> <key> <key>... <wait>
lmpop <keys> <end> <take>...
blmpop <wait> <keys> <end> <take>...
lmove <key> <key> <end> <end>
blmove <key> <key> <end> <end> <wait>
rpoplpush <key> <key>
brpoplpush <key> <key> <wait>
linsert <key> <where> <element> <element>
lset <key> <near> <element>
lrem <key> <index> <element>
ltrim <key> <trim>
llen <key>
lindex <key> <index>
lrange <key> <index> <index>
lrange <key> 0 -1
lpos <key> <element> <lpos>...
<other>`),
	pools: collectionPools(map[string]string{
		"push":  "lpush,rpush",
		"pushx": "lpushx,rpushx",
		"pop":   "lpop,rpop",
		"bpop":  "blpop,brpop",
		"wait":  "0.002,0.002,0.002,0.002,-1,x",
		"keys":  "1 <key>,2 <key> <key>,2 <key> <key>,<few> <key>",
		"end":   "left,RIGHT,left,right,left,right,up",
		"take":  "count <few>",
		"near":  "0,1,2,5,40,-1,-2,-7,-100,x", // the peers cut LSET's index to 32 bits
		"where": "before,AFTER,before,after,beside",
		"trim":  "1 -1,0 -2,2 -3,0 40,0 100,-30 -1,<index> <index>",
		"lpos":  "rank <index>,count <few>,maxlen <few>",
	}),
	invent:   collectionInventions,
	settings: []string{"list-max-listpack-size 1", "list-max-listpack-size 5", "list-max-listpack-size -2"},
	agree:    unorderedAgree,
}

// sameRangeError allows for the grammar that Redis 8 has mended.
func sameRangeError(got, want resp.Value) bool {
	return got.Kind == resp.KindError && strings.Replace(want.Text, "must be between", "must between", 1) == got.Text
}

var setFamily = family{
	name: "sets",
	forms: lines(`
sadd <key> <element> <element>...
sadd <key> <element> <element>... <element>...
sadd <key> <small> <small>... <small>...
srem <key> <element> <element>...
smove <key> <key> <element>
spop <key> <all>
scard <key>
sismember <key> <element>
smismember <key> <element> <element>...
smembers <key>
srandmember <key> <all>
sscan <key> 0 count 1000 <match>...
<combine> <key> <key>...
<store> <key> <key> <key>...
sintercard <keys> <limit>...
<other>`),
	pools: collectionPools(map[string]string{
		"all":     "0,0,0,1000,x,-9223372036854775808,0 0",
		"combine": "sinter,sunion,sdiff",
		"store":   "sinterstore,sunionstore,sunionstore,sdiffstore",
		"keys":    "1 <key>,2 <key> <key>,3 <key> <key> <key>,<few> <key>",
		"limit":   "limit <few>",
	}),
	invent: collectionInventions,
	settings: []string{
		"set-max-listpack-entries 0 set-max-intset-entries 0", "set-max-listpack-entries 8 set-max-intset-entries 6",
		"set-max-listpack-entries 128 set-max-intset-entries 512",
	},
	agree:  unorderedAgree,
	chancy: func(args []string) bool { return args[0] == "spop" && len(args) == 2 },
}

// unorderedAgree compares replies whose order is not promised.
func unorderedAgree(args []string, got, want resp.Value) bool {
	if got.Kind != want.Kind || got.Kind == resp.KindError {
		return sameRangeError(got, want)
	}
	stride := 1
	if args[0] == "hgetall" || args[0] == "hscan" && !slices.Contains(args, "novalues") || args[len(args)-1] == "withvalues" {
		stride = 2
	}
	switch args[0] {
	case "sscan", "hscan":
		// Without COUNT, how far a scan gets is its own affair.
		return len(args) == 3 || slices.Equal(grouped(got.Elems[1], stride), grouped(want.Elems[1], stride))
	case "srandmember", "hrandfield":
		return len(args) == 2 || args[2] == "1" || slices.Equal(grouped(got, stride), grouped(want, stride))
	case "spop", "smembers", "sinter", "sunion", "sdiff", "hgetall", "hkeys", "hvals":
		return slices.Equal(grouped(got, stride), grouped(want, stride))
	}
	return false
}

// grouped returns the texts in a reply, so many to a group, with the groups in order.
func grouped(v resp.Value, stride int) (groups []string) {
	for group := range slices.Chunk(leaves(v), stride) {
		groups = append(groups, strings.Join(group, "="))
	}
	slices.Sort(groups)
	return groups
}

var hashSettings = []string{"hash-max-listpack-entries 0", "hash-max-listpack-entries 6", "hash-max-listpack-entries 512"}

var hashFamily = family{
	name: "hashes",
	forms: lines(`
hset <key> <pair> <pair>...
hmset <key> <pair> <pair>...
hsetnx <key> <pair>
hincrby <key> <element> <int>
hincrbyfloat <key> <element> <float>
hdel <key> <element> <element>...
hget <key> <element>
hmget <key> <element> <element>...
hexists <key> <element>
hlen <key>
hstrlen <key> <element>
<whole> <key>
hrandfield <key> <all>
hscan <key> 0 count 1000 <scan>...
<other>`),
	pools: collectionPools(map[string]string{
		"pair":  "<element> <element>,<element> <element>,<element> <int>,<element> <float>",
		"whole": "hgetall,hkeys,hvals",
		"all":   "0,1000,1000 withvalues,x,1 values,9223372036854775807 withvalues,-9223372036854775808",
		"scan":  "<match>,<match>,novalues",
	}),
	invent:   collectionInventions,
	settings: hashSettings,
	agree:    unorderedAgree,
}

// Valkey reads these commands' arguments, and rounds their times, in its own way.
var fieldExpiryFamily = family{
	name: "field expiry",
	only: "redis",
	forms: lines(`
hset <key> <pair> <pair>...
hset <key> <pair> <pair>...
hincrby <key> <letter> <small>
hincrbyfloat <key> <letter> 0.25
hdel <key> <letter>
hlen <key>
hgetall <key>
hexpire <key> <ex> <when>... <fields>
hpexpire <key> <px> <fields>
hexpireat <key> <exat> <fields> <when>...
hpexpireat <key> <pxat> <when>... <fields>
<ttl> <key> <fields>
hpersist <key> <fields>
hgetdel <key> <fields>
hgetex <key> <getex>... <fields>
hgetex <key> <time> <fields>
hsetex <key> <setex>... <pairs>
hsetex <key> <time> <pairs>
<other>`),
	pools: collectionPools(map[string]string{
		"pair":   "<letter> <element>",
		"fields": "fields 1 <letter>,FIELDS 2 <letter> <letter>,fields 3 <letter> <letter> <letter>,fields 1 <letter>,fields <few> <letter>",
		"pairs":  "fields 1 <pair>,FIELDS 2 <pair> <pair>,fields 1 <pair>,fields <few> <pair>",
		"ttl":    "httl,hpttl,hexpiretime,hpexpiretime",
		"setex":  "fnx,FXX,keepttl,<time>,persist",
	}),
	invent:   collectionInventions,
	settings: hashSettings,
	agree: func(args []string, got, want resp.Value) bool {
		slack := map[string]int64{"httl": clockSlack, "hexpiretime": clockSlack, "hpttl": clockSlack * 1000, "hpexpiretime": clockSlack * 1000}[args[0]]
		return unorderedAgree(args, got, want) || slack > 0 && got.Kind == resp.KindArray &&
			slices.EqualFunc(got.Elems, want.Elems, func(a, b resp.Value) bool { return near(a.Int, b.Int, slack) })
	},
	// NX is Valkey's.
	chancy: func(args []string) bool { return args[0] == "hsetex" && slices.Contains(args, "nx") },
}

// BY never meets ALPHA, for the order of ties is not promised. Nor is an empty
// string sorted as a number, which it is to Redis 7 but not to the peers.
var sortFamily = family{
	name: "sort",
	forms: lines(`
rpush list <number> <number>...
rpush words <element>
sadd set <number> <number>...
zadd zset <small> <number>
lpop <source> 3
set w:1 <weight>
mset w:2 <decimal> w:3 <small> w:-1 <small>
hset h:2 f <weight>
hset h:4 f <small>
<sort> <source> <option>...
<sort> <source> <option>... <option>...
<sort> <ordered> by nosort <plain>...
<sort> <source> <by> <plain>...
sort set by nosort store out
<sort> <any> alpha <plain>...
del <any>
lpop words`),
	pools: collectionPools(map[string]string{
		"number":  "<small>,<small>,<small>,<small>,<decimal>",
		"weight":  "<small>,<small>,<decimal>,<decimal>,inf,1e999,x",
		"sort":    "sort,sort,sort_ro",
		"source":  "list,list,set,zset,nosuch,w:1",
		"any":     "<source>,<source>,words,out",
		"junk":    "junk,by,get",
		"ordered": "list,zset,words",
		"by":      "by w:*,by h:*->f,by h:*->g,by *",
		"option":  "<plain>,<plain>,<plain>,alpha",
		"plain":   "asc,DESC,desc,limit <index> <index>,limit 1 3,get #,get w:*,get h:*->f,get h:*,get w,store out",
	}),
	invent: collectionInventions,
}

func readList(c *client, key string) string {
	return strings.Join(leaves(c.do("LRANGE", key, "0", "-1")), " ")
}

func readSet(c *client, key string) string {
	return strings.Join(grouped(c.do("SMEMBERS", key), 1), " ")
}

// readHash gives each field's expiry time exactly, or with c.roughly only whether it has one.
func readHash(c *client, key string) string {
	pairs := grouped(c.do("HGETALL", key), 2)
	ask := []string{"HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(pairs))}
	for _, pair := range pairs {
		field, _, _ := strings.Cut(pair, "=")
		ask = append(ask, field)
	}
	for i, at := range c.do(ask...).Elems {
		if c.roughly {
			at.Int = min(at.Int, 1)
		}
		if at.Int > 0 {
			pairs[i] += fmt.Sprint("@", at.Int)
		}
	}
	return strings.Join(pairs, " ")
}
