package engine

import (
	"bytes"
	"crypto/sha1"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
)

// digest is a fingerprint of data, computed as Redis computes it, so that a
// picket server can be compared with a Redis that should hold the same.
type digest [sha1.Size]byte

// add takes in data whose order does not count.
func (d *digest) add(data string) {
	sum := sha1.Sum([]byte(data))
	subtle.XORBytes(d[:], d[:], sum[:])
}

// chain takes in data whose order counts.
func (d *digest) chain(data string) {
	d.add(data)
	*d = sha1.Sum(d[:])
}

func (d *digest) chainNumber(n int) { d.chain(string(binary.BigEndian.AppendUint32(nil, uint32(n)))) }

func (d *digest) String() string { return hex.EncodeToString(d[:]) }

// inspect runs a command that reads, and returns its reply. It counts as no
// access, and like a master's stream it sees the keys whose time has passed.
func (e *Engine) inspect(db int, words ...string) resp.Value {
	c := &Client{e: e, db: db, out: new(resp.Writer), noTouch: true, isMaster: true}
	r := &request{args: make([][]byte, len(words))}
	for i, word := range words {
		r.args[i] = []byte(word)
	}
	if r.spec, r.err = e.table.ResolveOriginal(r.args); r.err != nil {
		return resp.Value{Kind: resp.KindError, Text: r.err.Error()}
	}
	r.hashKey()
	outer, counts, events := e.request, e.data.Stats, e.data.Events
	e.request, e.data.Events = r, 0
	r.spec.Handler(c, r.args)
	e.request, e.data.Stats, e.data.Events, e.writes.revealed = outer, counts, events, true

	reader := resp.NewReader(bytes.NewReader(c.out.Buf), len(c.out.Buf))
	reader.MaxSize = math.MaxInt
	reply, err := reader.ReadValue()
	if err != nil {
		return resp.Value{Kind: resp.KindError, Text: "ERR " + err.Error()}
	}
	return reply
}

// redisTypes lists the types by Redis's numbers for them.
var redisTypes = []string{"string", "list", "set", "zset", "hash", "module", "stream"}

// digestValue takes in a key's value as commands show it, whatever its
// encoding, and whether it has an expiry.
func (e *Engine) digestValue(d *digest, db int, key string) {
	kind := e.inspect(db, "type", key).Text
	if kind == keyspace.None.String() {
		return
	}
	if !slices.Contains(redisTypes, kind) {
		kind = "module"
	}
	d.chainNumber(slices.Index(redisTypes, kind))
	switch kind {
	case "string":
		d.chain(e.inspect(db, "get", key).Text)
	case "list":
		d.chainAll(e.inspect(db, "lrange", key, "0", "-1").Elems)
	case "set":
		for _, member := range e.inspect(db, "smembers", key).Elems {
			d.add(member.Text)
		}
	case "zset":
		d.addPairs(e.inspect(db, "zrange", key, "0", "-1", "withscores").Elems)
	case "hash":
		d.addPairs(e.inspect(db, "hgetall", key).Elems)
	case "stream":
		for _, entry := range e.inspect(db, "xrange", key, "-", "+").Elems {
			d.chain(strings.Replace(entry.Elems[0].Text, "-", ".", 1))
			d.chainAll(entry.Elems[1].Elems)
		}
	default:
		d.add(e.inspect(db, "dump", key).Text)
	}
	if e.inspect(db, "pexpiretime", key).Int >= 0 {
		d.add("!!expire!!")
	}
}

func (d *digest) chainAll(values []resp.Value) {
	for _, v := range values {
		d.chain(v.Text)
	}
}

func (d *digest) addPairs(values []resp.Value) {
	for pair := range slices.Chunk(values, 2) {
		var one digest
		one.chainAll(pair)
		d.add(string(one[:]))
	}
}

func debugDigest(c *Client, _ [][]byte) {
	var all digest
	for db := range keyspace.Databases {
		keys := c.e.inspect(db, "keys", "*").Elems
		if len(keys) > 0 {
			all.chainNumber(db)
		}
		for _, key := range keys {
			var one digest
			one.chain(key.Text)
			c.e.digestValue(&one, db, key.Text)
			all.add(string(one[:]))
		}
	}
	c.out.Status(all.String())
}

func debugDigestValue(c *Client, args [][]byte) {
	c.out.Array(len(args) - 2)
	for _, key := range args[2:] {
		var d digest
		c.e.digestValue(&d, c.db, string(key))
		c.out.Status(d.String())
	}
}
