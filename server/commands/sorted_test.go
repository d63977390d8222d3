package commands

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/rdb"
)

// ask runs a request, and returns its reply with spaces for line ends.
func (r *rig) ask(t *testing.T, format string, args ...any) string {
	r.run(t, bytes.Fields(fmt.Appendf(nil, format, args...)))
	return strings.Join(strings.Fields(string(r.Out.Buf)), " ")
}

func TestSortedSetsReplicateWhatAnyCopyWouldDo(t *testing.T) {
	for _, entries := range []int{0, 128} {
		r := newRig()
		r.Limits.ZSetEntries = entries
		r.play(t, `
			zadd z 1 a 2 b 3 c 4 d 5 e 6 f | :6                           | zadd z 1 a 2 b 3 c 4 d 5 e 6 f
			zadd z 1 a                     | :0                           |
			zadd z gt incr -1 a            | $-1                          |
			zincrby z 0.5 a                | $3 1.5                       | zincrby z 0.5 a
			bzpopmin none z 0              | *3 $1 z $1 a $3 1.5          | ZPOPMIN z
			bzmpop 0 2 none z max          | *2 $1 z *1 *2 $1 f $1 6      | ZPOPMAX z 1
			bzpopmax none 0                | *-1                          |
			zrandmember z -9223372036854775807 withscores | -ERR value is out of range |
			zrandmember z -9223372036854775807            | -`+errRepeatsReply+` |
			zpopmin z 0                    | *0                           |
			zrangebyscore z 0 9 limit -1 1 | *0                           |
			zrangestore y z [c [d bylex    | :2                           | zrangestore y z 1 2
			zrangestore y z [x [y bylex    | :0                           | zrangestore y z 1 0
			zremrangebylex z [c [d         | :2                           | ZREMRANGEBYRANK z 1 2
			zadd z 2 e                     | :0                           | zadd z 2 e
			zremrangebylex z - [b          | :1                           | zremrangebylex z - [b
			zmpop 1 z min count 99         | *2 $1 z *1 *2 $1 e $1 2      | ZPOPMIN z 1
			dbsize                         | :0                           |`)
	}
}

func TestGeoSearchesReplicateTheirResults(t *testing.T) {
	newRig().play(t, `
		geoadd g 0 0 a 0 1 b                                      | :2 | geoadd g 0 0 a 0 1 b
		georadius g 0 0 1 km store n                              | :1 | ZADD n 3377699720527872 a
		geosearchstore n g frommember b bybox 1 1 km storedist    | :1 | DEL n ZADD n 0 b
		georadius g 9 9 1 km store n                              | :0 | DEL n
		georadius g 9 9 1 km store n                              | :0 |
		georadius g 0 0 1 km                                      | *1 $1 a |`)
	r := newRig()
	r.ask(t, "geoadd g 0 0 a 0 1 b")
	r.ask(t, "georadiusbymember g a 200 km storedist n")
	if stored, measured := r.ask(t, "zscore n b"), r.ask(t, "geodist g a b km"); !strings.Contains(stored, " 111.226") || !strings.Contains(measured, " 111.226") {
		t.Errorf("a degree is stored as %s and measured as %s", stored, measured)
	}
}

func TestBitmapsReplicateGrowth(t *testing.T) {
	r := newRig()
	r.MaxBulk = 100
	const tooFar = "-ERR bit offset is not an integer or out of range |"
	r.play(t, `
		setbit b 9 0                            | :0     | setbit b 9 0
		setbit b 9 0                            | :0     |
		bitfield b overflow fail set u1 99 2    | *1 $-1 | bitfield b overflow fail set u1 99 2
		bitfield b overflow fail set u1 99 2    | *1 $-1 |
		strlen b                                | :13    |
		setbit b 800 1                          | `+tooFar+`
		bitfield b set u8 #2305843009213693952 1 | `+tooFar)
}

func TestOnlyAReplicatedCountIsCached(t *testing.T) {
	r := newRig()
	r.play(t, `pfadd h a b c | :1 | pfadd h a b c`)
	stale := r.ask(t, "get h")
	r.Keys.Expiry = keyspace.HideExpired
	if r.play(t, `pfcount h | :3 |`); r.ask(t, "get h") != stale {
		t.Error("a replica's client changed the value")
	}
	r.Keys.Expiry = keyspace.DeleteExpired
	r.play(t, `
		pfcount h   | :3 | pfcount h
		pfcount h   | :3 |
		pfadd h a   | :0 |
		pfcount h h | :3 |`)
}

func TestACorruptSketchIsLeftAlone(t *testing.T) {
	r := newRig()
	r.ask(t, "pfadd h a b c")
	it, _ := r.db().Get(r.Key)
	short := bytes.Clone(it.Value[:len(it.Value)-2])
	r.db().Set(r.Key, keyspace.Item{Type: keyspace.String, Value: short})
	for request := range strings.SplitSeq("pfadd h 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30,"+
		"pfcount h,pfcount h h,pfmerge h,pfmerge n h,pfdebug todense h,pfdebug getreg h", ",") {
		r.play(t, request+" | -"+errCorruptSketch+" |")
	}
	if it, _ := r.db().Get(r.Key); !bytes.Equal(it.Value, short) {
		t.Error("the value changed")
	}
}

func TestBloomFilters(t *testing.T) {
	r := newRig()
	r.play(t, `
		bf.add f a                 | :1       | bf.add f a
		bf.add f a                 | :0       |
		bf.madd f a b              | *2 :0 :1 | bf.madd f a b
		bf.mexists f a c           | *2 :1 :0 |
		bf.exists none a           | :0       |
		bf.card f                  | :2       |
		bf.card none               | :0       |
		type f                     | +MBbloom-- |
		object encoding f          | $3 raw   |
		scan 0 type MBbloom--      | *2 $1 0 *1 $1 f |
		bf.info f                  | *10 +Capacity :100 +Size :240 +Number of filters :1 +Number of items inserted :2 +Expansion rate :2 |
		bf.info f nothing          | -Invalid information value |
		bf.info none               | -ERR not found |
		get f                      | -`+errWrongType+` |
		bf.reserve f 0.1 10        | -ERR item exists |
		bf.reserve n 1 10          | -ERR error rate must be in the range (0.000000, 1.000000) |
		bf.reserve n 0.1 0         | -ERR capacity must be in the range [1, 1073741824] |
		bf.reserve n 0.1 1 expansion              | -ERR no expansion |
		bf.reserve n 0.1 1 expansion 2 nonscaling | -Nonscaling filters cannot expand |
		bf.reserve n 0.0001 1073741824            | -ERR could not create filter: a Bloom filter cannot grow past 512 MB |
		bf.reserve n 0.0001 2 nonscaling          | +OK | bf.reserve n 0.0001 2 nonscaling
		bf.madd n a b c d                         | *3 :1 :1 -ERR non scaling filter is full | bf.madd n a b c d
		bf.add n c                                | -ERR non scaling filter is full |
		bf.info n expansion                       | *1 $-1 |
		bf.insert i nocreate items a              | -ERR not found |
		bf.insert i capacity x items a            | -Bad capacity |
		bf.insert i capacity 1 items              | -ERR wrong number of arguments for 'bf.insert' command |
		bf.insert i what items a                  | -Unknown argument received |
		bf.insert i capacity 1 expansion 4 items a b | *2 :1 :1 | bf.insert i capacity 1 expansion 4 items a b
		bf.info i capacity                        | *1 :5 |
		copy i j                                  | :1 | copy i j
		bf.add j c                                | :1 | bf.add j c
		bf.exists i c                             | :0 |`)
	r.Out.RESP3 = true
	r.play(t, `
		bf.mexists f a c | *2 #t #f |
		bf.info f items  | %1 +Number of items inserted :2 |`)
}

func TestSortedSetsAndSketchesRaiseEvents(t *testing.T) {
	r := newRig()
	var events []string
	r.Events, r.OnEvent = ^Class(0), func(_ int, event string, key []byte) { events = append(events, event+":"+string(key)) }
	for line := range strings.Lines(`zadd z 1 a 2 b 3 c 4 d | zadd:z
		zadd z incr 1 a | zincr:z
		zrem z x |
		zunionstore y 1 z | zunionstore:y
		zdiffstore y 2 z z | del:y
		zrangestore y z 0 0 | zrangestore:y
		zpopmax y | zpopmax:y del:y
		zremrangebyscore z -inf inf | zremrangebyscore:z del:z
		geoadd g 1 1 a | zadd:g
		georadius g 1 1 1 km store y | georadiusstore:y
		geosearchstore y g frommember a byradius 1 m | geosearchstore:y
		bitfield b set u8 0 1 | setbit:b
		bitop not c b | set:c
		bitop not c none | del:c
		pfmerge h | pfadd:h
		pfcount h |
		bf.add f a | bf.add:f`) {
		request, want, _ := strings.Cut(line, "|")
		events = nil
		if r.ask(t, "%s", request); strings.Join(events, " ") != strings.TrimSpace(want) {
			t.Errorf("%s: %q", strings.TrimSpace(line), events)
		}
	}
}

func TestSnapshotsOfSortedSetsAndSketchesArePointInTime(t *testing.T) {
	r, random := newRig(), rand.New(rand.NewPCG(1, 1))
	forms := []string{"zadd z%d %[2]d.5 m%[2]d", "zincrby z%d 1 m%d", "zrem z%d m%d", "zremrangebyscore z%d %[2]d %[2]d.9", "geoadd z%d 1 2 m%d",
		"setbit b%d 1%d 1", "bitfield b%d incrby u8 #%d 1", "pfadd h%d %d", "pfadd h%d %[2]da %[2]db %[2]dc %[2]dd", "bf.add f%d %d"}
	edit := func(times int) {
		for range times {
			// The keys with higher numbers grow large.
			key := random.IntN(4)
			if reply := r.ask(t, forms[random.IntN(len(forms))], key, random.IntN(5<<(4*key))); reply[0] == '-' {
				t.Fatal(reply)
			}
		}
	}
	values := func(r *rig) map[string]string {
		all := map[string]string{}
		for key := range 4 {
			for _, kind := range "zbhf" {
				all[fmt.Sprint(string(kind), key)] = r.ask(t, "dump %c%d", kind, key)
			}
		}
		return all
	}
	edit(30_000)
	want := values(r)
	dump, err := rdb.NewDump(r.Keys, rdb.Aux{})
	if err != nil {
		t.Fatal(err)
	}
	var file []byte
	for done := false; !done; file, done = dump.Step(file, 2000) {
		edit(100)
	}
	loaded := newRig()
	if loaded.Keys, _, err = rdb.Load(bytes.NewReader(file), *r.Limits); err != nil {
		t.Fatal(err)
	}
	if !maps.Equal(values(loaded), want) || maps.Equal(values(r), want) {
		t.Error("the snapshot is not the data as it was")
	}
}

func TestSortedSetsAndSketchesDoNotAllocate(t *testing.T) {
	r := newRig()
	requests := []string{"setbit b 9 1,setbit b 9 0", "getbit b 9", "bitcount b", "bitpos b 1", "bitfield b incrby u8 #1 1 get u4 0", "bitop or c b b",
		"pfadd h a,pfcount h", "pfcount h h", "bf.add f a", "bf.exists f a"}
	for key, size := range map[string]int{"small": 20, "large": 1000} {
		for i := range size {
			r.ask(t, "zadd %s %d.25 m%[2]d", key, i)
		}
		for _, request := range []string{"zadd K 7.5 new,zrem K new", "zincrby K 0.1 m3", "zscore K m9", "zrank K m9", "zcount K 1 (9",
			"zrange K 0 9 withscores", "zrevrangebyscore K 9.5 -inf limit 1 5", "zadd K -1 low,zpopmin K", "geoadd K 1.5 2.5 here,geopos K here",
			"geodist K here m1", "geosearch K fromlonlat 1.5 2.5 byradius 1 km asc withdist", "zrandmember K"} {
			requests = append(requests, strings.ReplaceAll(request, "K", key))
		}
	}
	for _, request := range requests {
		var steps [][][]byte
		for step := range strings.SplitSeq(request, ",") {
			steps = append(steps, bytes.Fields([]byte(step)))
		}
		if n := testing.AllocsPerRun(100, func() {
			for _, args := range steps {
				r.run(t, args)
			}
		}); n > 0 || r.Out.Buf[0] == '-' {
			t.Errorf("%s: %v allocations, and the reply %q", request, n, r.Out.Buf)
		}
	}
}
