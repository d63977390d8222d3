package lab

import (
	"testing"
	"time"
)

func TestLongestGap(t *testing.T) {
	at := func(ms int) time.Time { return time.UnixMilli(int64(ms)) }
	for _, c := range []struct {
		name               string
		acks               []int
		since, until, want int
	}{
		{"between two writes", []int{10, 20, 90, 95}, 15, 100, 70},
		{"begun before since", []int{10, 60, 65}, 50, 70, 50},
		{"ended before since", []int{0, 80, 85, 90}, 82, 92, 5},
		{"not ended", []int{10, 20}, 15, 100, 80},
		{"no write at all", nil, 15, 100, 85},
	} {
		var acks []Ack
		for _, ms := range c.acks {
			acks = append(acks, Ack{At: at(ms)})
		}
		if got := longestGap(acks, at(c.since), at(c.until)); got != time.Duration(c.want)*time.Millisecond {
			t.Errorf("%s: got %v, want %d ms", c.name, got, c.want)
		}
	}
}
