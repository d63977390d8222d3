package timing

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// maxSpikes is how many spikes are kept of each event.
const maxSpikes = 160

// Spike is the worst latency of an event in one second.
type Spike struct {
	At     int64 // Unix seconds
	Millis int64
}

// History is the spikes of one event. It has at least one.
type History struct {
	Spikes []Spike // oldest first
	// Worst counts the spikes that have been dropped, too.
	Worst int64
}

// Spikes holds a history for each event, by its name.
type Spikes map[string]*History

// Add records that an event took too long.
func (s Spikes) Add(event string, now time.Time, took time.Duration) {
	h, spike := s[event], Spike{now.Unix(), took.Milliseconds()}
	if h == nil {
		h = new(History)
		s[event] = h
	}
	h.Worst = max(h.Worst, spike.Millis)
	if last := len(h.Spikes) - 1; last >= 0 && h.Spikes[last].At == spike.At {
		h.Spikes[last].Millis = max(h.Spikes[last].Millis, spike.Millis)
		return
	}
	h.Spikes = append(h.Spikes[max(len(h.Spikes)+1-maxSpikes, 0):], spike)
}

// Events returns the names of the events, sorted.
func (s Spikes) Events() []string { return slices.Sorted(maps.Keys(s)) }

// Summary describes the history in a line.
func (h *History) Summary() string {
	high, low := int64(0), h.Worst
	for _, spike := range h.Spikes {
		high, low = max(high, spike.Millis), min(low, spike.Millis)
	}
	return fmt.Sprintf("high %d ms, low %d ms (all time high %d ms)", high, low, h.Worst)
}

// Graph draws a bar for each spike, beside its age.
func (h *History) Graph(now time.Time) string {
	const width = 60
	var b strings.Builder
	for _, spike := range h.Spikes {
		age, bar := time.Duration(now.Unix()-spike.At)*time.Second, max(spike.Millis*width/max(h.Worst, 1), 1)
		fmt.Fprintf(&b, "%10s ago %s %d\n", age, strings.Repeat("#", int(bar)), spike.Millis)
	}
	return b.String()
}
