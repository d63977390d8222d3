// Package load drives a server with GET or SET, and measures it.
//
// It is lean enough to saturate a server from one core. Each connection builds
// its batch of requests, and the replies it expects, once; after that it only
// changes the keys' digits. Every byte of every reply is checked, and each value
// starts with its key's number, so a value of the wrong key is noticed.
package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/picket-ha/picket/internal/resp"
)

// Op is the command to send.
type Op string

// The commands. Get needs a [Fill] with the same keys and value size first.
const (
	Get Op = "GET"
	Set Op = "SET"
)

const (
	// MinValue is the size of a value that is only its key's number.
	MinValue = keyDigits
	// MaxKeys is how many keys those digits can number.
	MaxKeys = 100_000_000

	keyDigits = 8
	// patience is how long a connection waits for a server that has stopped answering.
	patience = 30 * time.Second
)

// Workload describes the requests.
type Workload struct {
	Op          Op
	Connections int
	Pipeline    int // requests in a batch; a connection has one batch in flight
	Keys        int // each request picks one of them at random
	ValueSize   int
	// Wait, if positive, ends each batch with "WAIT Wait 0", which must return
	// exactly that number. It does not count as an operation.
	Wait int
}

func (w Workload) check() error {
	switch {
	case w.Op != Get && w.Op != Set:
		return fmt.Errorf("the command is %q, not GET or SET", w.Op)
	case w.Connections < 1 || w.Pipeline < 1:
		return errors.New("connections and pipeline depth must be at least 1")
	case w.Keys < 1 || w.Keys > MaxKeys:
		return fmt.Errorf("the number of keys must be from 1 to %d", MaxKeys)
	case w.ValueSize < MinValue:
		return fmt.Errorf("values must have at least %d bytes", MinValue)
	}
	return nil
}

// Result is what a run achieved.
type Result struct {
	Ops     int
	Elapsed time.Duration
	// P50 and P99 are of the time from sending a batch to its last reply.
	P50, P99 time.Duration
}

// Rate returns the operations a second.
func (r Result) Rate() float64 { return float64(r.Ops) / r.Elapsed.Seconds() }

// Run applies w to the server at addr for about d, and at least one batch on
// each connection. A wrong reply is an error.
func Run(ctx context.Context, addr string, w Workload, d time.Duration) (Result, error) {
	return drive(ctx, addr, w, d, func(c *connection, deadline time.Time) error {
		for {
			end, err := c.exchange(func() int { return rand.IntN(w.Keys) })
			if err != nil || !end.Before(deadline) {
				return err
			}
		}
	})
}

// Fill sets every key of w.
func Fill(ctx context.Context, addr string, w Workload) error {
	const batchBytes = 32 << 10
	w.Op, w.Connections, w.Pipeline = Set, 1, 1+batchBytes/max(w.ValueSize, MinValue)
	_, err := drive(ctx, addr, w, 0, func(c *connection, _ time.Time) (err error) {
		for sent := 0; sent < w.Keys && err == nil; {
			if err = c.SetDeadline(time.Now().Add(patience)); err == nil {
				_, err = c.exchange(func() int { sent++; return sent % w.Keys })
			}
		}
		return err
	})
	return err
}

// drive connects, and then starts the clock and runs work on each connection.
func drive(ctx context.Context, addr string, w Workload, d time.Duration, work func(*connection, time.Time) error) (Result, error) {
	if err := w.check(); err != nil {
		return Result{}, err
	}
	var conns []*connection
	closeAll := func() {
		for _, c := range conns {
			c.Close()
		}
	}
	defer closeAll()
	for range w.Connections {
		conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", addr)
		if err != nil {
			return Result{}, err
		}
		conns = append(conns, newConnection(conn, w))
	}
	workers, running := errgroup.WithContext(ctx)
	defer context.AfterFunc(running, closeAll)()
	start := time.Now()
	for _, c := range conns {
		workers.Go(func() error {
			if err := c.SetDeadline(start.Add(d + patience)); err != nil {
				return err
			}
			return work(c, start.Add(d))
		})
	}
	if err := workers.Wait(); err != nil {
		return Result{}, errors.Join(ctx.Err(), err)
	}
	elapsed := time.Since(start)
	var times []time.Duration
	for _, c := range conns {
		times = append(times, c.times...)
	}
	slices.Sort(times)
	return Result{Ops: len(times) * w.Pipeline, Elapsed: elapsed, P50: times[len(times)/2], P99: times[len(times)*99/100]}, nil
}

type connection struct {
	net.Conn
	batch, expected, received []byte
	// numbers holds, for each request, the two places where its key's number
	// goes: the key, and the value that is sent or expected.
	numbers [][2][]byte
	times   []time.Duration
}

func newConnection(conn net.Conn, w Workload) *connection {
	const crlf = 2
	key, value := []byte("key:00000000"), bytes.Repeat([]byte("v"), w.ValueSize)
	request := resp.AppendCommand(nil, []byte(w.Op), key)
	keyAt := len(request) - crlf - keyDigits
	var reply resp.Writer
	if w.Op == Set {
		request = resp.AppendCommand(nil, []byte(w.Op), key, value)
		reply.OK()
	} else {
		reply.Bulk(value)
	}
	batch, expected := bytes.Repeat(request, w.Pipeline), resp.Writer{Buf: bytes.Repeat(reply.Buf, w.Pipeline)}
	if w.Wait > 0 {
		batch = resp.AppendCommand(batch, "WAIT", strconv.Itoa(w.Wait), "0")
		expected.Int(int64(w.Wait))
	}
	const readSize = 64 << 10
	c := &connection{Conn: conn, batch: batch, expected: expected.Buf, received: make([]byte, min(len(expected.Buf), readSize))}
	withValue, stride := c.expected, len(reply.Buf)
	if w.Op == Set {
		withValue, stride = c.batch, len(request)
	}
	for i := range w.Pipeline {
		c.numbers = append(c.numbers, [2][]byte{c.batch[i*len(request)+keyAt:], withValue[(i+1)*stride-crlf-len(value):]})
	}
	return c
}

// exchange sends one batch for the keys that next numbers, checks the replies,
// and returns when the last one came.
func (c *connection) exchange(next func() int) (time.Time, error) {
	for i := range c.numbers {
		var digits [keyDigits]byte
		for j, n := keyDigits-1, uint32(next()); j >= 0; j, n = j-1, n/10 {
			digits[j] = byte('0' + n%10)
		}
		for _, place := range c.numbers[i] {
			*(*[keyDigits]byte)(place) = digits
		}
	}
	start := time.Now()
	if _, err := c.Write(c.batch); err != nil {
		return start, err
	}
	for want := c.expected; len(want) > 0; {
		n, err := c.Read(c.received)
		if err != nil {
			return start, err
		}
		got := c.received[:n]
		if !bytes.HasPrefix(want, got) {
			for len(want) > 0 && got[0] == want[0] {
				got, want = got[1:], want[1:]
			}
			return start, fmt.Errorf("the server sent %.100q where %.40q was due", got, want)
		}
		want = want[n:]
	}
	end := time.Now()
	c.times = append(c.times, end.Sub(start))
	return end, nil
}
