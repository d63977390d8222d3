package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// memoryTarget is the most that picket is to need, over the better peer.
	memoryTarget = 0.9
	// restTime lets servers finish rehashing, and give back what they can.
	restTime = 1500 * time.Millisecond
)

// tenOf repeats part, with the letters a to j in place of its question marks.
func tenOf(part string) (text string) {
	for letter := 'a'; letter <= 'j'; letter++ {
		text += " " + strings.ReplaceAll(part, "?", string(letter))
	}
	return text
}

// shapes are the data whose memory is measured. Each comes to about 100 MB.
// The step of a collection adds ten members.
func shapes() []suite {
	all := []suite{
		{name: "strings 32 B", keys: 1_200_000, fill: set.steps},
		{name: "strings 32 B with an expiry", keys: million, fill: steps("SET key:{key} {value} EX 3600", "+OK")},
		{name: "strings 1000 B", keys: 100_000, value: 1000, fill: set.steps},
		{name: "strings 10,000 B", keys: 10_000, value: 10_000, fill: set.steps},
		{name: "counters", keys: 1_500_000, fill: steps("INCR n:{key}", ":1")},
		{name: "hashes of 10 with 100 B values", keys: 60_000, value: 100, fill: steps("HSET h:{key}"+tenOf("?:{member} {value}"), ":10")},
	}
	for _, family := range []suite{
		{name: "lists", members: 2 * million, fill: steps("RPUSH l:{key}"+tenOf("{value}"), ":")},
		{name: "hashes", members: 2 * million, fill: steps("HSET h:{key}"+tenOf("?:{member} {value}"), ":10")},
		{name: "sets", members: 3 * million, fill: steps("SADD s:{key}"+tenOf("?:{member}"), ":10")},
		{name: "sorted sets", members: 2 * million, fill: steps("ZADD z:{key}"+tenOf("{score} ?:{member}"), ":10")},
		{name: "streams", members: million, fill: slices.Repeat(steps("XADD x:{key} * field {value}", "$"), 10)},
	} {
		for _, size := range []int{10, 1000, million} {
			s := family.sized(family.members/size, size)
			s.members = size / 10
			all = append(all, s)
		}
	}
	return all
}

// memory measures the resident memory of each shape.
func (b *bench) memory(ctx context.Context) error {
	lines := [][]string{{"Data", "Keys"}}
	for _, s := range b.systems {
		lines[0] = append(lines[0], s.Name)
	}
	if len(b.systems) > 1 {
		lines[0] = append(lines[0], "Ratio", "Verdict")
	}
	var errs []error
	for _, s := range shapes() {
		if !b.selected("memory: "+s.name, false) || ctx.Err() != nil {
			continue
		}
		perKey, err := b.weigh(ctx, s)
		if err != nil {
			errs = append(errs, fmt.Errorf("memory: %s: %w", s.name, err))
			continue
		}
		line := []string{s.name, strconv.Itoa(s.keys)}
		for _, size := range perKey {
			line = append(line, fmt.Sprintf("%.0f", size))
		}
		if len(perKey) > 1 {
			ratio := perKey[0] / slices.Min(perKey[1:])
			line = append(line, fmt.Sprintf("%.2fx", ratio), verdict(ratio <= memoryTarget))
		}
		lines = append(lines, line)
		fmt.Fprintln(b.progress, "memory:", strings.Join(line, "  "))
	}
	printTable(b.out, "Memory", fmt.Sprintf(`Bytes a key: the growth of the process's resident memory, %v after the last write.
Values have 32 bytes unless stated, and members and fields 10. The target is %gx.`, restTime, memoryTarget), lines)
	return errors.Join(errs...)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// weigh returns the resident bytes of one key in each system.
func (b *bench) weigh(ctx context.Context, s suite) (perKey []float64, err error) {
	f, err := b.start(ctx, s.setup)
	if err != nil {
		return nil, err
	}
	defer f.close()
	// Stock servers refresh the figure ten times a second.
	before, err := f.resident(ctx, 200*time.Millisecond)
	if err != nil {
		return nil, err
	}
	if err := f.fill(ctx, s.workload(s.fill)); err != nil {
		return nil, err
	}
	perKey, err = f.resident(ctx, restTime)
	for i := range perKey {
		perKey[i] = (perKey[i] - before[i]) / float64(s.keys)
	}
	return perKey, err
}

// resident waits, and returns the resident bytes of each master.
func (f field) resident(ctx context.Context, wait time.Duration) (sizes []float64, err error) {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	for _, c := range f {
		fields, err := c.master.Fields(ctx)
		if err != nil {
			return nil, err
		}
		size, err := strconv.ParseFloat(fields["used_memory_rss"], 64)
		if err != nil {
			return nil, fmt.Errorf("%s: used_memory_rss: %w", c.Name, err)
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}
