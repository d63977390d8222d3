package sandbox

import (
	"errors"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
)

const (
	// quantum is how many steps pass between two looks at the clock.
	quantum = 256
	// checkPeriod is the time between two checks of the limits.
	checkPeriod = time.Millisecond
	// bytesPerStep converts the size of a copy or a scan into steps.
	bytesPerStep = 64
	// largeString is the size from which one instruction, such as a comparison,
	// may take as long as a whole quantum should.
	largeString = 1 << 20
	// unmeasured is how much may be reserved between two looks at the heap.
	unmeasured = 4 << 20
)

// ErrMemory stops a run that holds more than its limit.
var ErrMemory = errors.New("not enough memory")

// Limits bound a run.
type Limits struct {
	// Memory is how many bytes a run may add to the heap.
	Memory int64
	// Check, unless nil, is called about every millisecond. An error stops the
	// run, and no pcall catches it. Check must not use the VM.
	Check func(elapsed time.Duration) error
}

// meter counts a run's steps and memory. It poses as the context of each thread,
// since asking that for its Done channel is all that gopher-lua does between
// instructions.
type meter struct {
	vm      *VM
	current *lua.LState
	limits  *Limits

	fuel, refill int
	spent        int // all the fuel that the run has been given
	// began is read at the end of the first quantum, which most runs never reach.
	began     time.Time
	nextCheck time.Duration
	stopped   error

	reserved int
	baseline int64
	measured bool
}

func (m *meter) Deadline() (time.Time, bool) { return time.Time{}, false }
func (m *meter) Err() error                  { return nil }
func (m *meter) Value(any) any               { return nil }

func (m *meter) Done() <-chan struct{} {
	if m.fuel--; m.fuel < 0 {
		m.refuel()
	}
	return nil
}

func (m *meter) start(limits *Limits) {
	*m = meter{vm: m.vm, limits: limits, fuel: quantum, spent: quantum, refill: quantum, nextCheck: checkPeriod}
}

func (m *meter) refuel() {
	if m.stopped != nil {
		m.stop(m.stopped)
	}
	m.spent, m.fuel = m.spent+m.refill-m.fuel, m.refill
	if m.began.IsZero() {
		m.began = time.Now()
	}
	elapsed := time.Since(m.began)
	if elapsed < m.nextCheck {
		return
	}
	m.measure(0)
	if m.limits.Check != nil {
		if err := m.limits.Check(elapsed); err != nil {
			m.stop(err)
		}
	}
	m.nextCheck = time.Since(m.began) + checkPeriod
}

func (m *meter) stop(cause error) {
	m.stopped, m.fuel = cause, 0
	summary, _, _ := strings.Cut(cause.Error(), "\n")
	Throw(m.current, lua.LString(summary))
}

// measure stops the run unless it can afford more bytes. Go keeps no account by
// owner, so a run is charged with the growth of the heap while it has the server
// to itself. The margin keeps a run near its limit from collecting all the time.
func (m *meter) measure(more int) {
	if !m.measured {
		m.baseline, m.measured = heapSize(), true
	}
	room := m.limits.Memory - int64(more)
	if room < 0 {
		m.stop(ErrMemory)
	}
	grown := heapSize() - m.baseline
	m.baseline += min(grown, 0) // what was garbage at the start is no allowance
	if grown-m.limits.Memory/4 > room {
		runtime.GC()
		if heapSize()-m.baseline > room {
			m.stop(ErrMemory)
		}
	}
	m.reserved = 0
}

func heapSize() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// Spend counts steps of work, each about as long as an instruction. It raises an
// error if the run is to stop.
func Spend(l *lua.LState, steps int) { l.Context().(*meter).spend(steps) }

func (m *meter) spend(steps int) {
	if m.fuel -= steps; m.fuel < 0 {
		m.refuel()
	}
}

// Reserve must precede an allocation whose size a script chooses. It raises an
// error if the run cannot afford it, or is to stop.
func Reserve(l *lua.LState, size int) {
	m := l.Context().(*meter)
	if m.reserved += size; m.reserved > unmeasured {
		m.measure(size)
	}
	m.note(size)
}

// Note is [Reserve] for memory that the run has been given, such as its arguments.
func Note(l *lua.LState, size int) { l.Context().(*meter).note(size) }

func (m *meter) note(size int) {
	if size >= largeString {
		m.refill = 1
	}
	m.spend(1 + size/bytesPerStep)
}

// Steps returns how many steps the latest run took.
func (vm *VM) Steps() int { return vm.spent - vm.fuel }

// Buffer builds a string within the limits of a run.
type Buffer struct {
	l *lua.LState
	b strings.Builder
}

// NewBuffer returns an empty buffer.
func NewBuffer(l *lua.LState) *Buffer { return &Buffer{l: l} }

// Grow makes room for n more bytes.
func (b *Buffer) Grow(n int) {
	if b.b.Cap()-b.b.Len() < n {
		const least = 48
		n = max(n, least)
		Reserve(b.l, 2*b.b.Cap()+n)
		b.b.Grow(n)
	}
}

// Add appends a string.
func (b *Buffer) Add(s string) {
	b.Grow(len(s))
	b.b.WriteString(s)
}

// AddBytes appends bytes.
func (b *Buffer) AddBytes(p ...byte) {
	b.Grow(len(p))
	b.b.Write(p)
}

// Len returns how many bytes there are.
func (b *Buffer) Len() int { return b.b.Len() }

// Value returns the string.
func (b *Buffer) Value() lua.LString { return lua.LString(b.b.String()) }
