package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/lab/load"
)

const (
	pauseTarget = 10 * time.Millisecond
	writeBatch  = 16 << 10
	// aftermath is how long a server is watched for what a command sets off.
	aftermath = 1500 * time.Millisecond
)

// watch keeps one connection to a server busy at all times, and notes its
// longest wait. After an error it does nothing.
type watch struct {
	*contender
	ctx     context.Context
	size    int // the keys or members to make
	longest time.Duration
	err     error
}

func (w *watch) note(res load.Result, err error) { w.longest, w.err = max(w.longest, res.Max), err }

func (w *watch) fill(keys, members int, pairs ...string) {
	if w.err == nil {
		w.note(load.FillBy(w.ctx, w.server, suite{keys: keys, members: members}.workload(steps(pairs...)), writeBatch))
	}
}

// repeat sends batches of a command for so long, and at least one.
func (w *watch) repeat(length time.Duration, pipeline int, command, reply string) {
	if w.err == nil {
		w.note(load.Run(w.ctx, w.server, load.Workload{Steps: steps(command, reply), Connections: 1, Pipeline: pipeline}, length))
	}
}

// trigger sends a command, and watches what follows.
func (w *watch) trigger(command, reply string) {
	w.repeat(0, 1, command, reply)
	w.repeat(aftermath, 1, "PING", "+PONG")
}

func (w *watch) addKeys() { w.fill(w.size, 1, "SET key:{key} {value}", "+OK") }

func (w *watch) expireAll() {
	w.repeat(0, 1, "DEBUG SET-ACTIVE-EXPIRE 0", "+OK")
	w.fill(w.size, 1, "PEXPIRE key:{key} 1", ":1")
	w.trigger("DEBUG SET-ACTIVE-EXPIRE 1", "+OK")
	for left := int64(w.size); left > 0 && w.err == nil; {
		before := left
		if left, w.err = w.master.Do(w.ctx, "DBSIZE").Int64(); w.err == nil && left == before {
			w.err = errors.New("the keys do not expire")
		}
		w.repeat(aftermath, 1, "PING", "+PONG")
	}
}

// collect has scripts make garbage, and a full collection begin.
func (w *watch) collect() {
	w.repeat(0, 1, "MEMORY PURGE", "+OK")
	w.repeat(aftermath, 16, `EVAL "return #string.rep('x', 10000)" 0`, ":10000")
}

// story is events that follow each other on one server.
type story struct {
	name   string
	events []event
}

type event struct {
	name string
	run  func(*watch)
}

func stories() []story {
	// This shows how much of any wait is the machine's doing.
	idle := event{"none, while empty", func(w *watch) { w.trigger("PING", "+PONG") }}
	flush := event{"FLUSHALL", func(w *watch) { w.trigger("FLUSHALL", "+OK") }}
	collect := event{"garbage collection", (*watch).collect}
	// The command adds so many members.
	huge := func(name, command, reply string, adds int) story {
		return story{name, []event{
			{"growth", func(w *watch) { w.fill(1, w.size/adds, command, reply) }},
			{"DEL", func(w *watch) { w.trigger("DEL huge", ":1") }},
		}}
	}
	return []story{
		{"strings", []event{idle, {"growth", (*watch).addKeys}, collect, flush}},
		{"expiring strings", []event{{"growth", (*watch).addKeys}, {"all expire at once", (*watch).expireAll}}},
		{"a tenth as many streams", []event{
			{"growth", func(w *watch) { w.fill(w.size/10, 1, "XADD x:{key} * field {value}", "$") }}, collect, flush,
		}},
		huge("one list", "RPUSH huge"+tenOf("{value}"), ":", 10),
		huge("one hash", "HSET huge"+tenOf("?:{member} {value}"), ":10", 10),
		huge("one sorted set", "ZADD huge"+tenOf("{score} ?:{member}"), ":10", 10),
		huge("one stream", "XADD huge * field {value}", "$", 1),
	}
}

// pauses measures the longest wait that each event causes in picket.
func (b *bench) pauses(ctx context.Context) error {
	alone := *b
	alone.systems = b.systems[:1]
	lines := [][]string{{"Event", "1M", "10M", "Verdict"}}
	var errs []error
	for _, s := range stories() {
		if !b.selected("pauses: "+s.name, false) || ctx.Err() != nil {
			continue
		}
		small, errSmall := alone.tell(ctx, s, million)
		large, errLarge := alone.tell(ctx, s, 10*million)
		if err := errors.Join(errSmall, errLarge); err != nil {
			errs = append(errs, fmt.Errorf("pauses: %s: %w", s.name, err))
			continue
		}
		for i, e := range s.events {
			waits, line := []time.Duration{small[i], large[i]}, []string{s.name + ": " + e.name}
			for _, wait := range waits {
				line = append(line, fmt.Sprintf("%.1f", wait.Seconds()*1000))
			}
			line = append(line, verdict(slices.Max(waits) <= pauseTarget))
			lines = append(lines, line)
			fmt.Fprintln(b.progress, "pauses:", strings.Join(line, "  "))
		}
	}
	printTable(b.out, "Pauses", fmt.Sprintf(`The longest that a client of picket waited, in milliseconds, with 1M and 10M keys or members. During growth
the wait is for 16 KB of writes. The collector shares the server's one core. The target is %v.`, pauseTarget), lines)
	return errors.Join(errs...)
}

// tell returns the longest wait during each event.
func (b *bench) tell(ctx context.Context, s story, size int) (longest []time.Duration, err error) {
	f, err := b.start(ctx, setup{})
	if err != nil {
		return nil, err
	}
	defer f.close()
	for _, e := range s.events {
		w := watch{contender: f[0], ctx: ctx, size: size}
		if e.run(&w); w.err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, w.err)
		}
		longest = append(longest, w.longest)
	}
	return longest, nil
}
