package server_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

// changesOfEveryKind has writes whose replicated form is not simply the request.
// An @ stands for the hash tag.
const changesOfEveryKind = `PFADD @hll a b;PFCOUNT @hll;PFMERGE @hll2 @hll;PFDEBUG TODENSE @hll2
SET @s 1 EX 9999;INCRBYFLOAT @s 0.1;GETEX @s PX 999999;SET @s 2 GET;SETEX @t 9999 v;GETSET @t w;GETDEL @t;MSET @t 1 @u 2;MSETEX 1 @v 1 EX 9999
BITFIELD @bits SET u8 0 255;BITOP NOT @bits2 @bits;COPY @s @copy;RENAME @copy @renamed;EXPIRE @u -1;EXPIRE @renamed 9999 LT
RPUSH @l 5 4 3 2 1 0 9 8;BLPOP @l 0;BRPOPLPUSH @l @l2 0;BLMOVE @l @l2 LEFT LEFT 0;BLMPOP 0 1 @l LEFT COUNT 1;SORT @l BY @w* GET @x* GET # STORE @sorted
SADD @set a b c d e;SPOP @set;SPOP @set 2;SUNIONSTORE @set2 @set;SMOVE @set @set2 a
ZADD @z 1 a 2 b 3 c inf d -inf e 4 f;BZPOPMIN @z 0;BZMPOP 0 1 @z MIN;ZUNIONSTORE @z2 2 @z @set;ZRANGESTORE @z3 @z 0 1;ZREMRANGEBYLEX @z3 - +
GEOADD @geo 1 1 a 2 2 b;GEORADIUS @geo 1 1 500 km STOREDIST @near;GEOSEARCHSTORE @near2 @geo FROMMEMBER a BYRADIUS 500 km
HSETEX @h EX 9999 FIELDS 2 a 1 b 2;HINCRBYFLOAT @h a 0.5;HGETEX @h PERSIST FIELDS 1 b;HGETDEL @h FIELDS 1 b;COPY @h @h2
XADD @x 1 f v;XADD @x 2 f v;XADD @x MAXLEN ~ 9 * f v;XGROUP CREATE @x g 0;XREADGROUP GROUP g ann BLOCK 1 STREAMS @x >;XAUTOCLAIM @x g bob 0 0
XCLAIM @x g ann 0 1;XACKDEL @x g IDS 1 1;XDELEX @x DELREF IDS 1 2;XTRIM @x MINID ~ 1
BF.ADD @bloom a;BF.INSERT @bloom2 CAPACITY 10 ITEMS a b;EVAL return(redis.call('incr',KEYS[1])) 1 @n`

func TestMoveCarriesEveryKindOfChange(t *testing.T) {
	s := newShards(t)
	s.a.master.want("SET "+goes+" 1", "OK")
	s.b.link.hold()
	s.begin(s.all()...)
	eventually(t, "the target has the key", func() bool { return s.b.master.info().Keys == 1 })
	c := s.a.master.dial()
	c.succeed(strings.Split(strings.NewReplacer("\n", ";", "@", goes).Replace(changesOfEveryKind), ";")...)
	keys := strings.Fields(strings.Trim(c.do("KEYS", "*"), "[]"))
	s.finishWithSame(keys, s.b.link.resume)
}

// finishWithSame lets the move go on, and compares the keys before and after.
func (s *shards) finishWithSame(keys []string, goOn func()) {
	s.t.Helper()
	want, count := s.a.master.fingerprints(keys...), s.a.master.info().Keys
	goOn()
	s.a.master.awaitMove(group.MoveReady)
	s.decide(shard.Switched, s.all()...)
	if got := s.b.master.fingerprints(keys...); !slices.Equal(got, want) {
		s.t.Errorf("the target has\n%q, want\n%q", got, want)
	}
	if s.a.master.awaitMove(group.MoveClean); s.b.replica.info().Keys != count {
		s.t.Errorf("the target's replica has %d keys, want %d", s.b.replica.info().Keys, count)
	}
}

func TestMoveCarriesEmptyAndLapsedThings(t *testing.T) {
	s := newShards(t)
	large := strings.Repeat("x", 300<<10)
	for _, args := range [][]string{
		{"DEBUG", "SET-ACTIVE-EXPIRE", "0"}, {"RPUSH", "", "", large, ""}, {"SET", goes, ""}, {"SET", goes + large, "long name"},
		{"HSET", goes + "h", "", "", "f", large}, {"HEXPIRE", goes + "h", "9999", "FIELDS", "1", ""}, {"SADD", goes + "s", "", large},
		{"ZADD", goes + "z", "-inf", "", "inf", large}, {"XADD", goes + "x", "1", "", "", "f", large},
		{"XGROUP", "CREATE", goes + "x", "", "99", "ENTRIESREAD", "1"}, {"XGROUP", "CREATE", goes + "empty", "g", "$", "MKSTREAM"},
		{"HSETEX", goes + "lapsed", "PX", "1", "FIELDS", "1", "f", "v"},
	} {
		if reply := s.a.master.do(args...); strings.HasPrefix(reply, "-") {
			t.Fatalf("%s: %s", args[0], reply)
		}
	}
	s.b.master.want("DEBUG SET-ACTIVE-EXPIRE 0", "OK")
	s.finishWithSame([]string{"", goes, goes + large, goes + "h", goes + "s", goes + "z", goes + "x", goes + "empty"}, func() { s.begin(s.all()...) })
}

// Like a master's link, the source's is not held to the limits on clients.
func TestMoveCarriesAValueLargerThanAnyRequest(t *testing.T) {
	s := newShards(t, "--client-query-buffer-limit", "1mb")
	s.a.master.want("SETRANGE "+goes+" 3000000 x", "3000001")
	s.finishWithSame([]string{goes}, func() { s.begin(s.all()...) })
}
