package engine

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
)

const (
	// batchSize is how many commands are parsed ahead, so that their keys can
	// be fetched from memory together.
	batchSize = 64
	// A batch also ends with batchKeys keys. Past maxKeys none is fetched ahead.
	batchKeys = 2 * batchSize
	maxKeys   = 8 * batchSize
	// Once longRequest bytes of a request have come, up to maxRoom more are read at once.
	longRequest = 32 << 10
	maxRoom     = 1 << 20
	// inputQuantum and outputQuantum bound one client's share of a turn.
	inputQuantum  = 256 << 10
	outputQuantum = 256 << 10
	// drainTime is how long a client that has had its share of output may take
	// to make room for more. Replies made sooner would only grow its buffer.
	drainTime = 5 * time.Millisecond
	// maxStalledInput is how much is read from a stalled client. Reading on is
	// how the server learns that the client has left.
	maxStalledInput = 256 << 10
	// keptBuffer is the largest buffer that is kept for reuse once it is empty.
	// One past smallBuffer is kept only while the client goes on needing it.
	keptBuffer  = 4 << 20
	smallBuffer = 64 << 10
	// keptArgs is the most argument slots that are kept between batches.
	keptArgs = 16 << 10
)

// input is the bytes from a client that have not been run.
type input struct {
	parser resp.Parser
	in     []byte
	inUsed int
	inPeak int // the longest that in has been since the last shrinking
	// ended says that nothing will follow them.
	ended bool
}

func (in *input) pending() []byte { return in.in[in.inUsed:] }

// reserve makes room for n more bytes. Each is moved a bounded number of times.
func (in *input) reserve(n int) {
	if pending := in.pending(); len(pending) <= in.inUsed {
		in.in, in.inUsed = append(in.in[:0], pending...), 0
	}
	if cap(in.in)-len(in.in) < n {
		in.in = slices.Grow(in.in, max(len(in.in), n))
	}
}

// store appends to the pending bytes.
func (in *input) store(data []byte) {
	if room := in.in[len(in.in):cap(in.in)]; len(room) > 0 && len(data) > 0 && &room[0] == &data[0] {
		in.in = in.in[:len(in.in)+len(data)]
	} else {
		in.reserve(len(data))
		in.in = append(in.in, data...)
	}
	in.inPeak = max(in.inPeak, len(in.in))
}

// Room has the rest of a long request read to where its start is.
func (c *Client) Room() []byte {
	if len(c.pending()) < longRequest || c.stall.reason != notStalled {
		return nil
	}
	c.reserve(longRequest)
	room := int64(maxRoom)
	if !c.sendsStream() {
		// One read must not complete a request that is far past the limit.
		room = min(room, max(c.e.cfg.QueryLimit-int64(len(c.pending())), 0)+longRequest)
	}
	return c.in[len(c.in):min(cap(c.in), len(c.in)+int(room))]
}

func (in *input) consume(n int) {
	if in.inUsed += n; in.inUsed == len(in.in) {
		in.in, in.inUsed = recycle(in.in), 0
	}
}

func recycle(buf []byte) []byte {
	if cap(buf) > keptBuffer {
		return nil
	}
	return buf[:0]
}

// shrink drops an empty buffer that is far larger than its recent use.
func shrink(buf []byte, peak int) []byte {
	if len(buf) == 0 && (peak == 0 || cap(buf) > max(smallBuffer, 4*peak)) {
		return nil
	}
	return buf
}

// request is one parsed command.
type request struct {
	args [][]byte // none for an empty request
	// raw is the request's bytes, which the stream takes as they are.
	raw  []byte
	spec *spec
	err  error // if spec is nil
	// key is the first key, with its hash.
	key keyspace.Key
}

// batch is the memory in which commands are parsed ahead.
type batch struct {
	requests [batchSize]request
	keys     [maxKeys]keyspace.Key
	visits   [batchSize]keyspace.Visit
	args     [][]byte
	expected expected
	// justTimed says that next to nothing has been done since the last request was
	// timed, so that its end serves as the next one's start.
	justTimed bool
}

// Received runs the commands in data, which is valid only during the call.
func (c *Client) Received(data []byte) {
	e := c.e
	if e.prefetchExpected(); c.closing {
		return
	}
	e.stats.bytesIn += int64(len(data))
	if c.isMaster {
		e.upstream.heard()
	}
	if e.scripts.busy.run != nil {
		c.receivedWhileBusy(data)
		return
	}
	e.newBatch()
	c.session.LastActive = e.now
	wrote, commands := c.wrote, e.stats.commands
	switch {
	case c.stall.reason != notStalled:
		c.store(data)
	case len(c.pending()) == 0:
		if used := e.run(c, data); used < len(data) {
			c.store(data[used:])
		}
	default:
		c.store(data)
		c.consume(e.run(c, c.pending()))
	}
	c.regulate()
	if e.stats.commands > commands+1 {
		c.answerEarly(c.wrote != wrote)
	}
}

// answerEarly sends the replies to a pipeline, so that its client can make the next
// while others are served. Single replies are cheaper to send together. A write goes
// to the replicas before its reply, even if that does not wait for them.
func (c *Client) answerEarly(wrote bool) {
	e := c.e
	stopping := e.scripts.busy.halted || e.failure != nil
	if !stopping && !c.closed && !c.isMaster && !c.isReplica() && (!wrote || len(e.feeds.replicas) == 0) {
		c.flush()
	}
}

// resume runs the commands of a client that was stalled.
func (c *Client) resume() {
	c.stall = stall{}
	c.consume(c.e.run(c, c.pending()))
	if c.ended && c.stall.reason != forTurn && c.stall.reason != forRoom {
		c.finish()
	}
	c.regulate()
}

// sendsStream reports whether the client passes on writes that another node has
// already accepted, and so is not held to this node's limits on clients.
func (c *Client) sendsStream() bool { return c.isMaster || c.intake != nil }

// regulate applies the limits on input.
func (c *Client) regulate() {
	pending := len(c.pending())
	switch {
	case c.closing || c.ended:
	case !c.sendsStream() && int64(pending+c.multi.size) > c.e.cfg.QueryLimit:
		c.e.stats.queryOverflows++
		c.evict("its input is over client-query-buffer-limit")
	default:
		c.conn.SetReading(c.stall.reason == notStalled || pending < maxStalledInput)
	}
}

// run runs the commands at the start of buf until the client stalls or has had
// its share of the turn, and returns how many bytes it used.
func (e *Engine) run(c *Client, buf []byte) (used int) {
	outputEnd := c.produced() + outputQuantum
	for more := true; more && used < len(buf); {
		var requests []request
		var err error
		requests, more, err = e.parseBatch(c, buf[used:])
		for i := range requests {
			r := &requests[i]
			switch {
			case !c.isMaster && c.produced() > outputEnd:
				c.stallFor(stall{reason: forTurn, deadline: e.now.Add(drainTime)})
			case !c.isMaster && used > inputQuantum:
				c.stallFor(stall{reason: forTurn})
			case e.serve(c, r):
				used += len(r.raw)
			}
			if c.stall.reason != notStalled || c.closing || c.overflowed {
				c.parser.Reset()
				more, err = false, nil
				break
			}
		}
		if err != nil {
			e.protocolError(c, err)
		}
		e.batch.release(requests)
	}
	e.endStreak()
	return used
}

// parseBatch parses ahead, and draws the keys into the processor's cache. more
// says that buf may hold further commands; err follows the requests.
func (e *Engine) parseBatch(c *Client, buf []byte) (requests []request, more bool, err error) {
	b := &e.batch
	limit := batchSize
	c.parser.MaxBulk, c.parser.Guest = e.cfg.MaxBulk, !c.session.Admitted(e.auth)
	switch {
	case c.sendsStream():
		c.parser.MaxBulk = 0
	case c.parser.Guest:
		limit = 1 // what follows AUTH has other limits
	}
	count, keys := 0, b.keys[:0]
	for ; count < limit; count++ {
		first, n := len(b.args), 0
		if b.args, n, err = c.parser.Parse(b.args, buf); n == 0 {
			break
		}
		r := &b.requests[count]
		r.args, r.raw, buf = b.args[first:len(b.args):len(b.args)], buf[:n], buf[n:]
		if len(r.args) == 0 {
			continue
		}
		if r.spec, r.err = e.table.Resolve(r.args); r.hasKey() {
			key := keyspace.NewKey(r.args[r.spec.Keys.First])
			if r.key, keys = key, append(keys, key); r.spec.Keys.Last != r.spec.Keys.First {
				keys = r.appendOtherKeys(keys)
			}
			if len(keys) >= batchKeys {
				limit = count + 1
			}
		}
	}
	if len(keys) > 1 && e.keys.DB(c.db).Prefetch(keys) {
		b.prefetchMembers(e.keys.DB(c.db), b.requests[:count])
	}
	clear(keys)
	return b.requests[:count], count == limit, err
}

func (r *request) hasKey() bool {
	return r.spec != nil && r.spec.Keys.First != 0 && r.spec.Keys.First < len(r.args)
}

// hashKey sets r.key, and reports whether the command has one.
func (r *request) hashKey() bool {
	if !r.hasKey() {
		return false
	}
	r.key = keyspace.NewKey(r.args[r.spec.Keys.First])
	return true
}

// appendOtherKeys appends as many of the keys after the first as fit.
func (r *request) appendOtherKeys(keys []keyspace.Key) []keyspace.Key {
	at := &r.spec.Keys
	last := min(choose(at.Last < 0, len(r.args)+at.Last, at.Last), len(r.args)-1)
	for i := at.First + at.Step; at.Step > 0 && i <= last && len(keys) < cap(keys); i += at.Step {
		keys = append(keys, keyspace.NewKey(r.args[i]))
	}
	return keys
}

// release lets go of a batch, which may point into a very large buffer.
func (b *batch) release(requests []request) {
	b.justTimed = false
	clear(requests)
	clear(b.args)
	if b.args = b.args[:0]; cap(b.args) > keptArgs {
		b.args = nil
	}
}

func (e *Engine) protocolError(c *Client, err error) {
	switch {
	case c.isMaster:
		e.breakLink(err.Error())
	case c.isReplica():
		c.evict(err.Error())
	default:
		c.out.Error("ERR " + err.Error())
		c.finish()
	}
}
