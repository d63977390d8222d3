package differential

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

// family is a group of commands that are tried together.
type family struct {
	name string
	// only, if set, names the one peer to compare with.
	only string
	// forms are the shapes of requests. A word in angle brackets is drawn from a
	// pool or invented, and one that ends in "..." up to three times.
	forms []string
	// pools and invent come before the common ones of the same name.
	pools  map[string]string
	invent map[string]func(*generator) string
	// settings divide a run into stages, each of which starts with a CONFIG SET
	// of one of them. The last should restore the defaults.
	settings []string
	// agree, if set, may accept two replies that differ.
	agree func(args []string, got, want resp.Value) bool
	// chancy, if set, rules out the requests whose effect is random.
	chancy func(args []string) bool
}

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

var stringFamily = family{name: "strings", forms: lines(`
set <key> <value>
set <key> <value>
set <key> <text>
set <key> <int>
set <key> <float>
set <key> <value> <set>...
set <key> <value> <set>...
setnx <key> <value>
setex <key> <ex> <value>
psetex <key> <px> <value>
getset <key> <value>
mset <pair> <pair>...
msetnx <pair> <pair>...
get <key>
getdel <key>
getex <key> <getex>...
mget <key> <key>...
strlen <key>
append <key> <value>
setrange <key> <offset> <value>
getrange <key> <index> <index>
substr <key> <index> <index>
lcs <key> <key> <lcs>...
incr <key>
decr <key>
incrby <key> <int>
decrby <key> <int>
incrbyfloat <key> <float>
del <key> <key>...
unlink <key>
exists <key> <key>...
touch <key> <key>...
type <key>
rename <key> <key>
renamenx <key> <key>
copy <key> <key> <copy>...
move <key> <db>
object encoding <key>
expire <key> <ex> <when>...
pexpire <key> <px> <when>...
expireat <key> <exat> <when>...
pexpireat <key> <pxat> <when>...
ttl <key>
pttl <key>
expiretime <key>
pexpiretime <key>
persist <key>
dbsize
randomkey
keys <pattern>
scan 0 count 1000 <scan>...
<rare>`)}

// pools hold choices, separated by commas. A choice may be several words.
var pools = map[string]string{
	"key":     "a,b,c,A,ab,k:1,k:2,,<long>",
	"pair":    "<key> <value>",
	"value":   "<text>,<text>,<int>,<float>,,\x00\r\n\xff,<long>",
	"int":     "0,1,-1,7,-300,9223372036854775807,-9223372036854775808,9223372036854775808,+1,01,-0,1.0,x,",
	"float":   "<decimal>,<decimal>,<decimal>,0.1,-0.0,.5,5.,1e3,1E-20,3e25,0x1p4,0x.8,1e4932,1e5000,1e-5000,inf,-Infinity,nan,1e,1_0,.,\t1,",
	"index":   "0,1,2,5,40,-1,-2,-7,-100,9223372036854775807,-9223372036854775808,x",
	"offset":  "0,1,3,50,4070,9000,-1,536870912,x",
	"db":      "0,1,1,2,15,16,-1,4294967296,x",
	"pattern": `*,*,?,a*,k:[12],k:[^1],[a-c],[c-a]*,\a,*b,[,**,`,
	"set":     "nx,XX,get,keepttl,<time>,<time>,persist",
	"getex":   "persist,<time>,<time>,<time>,keepttl",
	"time":    "EX <ex>,px <px>,exat <exat>,pxat <pxat>",
	"ex":      "<seconds>,<seconds>,<seconds>,<seconds>,<never>,9223372036854776",
	"px":      "<millis>,<millis>,<millis>,<millis>,<never>",
	"exat":    "4000000000,4000000001,5000000000,1,9223372036854776,<never>",
	"pxat":    "4000000000000,4000000000499,4000000000500,5000000000000,1,0,-1,x",
	"never":   "0,-1,x,1.5,9223372036854775807,-9223372036854775808",
	"when":    "nx,xx,GT,lt",
	"lcs":     "len,idx,idx,withmatchlen,minmatchlen <index>",
	"copy":    "replace,db <db>",
	"scan":    "match <pattern>,type string,type STRING,type list,count 0,count x",
	"rare":    "select 16,select 2,select 0,select 0,select 1,swapdb <db> <db>,<flush>,scan x,object nosuch a",
	"flush":   "flushdb,flushdb async,flushall SYNC,flushall now,flushdb sync sync",
	"junk":    "junk,nx,get,ex,db,match,",
}

// generator makes random requests, most of them valid.
type generator struct {
	*rand.Rand
	family *family
	// brief makes keys expire within milliseconds. Without it, relative times
	// are far away and far apart, so that no reply depends on who ran when.
	brief bool
	times int
}

func (g *generator) request() []string {
	args := g.expand(nil, g.family.forms[g.IntN(len(g.family.forms))])
	switch g.IntN(30) {
	case 0:
		args = args[:1+g.IntN(len(args))]
	case 1:
		args = g.expand(args, "<junk>")
	}
	if g.family.chancy != nil && g.family.chancy(args) {
		return g.request()
	}
	return args
}

func (g *generator) expand(args []string, form string) []string {
	for word := range strings.SplitSeq(form, " ") {
		word, repeated := strings.CutSuffix(word, "...")
		n := 1
		if repeated {
			n = g.IntN(4)
		}
		for range n {
			if name := strings.Trim(word, "<>"); name == word {
				args = append(args, word)
			} else if invent := g.family.invent[name]; invent != nil {
				args = append(args, invent(g))
			} else if pool := cmp.Or(g.family.pools[name], pools[name]); pool != "" {
				choices := strings.Split(pool, ",")
				args = g.expand(args, choices[g.IntN(len(choices))])
			} else {
				args = append(args, g.invent(name))
			}
		}
	}
	return args
}

func (g *generator) invent(name string) string {
	switch name {
	case "text":
		text := make([]byte, g.IntN(30))
		for i := range text {
			text[i] = "wxyz"[g.IntN(4)]
		}
		return string(text)
	case "long":
		return strings.Repeat("long", 1100)
	case "decimal":
		return fmt.Sprintf("%.*f", g.IntN(12), g.NormFloat64()*1000)
	case "seconds", "millis":
		if g.brief {
			return strconv.Itoa(1 + g.IntN(2))
		}
		// Multiples of a number that is prime to the modulus do not repeat.
		g.times++
		seconds := (1 + g.times*7919%100_003) * 3 * clockSlack
		if name == "millis" {
			return strconv.Itoa(seconds * 1000)
		}
		return strconv.Itoa(seconds)
	}
	panic("no pool is named " + name)
}
