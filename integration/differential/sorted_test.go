package differential

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/resp"
)

// sortedSettings pack nothing, then convert often, then pack nearly all. A peer
// notices a timeout only hz times a second.
var sortedSettings = []string{"zset-max-listpack-entries 0 hz 500", "zset-max-listpack-entries 6", "zset-max-listpack-entries 128"}

// Ranges of bytes are defined only among equal scores, so they have keys of their own.
var sortedFamily = family{
	name: "sorted",
	forms: lines(`
zadd <key> <scored> <scored>...
zadd <key> <scored> <scored> <scored> <scored>...
zadd <key> <scored> <scored> <scored> <scored>...
zadd <key> <add>... <scored>
zadd <key> <add> <scored> <scored>...
zincrby <key> <score> <member>
zrem <key> <member> <member>...
zcard <key>
zscore <key> <member>
zmscore <key> <member> <member>...
zrank <key> <member>
zrevrank <key> <member> withscore
zrank <key> <member> <junk>...
zcount <key> <bound> <bound>
zrange <key> 0 -1 withscores
zrange <key> <index> <index> <range>...
zrange <key> <bound> <bound> byscore <range>...
zrevrange <key> <index> <index> <listing>...
zrangebyscore <key> <bound> <bound> <listing>...
zrevrangebyscore <key> <bound> <bound> <listing>...
zrangestore <key> <key> <index> <index> <range>...
zrangestore <key> <key> <bound> <bound> byscore <range>...
zremrangebyrank <key> <index> <index>
zremrangebyscore <key> <bound> <bound>
zadd <level> 7 <member> 7 <member> 7 <member> 7 <member>
zlexcount <level> <lex> <lex>
zrange <level> <lex> <lex> bylex <range>...
zrangebylex <level> <lex> <lex> <listing>...
zrevrangebylex <level> <lex> <lex> <listing>...
zrangestore <key> <level> <lex> <lex> bylex <range>...
zremrangebylex <level> <lex> <lex>
<pop> <key>
<pop> <key> <few>
zmpop <keys> <end> <take>...
bzmpop <wait> <keys> <end> <take>...
<blocking> <key> <key>... <wait>
<combine> <keys> <combining>...
<store> <key> <keys> <combining>...
<store> <key> 2 <source> <source> weights <weight> <weight> aggregate <aggregate>
zintercard <keys> <limit>...
zscan <key> 0 count 1000 <match>...
zrandmember <key> <draw>
<other>`),
	pools: map[string]string{
		"key":       "a,b,c,a,b,c,a,b,c,a,b,c,a,b,c,s",
		"level":     "l,m",
		"source":    "<key>,<key>,<key>,<level>,nosuch,plain",
		"keys":      "1 <source>,2 <source> <source>,2 <source> <source>,3 <source> <source> <source>,<few> <source>",
		"scored":    "<score> <member>",
		"member":    "<letter>,<letter>,<letter>,<letter>,<letter>,<letter>,<letter>,<odd>",
		"odd":       "1,10,9,-5,007,,\x00\xff,<long>",
		"score":     "<small>,<small>,<small>,<small>,<small>,<small>,<decimal>,<decimal>,<decimal>,<decimal>,<decimal>,<small>,<extreme>",
		"extreme":   "inf,-inf,+inf,1e300,-1e19,1e-7,0.00001234,4611686018427387904,1e308,nan,1e999,x,",
		"bound":     "<small>,<small>,<decimal>,(0,(1,(-2,(2.5,-inf,-inf,+inf,+inf,(inf,(-inf,1e999,nan,x",
		"lex":       "-,-,+,+,[a,(a,[d,(d,[k,(k,[1,(9,[,(,[z,a,+a,",
		"add":       "nx,XX,gt,LT,ch,incr",
		"range":     "rev,<listing>,<listing>",
		"listing":   "withscores,withscores,limit <skip> <few>",
		"few":       "0,1,1,2,3,100,-1,x",
		"skip":      "0,0,1,2,100,x", // Valkey counts a negative offset from the end
		"pop":       "zpopmin,zpopmax",
		"blocking":  "bzpopmin,bzpopmax",
		"wait":      "0.002,0.002,0.002,0.002,-1,x",
		"end":       "min,MAX,min,max,left",
		"take":      "count <few>",
		"limit":     "limit <few>",
		"combine":   "zunion,zinter,zdiff",
		"store":     "zunionstore,zinterstore,zdiffstore",
		"combining": "withscores,withscores,aggregate <aggregate>,weights <weight> <weight>",
		"aggregate": "sum,MIN,max,sum,mean",
		"weight":    "1,2,0.5,0.1,3,-1,0,inf,x",
		"match":     "match <pattern>",
		"draw":      "1000,1000 withscores,0,x,1000 scores",
		"other":     "set s text,set s text,del <key>,copy <key> <key> replace,type <key>,expireat <key> 5000000000,sadd plain <member>...,sort <key> by nosort desc limit 1 3",
	},
	invent: map[string]func(*generator) string{
		"letter": func(g *generator) string { return string(rune('a' + g.IntN(20))) },
		"small":  func(g *generator) string { return strconv.Itoa(g.IntN(8) - 3) },
	},
	settings: sortedSettings,
	agree:    sortedAgree,
}

func sortedAgree(args []string, got, want resp.Value) bool {
	switch {
	case got.Kind != want.Kind || got.Kind == resp.KindError:
		return false
	case args[0] == "zscan":
		// Without its COUNT, a request gets a part that is each server's own choice.
		return len(args) == 3 || slices.Equal(inAnyOrder(got.Elems[1], 2), inAnyOrder(want.Elems[1], 2))
	case args[0] == "zrandmember" && len(args) == 2:
		return true
	case args[0] == "zrandmember":
		return slices.Equal(inAnyOrder(got, len(args)-2), inAnyOrder(want, len(args)-2))
	}
	return sameNumbers(got, want, 0)
}

// leaves returns the texts in a reply.
func leaves(v resp.Value) (texts []string) {
	if v.Elems == nil && v.Kind != resp.KindArray {
		return []string{v.Text}
	}
	for _, elem := range v.Elems {
		texts = append(texts, leaves(elem)...)
	}
	return texts
}

// entries returns the members in a reply. With a stride of 2 each has its score, as a number.
func entries(v resp.Value, stride int) (all []string) {
	for entry := range slices.Chunk(leaves(v), stride) {
		if score, err := strconv.ParseFloat(entry[stride-1], 64); stride == 2 && err == nil {
			// Adding 0 drops the sign of -0, which depends on how a set has been encoded.
			entry[1] = strconv.FormatFloat(score+0, 'g', -1, 64)
		}
		all = append(all, strings.Join(entry, "="))
	}
	return all
}

func inAnyOrder(v resp.Value, stride int) []string {
	return slices.Sorted(slices.Values(entries(v, stride)))
}

func readSortedSet(c *client, key string) string {
	return strings.Join(entries(c.do("ZRANGE", key, "0", "-1", "WITHSCORES"), 2), " ")
}

// sameNumbers compares replies, and lets two texts differ if they are numbers
// within a share of each other. Several texts can stand for one float64, and
// Redis does not always choose the shortest.
func sameNumbers(got, want resp.Value, tolerance float64) bool {
	x, errX := strconv.ParseFloat(got.Text, 64)
	y, errY := strconv.ParseFloat(want.Text, 64)
	const plain = 15 // characters, within which there is only one way to write a number
	alike := errX == nil && errY == nil && (x == 0 || max(len(got.Text), len(want.Text)) > plain) && math.Abs(x-y) <= tolerance*math.Abs(y)
	return got.Kind == want.Kind && (got.Text == want.Text || alike) &&
		slices.EqualFunc(got.Elems, want.Elems, func(a, b resp.Value) bool { return sameNumbers(a, b, tolerance) })
}

var geoFamily = family{
	name: "geo",
	forms: lines(`
geoadd <key> <place> <place>...
geoadd <key> <place> <place> <place> <place>...
geoadd <key> <add>... <place>
geopos <key> <member>...
geohash <key> <member>...
geodist <key> <member> <member> <unit>...
zrange <key> 0 -1 withscores
georadius <key> <point> <radius> <option>...
georadius <key> <point> <radius> <option>... store <key>
georadius_ro <key> <point> <radius> <option>...
georadiusbymember <key> <member> <radius> <option>...
georadiusbymember <key> <member> <radius> store <key>
georadiusbymember_ro <key> <member> <radius> <option>...
geosearch <key> <from> <by> <option>...
geosearch <key> <by> <option>... <from>
geosearch <key> <from> <by> <clash>
geosearchstore <key> <key> <from> <by> <option>...
<other>`),
	pools: map[string]string{
		"key":    "a,b,a,b,a,b,a,b,a,b,a,b,s,nosuch",
		"place":  "<point> <member>",
		"point":  "<lon> <lat>,<lon> <lat>,<x> <y>,<x> <y>,<x> <y>,<x> <y>,<x> <y>,<x> <y>,<x> <y>,<x> <y>,<x> <y>,<lon> <lat>,<lon> <lat>,<edge>",
		"edge":   "180 <lat>,-180 <lat>,<lon> 85.05112878,<lon> -85.05112878,181 0,0 86,inf 0,x 0,0 x",
		"add":    "nx,xx,CH",
		"unit":   "m,km,km,km,km,KM,ft,mi,mi,yd",
		"radius": "<length> <unit>",
		"length": "<reach>,<reach>,<reach>,<reach>,<reach>,<reach>,<reach>,<reach>,0,30000,-1,x",
		"from":   "frommember <member>,fromlonlat <point>",
		"by":     "byradius <radius>,bybox <length> <radius>",
		"clash":  "<from>,<by>,storedist,store a",
		"option": "withdist,withhash,WITHCOORD,asc,desc,asc,count 3,count 2 any,any,count 0",
		"other":  "set s text,set s text,del nosuch,del nosuch,zrem <key> <member>",
	},
	invent: map[string]func(*generator) string{
		"member": func(g *generator) string { return fmt.Sprint("p", g.IntN(25)) },
		"lon":    func(g *generator) string { return fmt.Sprint(g.Float64()*360 - 180) },
		"lat":    func(g *generator) string { return fmt.Sprint(g.Float64()*170 - 85) },
		"x":      func(g *generator) string { return fmt.Sprintf("%.6f", 13+g.NormFloat64()) },
		"y":      func(g *generator) string { return fmt.Sprintf("%.6f", 48+g.NormFloat64()) },
		"reach":  func(g *generator) string { return fmt.Sprintf("%.2f", math.Pow(10, 1+g.Float64()*3)) },
	},
	settings: sortedSettings,
	agree: func(_ []string, got, want resp.Value) bool {
		// Valkey names the member. Redis 8 gives coordinates with fewer digits than 7.2 did.
		return got.Text == "ERR could not decode requested zset member" && strings.HasSuffix(want.Text, "does not exist") ||
			sameNumbers(got, want, 1e-13)
	},
}

// No peer can say what these requests should answer, but replicas must follow
// them: ranges of bytes among unequal scores, stored distances and Bloom filters.
func TestReplicasFollowWhatOnlyTheMasterCanDecide(t *testing.T) {
	unequal, distances := sortedFamily, geoFamily
	unequal.pools = maps.Clone(unequal.pools)
	unequal.pools["level"] = "<key>"
	distances.forms = append(slices.Clone(distances.forms), "georadius <key> <point> <radius> storedist <key>")
	filters := family{forms: lines(`
bf.madd <key> <text> <text>...
bf.add <key> <text>
bf.reserve <key> 0.001 2 <scaling>
bf.insert <key> capacity 3 <scaling> items <value> <text>...`), pools: map[string]string{"scaling": "nonscaling,expansion 1,expansion 3"}}
	follow := func(t *testing.T, replica lab.System, families ...*family) {
		pair := labtest.Start(t, lab.Spec{Servers: []lab.Node{{Command: labtest.Picket(t).Server}, {Command: replica.Server}}})
		master := dial(t, pair.Servers[0], 2)
		master.do("CONFIG", "SET", "zset-max-listpack-entries", "0")
		for db, f := range families {
			master.do("SELECT", strconv.Itoa(db))
			g := generator{Rand: rand.New(rand.NewPCG(*seed, uint64(db))), family: f}
			for i := range *requests / 5 {
				if master.do(g.request()...); i%200 == 199 {
					wantSameData(t, pair)
				}
			}
		}
	}
	t.Run("picket", func(t *testing.T) { follow(t, labtest.Picket(t), &unequal, &distances, &filters) })
	forEachPeer(t, func(t *testing.T, _ string, peer lab.System) { follow(t, peer, &unequal, &distances) })
}
