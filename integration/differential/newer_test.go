package differential

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

// The commands and options that came after Redis 7.2, by the peer that has them.
var newerFamilies = []*family{&redisNewFamily, &valkeyNewFamily, &referenceFamily, &danglingFamily}

const sharedNewForms = `set <key> <few>
set <key> <few> <set>...
set <key> <few> ifeq <few> <after>...
msetex 1 <key> <few> <mset>...
msetex 2 <key> <few> <key> <few> <mset>...
get <key>
pexpiretime <key>
del <key>
`

var sharedNewPools = map[string]string{
	"key": "a,b,c", "few": "7,7,x,,yyyyyyyyyyyyyyyyyyyy", "after": "get,keepttl,<time>", "mset": "nx,xx,keepttl,<time>",
	"set": "nx,xx,get,keepttl", "time": "ex <seconds>,pxat 4000000000000,exat 4000000001,px 0",
}

func poolsWith(base, more map[string]string) map[string]string {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

// refuseAlike accepts two errors in other words.
func refuseAlike(_ []string, got, want resp.Value) bool {
	return got.Kind == resp.KindError && want.Kind == resp.KindError
}

var redisNewFamily = family{
	name: "newer", only: "redis",
	forms: lines(sharedNewForms + `set <key> <few> <if> <after>...
set <key> <few> <if> <set>...
delex <key> <if>
delex <key>
delex <key> ifdeq short
msetex <int> <key> <few>
digest <key>
bitop <op> <key> <key> <key>...
zadd <key> <int> <few>
sadd <key> <few>
zunionstore <key> 2 <key> <key> <count>...
zinterstore <key> 2 <key> <key> <count>...
zunion 2 <key> <key> aggregate count withscores`),
	pools: poolsWith(sharedNewPools, map[string]string{
		"if":     "ifeq <few>,IFNE <few>,ifdeq <digest>,ifdne <digest>",
		"digest": "06eed105b82285fa,06EED105B82285FA,0123456789abcdef",
		"op":     "diff,DIFF1,andor,one,and,not",
		"count":  "aggregate count,aggregate count,aggregate max,weights 2 -3",
	}),
	// Redis answers twice if it finds the digest too short after a GET.
	chancy: func(args []string) bool {
		i := slices.IndexFunc(args, func(word string) bool { return strings.HasPrefix(word, "ifd") })
		return i > 0 && i+1 < len(args) && len(args[i+1]) != 16 && slices.Contains(args, "get")
	},
}

var valkeyNewFamily = family{
	name: "newer", only: "valkey",
	forms: lines(sharedNewForms + `delifeq <key> <few>
hsetex h <exists> <field> pxat 4000000000000 fields 1 <few> v
del h
geoadd places <corner> <text>
geoadd places <corner> <text>
geosearch places bypolygon 3 <corner> <corner> <corner> asc withdist
geosearchstore found places bypolygon 5 <corner> <corner> <corner> <corner> <corner>
geosearchstore found places bypolygon 4 <corner> <corner> <corner> <corner> count 3`),
	pools: poolsWith(sharedNewPools, map[string]string{"exists": "nx,xx", "field": "fnx,fxx", "corner": "<degrees> <degrees>"}),
	invent: map[string]func(*generator) string{
		"degrees": func(g *generator) string { return strconv.FormatFloat(g.Float64()*20-5, 'f', 5, 64) },
	},
	agree: refuseAlike,
	// Redis takes NX after a comparison, and Valkey does not.
	chancy: func(args []string) bool { return slices.Contains(args, "ifeq") && slices.Contains(args, "nx") },
}

const groupForms = `xadd <key> <next> f v
xadd <key> <next> f v
xadd <key> <next> f v
xadd <key> <next> f v
xgroup create <key> <group> 0
xreadgroup group <group> <who> count 3 streams <key> <new>
xreadgroup group <group> <who> count 3 streams <key> <new>
xack <key> <group> <recent> <recent> <recent>
xrange <key> - +
xpending <key> <group> - + 100
`

// referenceFamily never leaves a deleted entry pending. Redis does not replicate
// a DELREF that finds only such a reference, and its XNACK keeps one.
var referenceFamily = family{
	name: "references", only: "redis",
	forms: lines(groupForms + `xdelex <key> <policy> ids 2 <recent> <id>
xdelex <key> ids <number> <recent> <policy>
xackdel <key> <group> <policy> ids 3 <recent> <recent> <recent>
xtrim <key> <trim> <policy>
xadd <key> <policy> <trim> <next> f v
xnack <key> <group> <mode> ids 2 <recent> <id> <nack>...
xautoclaim <key> <group> <who> 9000000000 0 count 2`),
	pools: poolsWith(streamFamily.pools, map[string]string{
		"key": "a,b", "group": "g,g,h", "policy": "delref,ACKED,acked", "trim": "maxlen 20,maxlen = 5,minid <old>",
		"mode": "silent,FAIL,fatal,other", "nack": "force,retrycount 3,retrycount -1",
	}),
	invent: streamFamily.invent,
	agree:  streamsAgree,
	chancy: func(args []string) bool {
		return slices.Contains([]string{"xdelex", "xackdel", "xtrim"}, args[0]) && !slices.ContainsFunc(args, func(word string) bool {
			return word == "delref" || strings.EqualFold(word, "acked")
		})
	},
}

var danglingFamily = family{
	name: "dangling", only: "redis",
	forms: lines(groupForms + `xdelex <key> <policy>... ids 2 <recent> <id>
xackdel <key> <group> <policy>... ids 2 <recent> <recent>
xtrim <key> keepref <trim>
xadd <key> <trim> keepref <next> f v`),
	pools:  poolsWith(referenceFamily.pools, map[string]string{"policy": "keepref,acked", "trim": "maxlen 20,maxlen ~ 5,minid <old>"}),
	invent: streamFamily.invent,
	agree:  streamsAgree,
}
