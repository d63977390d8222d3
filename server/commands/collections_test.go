package commands

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/rdb"
)

// fill makes a list l, a set s and a hash h of n elements each.
func (r *rig) fill(t *testing.T, n int) {
	for i := range n {
		r.ask(t, "rpush l element%d", i)
		r.ask(t, "sadd s member%d", i)
		r.ask(t, "hset h field%d %d", i, i)
	}
}

func TestCollectionsReplicateWithoutChanceOrClock(t *testing.T) {
	newRig().play(t, `
		rpush l a b c d e               | :5                    | rpush l a b c d e
		blpop none l 0                  | *2 $1 l $1 a          | LPOP l
		blmpop 0 1 l right count 2      | *2 $1 l *2 $1 e $1 d  | RPOP l 2
		blmove l m left right 0         | $1 b                  | LMOVE l m left right
		brpoplpush l m 0                | $1 c                  | RPOPLPUSH l m
		brpoplpush l m 0                | $-1                   |
		sadd s 7                        | :1                    | sadd s 7
		spop s                          | $1 7                  | SREM s 7
		sadd s 1 2                      | :2                    | sadd s 1 2
		spop s 5                        | *2 $1 1 $1 2          | DEL s
		hincrbyfloat h f 0.1            | $3 0.1                | HSET h f 0.1
		hexpire h 5 nx fields 2 f g     | *2 :1 :-2             | HPEXPIREAT h 6000 FIELDS 1 f
		hincrbyfloat h f 0.2            | $3 0.3                | HSET h f 0.3 HPEXPIREAT h 6000 FIELDS 1 f
		hgetex h persist fields 1 f     | *1 $3 0.3             | HPERSIST h FIELDS 1 f
		hsetex h fnx px 7 fields 1 g 1  | :1                    | HSET h g 1 HPEXPIREAT h 1007 FIELDS 1 g
		hsetex h fxx fields 1 g 2       | :1                    | HSET h g 2
		hgetdel h fields 2 g z          | *2 $1 2 $-1           | HDEL h g
		hpexpireat h 0 fields 1 f       | *1 :2                 | HDEL h f
		exists h                        | :0                    |`)
}

func TestOnlyTheMasterExpiresFields(t *testing.T) {
	r := newRig()
	r.Keys.Expiry = keyspace.KeepExpired
	r.play(t, `
		hsetex h pxat 5 fields 1 a 1 | :1 | HSET h a 1 HPEXPIREAT h 5 FIELDS 1 a
		hincrby h a 1                | :2 | hincrby h a 1
		hset h b 1                   | :1 | hset h b 1`)
	r.Keys.Expiry = keyspace.HideExpired
	r.play(t, `
		hget h a         | $-1                   |
		hlen h           | :1                    |
		hgetall h        | *2 $1 b $1 1          |
		hrandfield h -3  | *3 $1 b $1 b $1 b     |
		hscan h 0        | *2 $1 0 *2 $1 b $1 1  |`)
	if r.ExpireFields(100); len(r.stream) > 0 {
		t.Errorf("a replica sent %q", r.stream)
	}
	r.Keys.Expiry = keyspace.DeleteExpired
	r.play(t, `
		hincrby h a 1       | :1     | HDEL h a hincrby h a 1
		httl h fields 1 a   | *1 :-1 |`)
}

func TestFieldsExpireInBoundedSteps(t *testing.T) {
	const fields = 10 * expiryBatch
	r := newRig()
	for i := range fields {
		r.ask(t, "hsetex h px %d fields 1 f%d 1", 1+i, i)
	}
	r.ask(t, "copy h other db 3")
	r.ask(t, "rename h renamed")
	r.Keys.SetNow(1_000_000)
	// The field named is beyond the batch, and a replica must lose it first.
	if got := r.ask(t, "hincrby renamed f%d 5", fields-1); got != ":5" || r.ExpiredFields != expiryBatch+1 ||
		!bytes.Contains(r.stream, fmt.Appendf(nil, " f%d hincrby", fields-1)) {
		t.Fatalf("got %q after %d expired", got, r.ExpiredFields)
	}
	for more := true; more; {
		before := r.ExpiredFields
		if more = r.ExpireFields(10); r.ExpiredFields-before > expiryBatch {
			t.Fatalf("%d fields in one step", r.ExpiredFields-before)
		}
	}
	if r.ExpiredFields != 2*fields || r.Keys.Len() != 1 || r.Keys.DB(0).Perishable() != 0 {
		t.Errorf("%d fields expired, and %d keys are left", r.ExpiredFields, r.Keys.Len())
	}
}

func TestCollectionEventsComeInRedisOrder(t *testing.T) {
	r := newRig()
	var events []string
	r.Events, r.OnEvent = ^Class(0), func(_ int, event string, key []byte) { events = append(events, event+":"+string(key)) }
	for request := range strings.SplitSeq("rpush a 1,lmove a b left left,rpoplpush b b,sort b store c,ltrim b 1 0,"+
		"sadd s 1,smove s t 1,sdiffstore c t t,hsetex h ex 1 fields 1 f v,hgetdel h fields 1 f", ",") {
		r.ask(t, "%s", request)
	}
	const want = "rpush:a lpush:b lpop:a del:a lpush:b rpop:b sortstore:c ltrim:b del:b " +
		"sadd:s srem:s del:s sadd:t del:c hset:h hexpire:h hdel:h del:h"
	if got := strings.Join(events, " "); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

// filled returns the contents of what fill makes, under names with a prefix.
func (r *rig) filled(t *testing.T, prefix string) string {
	return r.ask(t, "lrange %sl 0 -1", prefix) + r.ask(t, "smembers %ss", prefix) + r.ask(t, "hgetall %sh", prefix) +
		r.ask(t, "httl %sh fields 1 field1", prefix)
}

// The sizes give values in a cell, in bytes of their own, and in objects.
func TestEditsReachNeitherSnapshotsNorCopies(t *testing.T) {
	for _, n := range []int{5, 450, 2000} {
		r := newRig()
		r.Limits.SetEntries = 500
		r.fill(t, n)
		for _, name := range []string{"l", "s", "h"} {
			r.ask(t, "copy %s copy-%[1]s", name)
		}
		want := r.filled(t, "")
		dump, err := rdb.NewDump(r.Keys, rdb.Aux{})
		if err != nil {
			t.Fatal(err)
		}
		for _, request := range []string{"lset l 1 x", "lpop l", "srem s member0", "spop s", "hset h field0 9", "hexpire h 9 fields 1 field1"} {
			r.ask(t, "%s", request)
		}
		var file []byte
		for done := false; !done; {
			file, done = dump.Step(file, 4096)
		}
		if r.filled(t, "") == want || r.filled(t, "copy-") != want {
			t.Errorf("%d elements: the edits are missing, or reached the copies", n)
		}
		if r.Keys, _, err = rdb.Load(bytes.NewReader(file), *r.Limits); err != nil || r.filled(t, "") != want {
			t.Errorf("%d elements: the snapshot differs: %v", n, err)
		}
	}
}

func TestASmallHashWithALongValuePassesForATable(t *testing.T) {
	r := newRig()
	long := strings.Repeat("x", 100)
	r.ask(t, "hset h short 1")
	r.ask(t, "hset h long %s", long)
	it, _ := r.Keys.DB(0).Peek(keyspace.NewKey([]byte("h")))
	if payload := rdb.Payload(it); it.Object != nil || payload[0] != 4 {
		t.Errorf("the hash is a %T, and is saved as type %d", it.Object, payload[0])
	}
	for _, request := range []string{"hdel h long", "expire h 100", "copy h g", "rename g h", "hset h short 2"} {
		if r.ask(t, "%s", request); r.ask(t, "object encoding h") != "$9 hashtable" {
			t.Errorf("after %s it is no table", request)
		}
	}
	for i := range 30 {
		r.ask(t, "hset h %d %s", i, long)
	}
	if it, _ = r.Keys.DB(0).Peek(keyspace.NewKey([]byte("h"))); it.Object == nil || r.ask(t, "hlen h") != ":31" {
		t.Errorf("a hash of 3 kB is packed, or has lost fields")
	}
}

// RENAME shares the bytes of a list this long, so that it is edited as a copy.
func TestMoveFromAListThatIsEditedAsACopy(t *testing.T) {
	r := newRig()
	r.fill(t, 450)
	r.ask(t, "rename l source")
	r.ask(t, "rpush target %s", strings.Repeat("x", 30))
	if got := r.ask(t, "lmove source target left left") + " " + r.ask(t, "lindex target 0"); got != "$8 element0 $8 element0" {
		t.Errorf("got %q", got)
	}
}

func TestRepliesWithRepeatsAreBounded(t *testing.T) {
	r := newRig()
	r.ask(t, "sadd s %s", strings.Repeat("x", 1<<20))
	r.ask(t, "hset h f v")
	r.play(t, `
		srandmember s -9223372036854775807            | -`+errRepeatsReply+` |
		srandmember s -1000000                        | -`+errRepeatsReply+` |
		hrandfield h -4611686018427387903 withvalues  | -`+errRepeatsReply+` |
		hrandfield h 9223372036854775807              | *1 $1 f |`)
	r.ask(t, "rpush l%s", strings.Repeat(" 1", 10000))
	if got := r.ask(t, "sort l%s", strings.Repeat(" get #", 10000)); got != "-"+errSortResult {
		t.Errorf("got %.40q", got)
	}
}

func TestEveryMemberCanBeDrawn(t *testing.T) {
	for _, n := range []int{20, 200} {
		r := newRig()
		r.fill(t, n)
		for _, count := range []string{"", "3", "15", "-3"} {
			seen := map[string]bool{}
			for range 40 * n {
				words := strings.Fields(r.ask(t, "srandmember s %s", count))
				seen[words[len(words)-1]] = true
			}
			if len(seen) != n {
				t.Errorf("count %q gave %d members of %d", count, len(seen), n)
			}
		}
	}
}

func TestCollectionCommandsDoNotAllocate(t *testing.T) {
	for _, n := range []int{10, 20000} {
		r := newRig()
		r.fill(t, n)
		for pair := range strings.SplitSeq("lpush l v,rpop l;rpush l v,lpop l;lrange l 0 9,lindex l 5;lset l 3 v,llen l;rpoplpush l l,lpos l v maxlen 5;"+
			"rpush l v,blpop l 0;sadd s v,srem s v;sismember s v,scard s;srandmember s,srandmember s 3;sadd s v,spop s 0;sscan s 0,hscan h 0;"+
			"hset h f v,hdel h f;hget h field1,hmget h field1 f;hincrby h field1 1,hgetall h;hrandfield h,hexists h f", ";") {
			first, second, _ := strings.Cut(pair, ",")
			a, b := bytes.Fields([]byte(first)), bytes.Fields([]byte(second))
			if allocs := testing.AllocsPerRun(50, func() { r.run(t, a); r.run(t, b) }); allocs > 0 {
				t.Errorf("%d elements, %s: %v allocations", n, pair, allocs)
			}
		}
	}
}
