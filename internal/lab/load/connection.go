package load

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

// socket is a connection of the loop, plain or under TLS.
type socket interface {
	Write(p []byte) (int, error)
}

// connection sends a batch, checks its replies, and sends the next.
type connection struct {
	d      *Driver
	socket socket
	batch  *script
	unsent []byte
	sentAt time.Duration
	checker
}

// quartets holds the four digits of each number below 10000.
var quartets = func() (table [10000]uint32) {
	for n := range table {
		table[n] = binary.LittleEndian.Uint32(fmt.Appendf(nil, "%04d", n))
	}
	return table
}()

// spell returns the digits of the nth number.
func spell(n int) uint64 {
	u := uint32(n + firstNumber)
	return uint64(quartets[u/10000]) | uint64(quartets[u%10000])<<32
}

func (d *Driver) random(limit int) uint64 {
	n, _ := bits.Mul64(d.source.Uint64(), uint64(limit))
	return spell(int(n))
}

// number writes the numbers of one pass over the steps.
func (d *Driver) number(request, reply []byte) {
	var drawn [drawScore + 1]uint64
	w := &d.workload
	if d.inOrder {
		drawn[drawKey], drawn[drawMember] = spell(d.passed/w.Members), spell(d.passed%w.Members)
	} else {
		drawn[drawKey], drawn[drawMember] = d.random(w.Keys), d.random(w.Members)
	}
	d.passed++
	for _, p := range d.pass.requestPlaces {
		switch p.draw {
		case drawAny:
			drawn[drawAny] = d.random(w.Keys)
		case drawScore:
			drawn[drawScore] = d.random(w.Members)
		}
		binary.LittleEndian.PutUint64(request[p.at:], drawn[p.draw])
	}
	for _, p := range d.pass.replyPlaces {
		binary.LittleEndian.PutUint64(reply[p.at:], drawn[p.draw])
	}
}

func (c *connection) send(now time.Duration) {
	d := c.d
	for i := range d.passes {
		d.number(c.batch.request[i*len(d.pass.request):], c.batch.reply[i*len(d.pass.reply):])
	}
	c.expect(c.batch)
	c.unsent, c.sentAt = c.batch.request, now
	d.inFlight, d.undelivered = d.inFlight+1, d.undelivered+d.workload.Subscribers
	c.Writable()
}

func (c *connection) Writable() {
	if len(c.unsent) > 0 {
		n, err := c.socket.Write(c.unsent)
		c.unsent = c.unsent[n:]
		c.d.fail(err)
	}
	c.d.worked = true
}

func (c *connection) Received(data []byte) {
	d := c.d
	d.worked = true
	switch rest, err := c.take(data); {
	case err != nil:
		d.fail(err)
	case len(rest) > 0:
		d.fail(mismatch(rest, nil))
	case c.finished():
		now := d.clock()
		d.times = append(d.times, now-c.sentAt)
		if d.inFlight--; d.wantsMore(now) {
			c.send(now)
		}
	}
}

func (c *connection) Ended(err error) { c.d.fail(err) }

// subscriber checks and counts the messages on [Channel].
type subscriber struct {
	connection
}

func (d *Driver) messages() *script {
	value := []byte(d.workload.value())
	binary.LittleEndian.PutUint64(value, spell(0))
	message := resp.AppendCommand(nil, "message", Channel, string(value))
	one := script{reply: message, parts: []part{{size: len(message)}}}
	return one.repeat(d.passes*len(d.workload.Steps), 0)
}

func (s *subscriber) subscribe() {
	var confirmation resp.Writer
	confirmation.Array(3)
	confirmation.BulkString("subscribe")
	confirmation.BulkString(Channel)
	confirmation.Int(1)
	s.expect(&script{reply: confirmation.Buf, parts: []part{{size: len(confirmation.Buf)}}})
	s.unsent = resp.AppendCommand(nil, "SUBSCRIBE", Channel)
	s.d.undelivered++
	s.Writable()
}

func (s *subscriber) Received(data []byte) {
	s.d.worked = true
	for len(data) > 0 {
		var err error
		if data, err = s.take(data); err != nil {
			s.d.fail(err)
		} else if s.finished() {
			s.d.undelivered--
			s.expect(s.batch)
		}
	}
}
