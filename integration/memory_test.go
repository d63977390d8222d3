package integration

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

const mib = 1 << 20

var maxMemory = flag.Int("maxmemory", 64, "the limit, in MiB, under which resident memory is watched")

// memoryRig writes to one server, and watches its resident memory.
type memoryRig struct {
	*rand.Rand
	t      *testing.T
	server *lab.Process
	pipe   goredis.Pipeliner
	keys   int
	// gauge is the field of INFO to watch, and idle its value with no data.
	gauge string
	idle  int
}

func newMemoryRig(t *testing.T, config ...string) *memoryRig {
	r := &memoryRig{Rand: rand.New(rand.NewPCG(1, 0)), t: t, server: labtest.Server(t, labtest.Picket(t), config...), gauge: "used_memory_rss"}
	// The race detector's own memory dwarfs the rest, and is never given back.
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		r.gauge = "allocator_resident"
	}
	options := r.server.Options()
	options.ReadTimeout, options.WriteTimeout = lab.WaitLimit, lab.WaitLimit
	client := goredis.NewClient(options)
	t.Cleanup(func() { client.Close() })
	r.pipe, r.idle = client.Pipeline(), r.field(r.gauge)
	return r
}

func (r *memoryRig) field(name string) int {
	fields, err := r.server.Fields(r.t.Context())
	n, _ := strconv.Atoi(fields[name])
	if err != nil || fields[name] == "" {
		r.t.Fatalf("INFO has no %s: %v", name, err)
	}
	return n
}

func (r *memoryRig) growth() int { return r.field(r.gauge) - r.idle }

func (r *memoryRig) flush() {
	if _, err := r.pipe.Exec(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

var filler = strings.Repeat("x", mib)

// A shape writes one key, and returns about how many bytes that took.
type shape func(r *memoryRig, key string) int

func stringsUpTo(size int) shape {
	return func(r *memoryRig, key string) int {
		value := filler[:size/4+r.IntN(size*3/4)]
		r.pipe.Do(r.t.Context(), "SET", key, value)
		return len(value) + 32
	}
}

func collections(r *memoryRig, key string) (size int) {
	request := []any{[]string{"RPUSH", "SADD", "HSET", "ZADD", "XADD"}[r.IntN(5)], key}
	if request[0] == "XADD" {
		request = append(request, "*")
	}
	length := 40 + r.IntN(400)
	for i := range 1 + r.IntN(1<<r.IntN(10)) {
		request, size = append(request, i, strconv.Itoa(i)+filler[:length]), size+length+16
	}
	r.pipe.Do(r.t.Context(), request...)
	return size
}

func anyShape(r *memoryRig, key string) int {
	if r.IntN(4) == 0 {
		return collections(r, key)
	}
	return stringsUpTo(64<<r.IntN(12))(r, key)
}

// write adds keys of about total bytes, and returns the most growth that it saw.
func (r *memoryRig) write(total int, one shape) (peak int) {
	for ; total > 0; total -= mib {
		for batch := 0; batch < mib; r.keys++ {
			batch += one(r, "key:"+strconv.Itoa(r.keys))
		}
		r.flush()
		peak = max(peak, r.growth())
	}
	return peak
}

func (r *memoryRig) awaitGrowthBelow(what string, bound int) {
	err := lab.Wait(r.t.Context(), "memory to be given back after "+what, func(context.Context) error {
		if growth := r.growth(); growth > bound {
			return fmt.Errorf("it is %d MiB above an empty server's, not %d", growth/mib, bound/mib)
		}
		return nil
	})
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Logf("after %s: %d MiB of data, %d MiB above idle", what, r.field("used_memory")/mib, r.growth()/mib)
}

// Each kind of value takes the place of the one before, whose holes it cannot use.
func TestResidentMemoryStaysNearMaxmemory(t *testing.T) {
	t.Parallel()
	limit := *maxMemory * mib
	r := newMemoryRig(t, "maxmemory "+strconv.Itoa(limit), "maxmemory-policy allkeys-lru")
	for _, phase := range []struct {
		name string
		shape
	}{
		{"small strings", stringsUpTo(800)}, {"medium strings", stringsUpTo(12_000)}, {"collections", collections},
		{"large strings", stringsUpTo(mib / 2)}, {"a mixture", anyShape},
	} {
		peak := r.write(limit*5/4, phase.shape)
		used := r.field("used_memory")
		t.Logf("%s: %d MiB of data, at most %d MiB above the idle %d", phase.name, used/mib, peak/mib, r.idle/mib)
		// Unpaced, the collector lets the heap pass twice the limit.
		if peak > limit*3/2+40*mib || used < limit*9/10 || used > limit+mib {
			t.Errorf("%s: that is not near the limit of %d MiB", phase.name, limit/mib)
		}
	}
}

func TestMemoryGoesBackToTheSystem(t *testing.T) {
	t.Parallel()
	const size = 96 * mib
	r := newMemoryRig(t)
	t.Logf("filled: %d MiB above idle", r.write(size, stringsUpTo(3000))/mib)
	// What is left is spread over every page.
	for i := range r.keys {
		if i%8 != 0 {
			r.pipe.Do(t.Context(), "DEL", "key:"+strconv.Itoa(i))
		}
	}
	r.flush()
	r.awaitGrowthBelow("deleting 7 keys in 8", size*4/10)
	t.Logf("filled: %d MiB above idle", r.write(size, anyShape)/mib)
	r.pipe.Do(t.Context(), "FLUSHALL")
	r.flush()
	r.awaitGrowthBelow("FLUSHALL", size/5)
}
