// Package timing keeps what the server knows about its own speed: histograms
// for INFO and LATENCY HISTOGRAM, the slow log, and the history of latency
// spikes. It reads no clock, and each value has one owner.
package timing

import (
	"iter"
	"math"
	"math/bits"
	"time"
)

const (
	// Each doubling of time has 1<<precision buckets, so that a bucket's width
	// is at most an eighth of its value.
	precision = 3
	// longest is where the last bucket ends, at a little over a minute.
	longest = 1<<36 - 1
	buckets = (36 - precision + 1) << precision
)

// Histogram counts durations. The zero value is empty.
type Histogram struct{ counts [buckets]int64 }

// Bucket is the place of a duration in any Histogram.
type Bucket uint16

// BucketOf returns the bucket that holds d.
func BucketOf(d time.Duration) Bucket {
	n := uint64(min(max(d, 0), longest))
	shift := max(bits.Len64(n)-1-precision, 0)
	return Bucket(shift<<precision + int(n>>shift))
}

// limit returns the longest duration in b.
func (b Bucket) limit() time.Duration {
	shift := max(int(b>>precision)-1, 0)
	return time.Duration(int(b)-shift<<precision+1)<<shift - 1
}

// Add counts one duration.
func (h *Histogram) Add(b Bucket) { h.counts[b]++ }

// Count returns how many durations there are.
func (h *Histogram) Count() (n int64) {
	for _, count := range h.counts {
		n += count
	}
	return n
}

// Percentile returns a duration that p percent do not exceed.
func (h *Histogram) Percentile(p float64) time.Duration {
	left := max(int64(math.Ceil(p/100*float64(h.Count()))), 1)
	for b, count := range h.counts {
		if left -= count; left <= 0 {
			return Bucket(b).limit()
		}
	}
	return 0
}

// Doublings yields bounds, from about a microsecond and each twice the last,
// with how many durations are below them. It skips those that add none.
func (h *Histogram) Doublings() iter.Seq2[time.Duration, int64] {
	const first = 1024
	return func(yield func(time.Duration, int64) bool) {
		var total, yielded int64
		for b, count := range h.counts {
			total += count
			if bound := Bucket(b).limit() + 1; bound >= first && bound&(bound-1) == 0 && total > yielded {
				if yielded = total; !yield(bound, total) {
					return
				}
			}
		}
	}
}
