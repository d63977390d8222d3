package main

import (
	"fmt"
	"slices"
	"strings"
)

const million = 1_000_000

// The targets.
var (
	thrice      = target{rate: 3, p99: 0.5}
	twice       = target{rate: 2, p99: 0.5}
	unpipelined = target{rate: 1.2}
	level       = target{rate: 1}
	overWait    = target{rate: 2.5}
)

var (
	get = do("GET", "GET key:{key}", "${value}")
	set = do("SET", "SET key:{key} {value}", "+OK")
)

func suites() []suite {
	return slices.Concat(stringSuites(), collectionSuites(), serverSuites())
}

// Scripts of the kind that applications run.
const (
	lock   = `"return redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])"`
	unlock = `"if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 1"`
	bucket = `"local size, rate, now = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]) ` +
		`local old = redis.call('HMGET', KEYS[1], 'tokens', 'at') ` +
		`local tokens = math.min(size, (tonumber(old[1]) or size) + math.max(0, now - (tonumber(old[2]) or now)) * rate) ` +
		`local allowed = tokens >= 1 if allowed then tokens = tokens - 1 end ` +
		`redis.call('HSET', KEYS[1], 'tokens', tokens, 'at', now) redis.call('EXPIRE', KEYS[1], 60) ` +
		`return {allowed and 1 or 0, tokens}"`
)

func stringSuites() []suite {
	const limiter = `"local n = redis.call('INCR', KEYS[1]) if n == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end return n"`
	return []suite{
		{name: "strings 32 B", keys: million, fill: set.steps, cases: []benchCase{
			get.at(1, unpipelined), get.at(16, twice), get.at(64, thrice),
			set.at(1, unpipelined), set.at(16, twice), set.at(64, thrice),
			get.at(1, level).over(1), get.at(1, unpipelined).over(500), get.at(1, unpipelined).over(5000),
			set.at(16, twice).over(1000).heldAside(),
			do("MGET of 10", "MGET"+strings.Repeat(" key:{any}", 10), "*10"),
			do("GET and SET", "GET key:{any}", "$", "SET key:{key} {value}", "+OK").heldAside(),
			do("SCAN", "SCAN {any} COUNT 10", "*2"),
		}},
		{name: "strings 16 B", keys: 100_000, value: 16, fill: set.steps, cases: []benchCase{get.at(64, thrice).heldAside(), set.at(64, thrice).heldAside()}},
		{name: "strings 1 KB", keys: 100_000, value: 1 << 10, fill: set.steps, cases: []benchCase{get.at(16, level), set.at(16, level)}},
		{name: "strings 16 KB", keys: 10_000, value: 16 << 10, fill: set.steps, cases: []benchCase{get.at(1, level), get.at(16, level), set.at(1, level), set.at(16, level)}},
		{name: "strings 128 KB", keys: 1000, value: 128 << 10, fill: set.steps, cases: []benchCase{get.at(1, level).heldAside(), set.at(1, level).heldAside()}},
		{name: "strings 1 MB", keys: 200, value: 1 << 20, fill: set.steps, cases: []benchCase{get.at(1, level).over(10), set.at(1, level).over(10)}},
		{name: "counters", keys: million, fill: steps("SET n:{key} 1", "+OK"), cases: []benchCase{
			do("INCR", "INCR n:{key}", ":"),
			do("INCRBYFLOAT", "INCRBYFLOAT f:{key} 0.25", "$"),
			do("INCRBY and EXPIRE", "INCRBY n:{key} 7", ":", "EXPIRE n:{key} 3600", ":1").heldAside(),
			do("MULTI", "MULTI", "+OK", "INCR n:{key}", "+QUEUED", "INCR n:{any}", "+QUEUED", "EXEC", "*2"),
		}},
		{name: "Lua", keys: 100_000, fill: set.steps, cases: []benchCase{
			do("GET", `EVAL "return redis.call('GET', KEYS[1])" 1 key:{key}`, "${value}").at(64, level),
			do("rate limiter", "EVAL "+limiter+" 1 n:{key} 60000", ":").at(64, level),
			do("lock and unlock", "EVAL "+lock+" 1 lock:{key} {value} 30000", "+OK", "EVAL "+unlock+" 1 lock:{key} {value}", ":1").at(64, level),
			do("token bucket", "EVAL "+bucket+" 1 b:{key} 100 10 {any}", "*2").at(64, level),
			do("loop", `EVAL "local s = 0 for i = 1, 100 do s = s + i end return s" 0`, ":5050").at(64, level).heldAside(),
		}},
		{name: "expiry", keys: 10 * million, cases: []benchCase{do("SET PX 100", "SET key:{key} {value} PX 100", "+OK")}},
		{name: "eviction", keys: 10 * million, setup: setup{config: []string{"maxmemory 16mb", "maxmemory-policy allkeys-lru"}}, cases: []benchCase{
			set, do("GET and SET", "GET key:{any}", "$?", "SET key:{key} {value}", "+OK").heldAside(),
		}},
		{name: "pub/sub", cases: []benchCase{fanOut(1, 64, twice), fanOut(50, 1, unpipelined), fanOut(50, 64, twice), fanOut(500, 16, twice).heldAside()}},
	}
}

func fanOut(subscribers, pipeline int, t target) benchCase {
	c := do(fmt.Sprint("PUBLISH to ", subscribers), "PUBLISH channel {value}", fmt.Sprint(":", subscribers))
	c.subscribers = subscribers
	return c.at(pipeline, t).over(4)
}

// collectionSuites has each type as many collections of 10, some of 1,000, which
// are held aside, and one of a million. No case changes their sizes for long.
func collectionSuites() (all []suite) {
	for _, family := range []suite{
		{name: "lists", fill: steps("RPUSH l:{key} {value}", ":"), cases: []benchCase{
			do("LPUSH and RPOP", "LPUSH l:{key} {value}", ":", "RPOP l:{key}", "${value}"),
			do("LRANGE of 10", "LRANGE l:{key} 0 9", "*10"),
		}},
		{name: "hashes", fill: steps("HSET h:{key} f:{member} {value}", ":1"), cases: []benchCase{
			do("HGET", "HGET h:{key} f:{member}", "${value}"),
			do("HSET", "HSET h:{key} f:{member} {value}", ":0"),
		}},
		{name: "sets", fill: steps("SADD s:{key} m:{member}", ":1"), cases: []benchCase{
			do("SISMEMBER", "SISMEMBER s:{key} m:{member}", ":1"),
			do("SADD and SREM", "SADD s:{key} n:{member}", ":", "SREM s:{key} n:{member}", ":"),
		}},
		{name: "sorted sets", fill: steps("ZADD z:{key} {score} m:{member}", ":1"), cases: []benchCase{
			do("ZADD", "ZADD z:{key} {score} m:{member}", ":0"),
			do("ZRANGE of 10", "ZRANGE z:{key} {score} +inf BYSCORE LIMIT 0 10", "*"),
		}},
		{name: "streams", fill: steps("XADD x:{key} {member}-0 field {value}", "${member}-0"), cases: []benchCase{
			do("XRANGE of 10", "XRANGE x:{key} {member} + COUNT 10", "*"),
			do("XADD", "XADD x:{key} MAXLEN ~ {members} * field {value}", "$"),
		}},
	} {
		all = append(all, family.sized(50_000, 10, smallOnly[family.name]...), family.sized(500, 1000).heldAside(), family.sized(1, million))
	}
	return all
}

// smallOnly has the further cases for collections of 10.
var smallOnly = map[string][]benchCase{
	"hashes":      {do("HGETALL", "HGETALL h:{key}", "*20"), do("HGET", "HGET h:{key} f:{member}", "${value}").at(1, unpipelined)},
	"sets":        {do("SMEMBERS", "SMEMBERS s:{key}", "*")},
	"sorted sets": {do("ZSCORE", "ZSCORE z:{key} m:{member}", "$"), do("ZRANK", "ZRANK z:{key} m:{member}", ":").heldAside()},
}

// sized returns the suite for keys collections of a size, which takes the place
// of {members} in its commands.
func (s suite) sized(keys, members int, more ...benchCase) suite {
	s.name, s.keys, s.members = fmt.Sprintf("%s of %d", s.name, members), keys, members
	s.cases = slices.Concat(s.cases, more)
	for i := range s.cases {
		steps := slices.Clone(s.cases[i].steps)
		for j := range steps {
			steps[j].Command = strings.ReplaceAll(steps[j].Command, "{members}", fmt.Sprint(members))
		}
		s.cases[i].steps = steps
	}
	return s
}

func (s suite) heldAside() suite {
	for i := range s.cases {
		s.cases[i].aside = true
	}
	return s
}

// serverSuites has GET and SET on servers that are set up otherwise.
func serverSuites() []suite {
	aof := func(fsync string) setup {
		return setup{config: []string{"appendonly yes", "appendfsync " + fsync, "auto-aof-rewrite-percentage 0"}}
	}
	waiting := set
	waiting.name, waiting.wait = "SET against SET and WAIT 2", 2
	return []suite{
		{name: "TLS", setup: setup{tls: true}, keys: 100_000, fill: set.steps, cases: []benchCase{get.at(1, level), get.at(16, level), set.at(64, level).heldAside()}},
		{name: "TLS 16 KB", setup: setup{tls: true}, keys: 1000, value: 16 << 10, fill: set.steps, cases: []benchCase{get.at(1, level)}},
		{name: "AOF everysec", setup: aof("everysec"), keys: 100_000, fill: set.steps, cases: []benchCase{set.at(1, level), set.at(16, twice)}},
		{name: "AOF always", setup: aof("always"), keys: 100_000, fill: set.steps, cases: []benchCase{set.at(16, level)}},
		{name: "two cores", setup: setup{twoCores: true}, keys: million, fill: set.steps, cases: []benchCase{get.at(1, level), get.at(16, level), set.at(16, level)}},
		{name: "cluster mode", setup: setup{cluster: true}, keys: million, fill: set.steps, cases: []benchCase{
			get.at(1, unpipelined), get.at(16, twice), get.at(64, twice), set.at(1, unpipelined), set.at(16, twice), set.at(64, twice),
		}},
		{name: "2 replicas", setup: setup{replicated: true}, keys: million, fill: set.steps, cases: []benchCase{
			set.at(1, level), set.at(16, level), waiting.at(1, level), waiting.at(16, overWait), get.at(16, twice).heldAside(),
		}},
	}
}
