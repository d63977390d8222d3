package commands

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/server/listpack"
)

// members is a set, hash or sorted set as the commands that scan it or pick
// from it at random see it. Each member has a place: its position in pack, or
// without one a number below size, which must change as those of a dict.Dict do.
type members struct {
	size int
	// pack is the listpack that holds the members, if one does.
	pack listpack.Pack
	// small collections are scanned in one call. One with a pack always is.
	small bool
	name  func(place int) listpack.Entry
	// value replies with a member's value. It is nil for a set.
	value func(place int)
	// hidden is set for a hash alone. A scan passes over the fields that it reports.
	hidden func(place int) bool
}

// maxKeptPlaces bounds the list of places that a Context keeps between commands.
const maxKeptPlaces = 4096

func (c *Context) keepPlaces(places []int) {
	if cap(places) <= maxKeptPlaces {
		c.places = places[:0]
	}
}

func (m *members) stride() int {
	if m.value == nil {
		return 1
	}
	return 2
}

// allPlaces appends every member's place to dst.
func (m *members) allPlaces(dst []int) []int {
	if len(m.pack) > 0 {
		return m.pack.Positions(dst, m.stride())
	}
	for i := range m.size {
		dst = append(dst, i)
	}
	return dst
}

// cursor parses the cursor of a scan, or else replies with the error.
func (c *Context) cursor(arg []byte) (uint64, bool) {
	n, err := strconv.ParseUint(string(arg), 10, 64)
	return n, err == nil || c.refuse("ERR invalid cursor")
}

// selects reports whether a scan's pattern takes a name. A lone star takes even
// the empty name, which it does not match.
func selects(pattern, name []byte) bool { return string(pattern) == "*" || glob.Match(pattern, name) }

// scanMembers is HSCAN, SSCAN or ZSCAN once the cursor and the key have been
// read. The cursor is the number of places still to visit, from the top down.
func (c *Context) scanMembers(cursor uint64, m *members) {
	opt := scanOptions{takesNoValues: m.hidden != nil}
	if m.size > 0 && !opt.parse(c, c.Args[3:]) {
		return
	}
	if opt.byType {
		c.Out.Error(errSyntax)
		return
	}
	places, next := c.places[:0], 0
	if m.small || len(m.pack) > 0 {
		places = m.allPlaces(places)
	} else {
		top := m.size
		if cursor != 0 && cursor < uint64(top) {
			top = int(cursor)
		}
		next = top - int(min(opt.count, int64(top)))
		for i := next; i < top; i++ {
			places = append(places, i)
		}
	}
	found := places[:0]
	for _, place := range places {
		if (m.hidden == nil || !m.hidden(place)) && selects(opt.pattern, m.name(place).Bytes((*listpack.Digits)(&c.digits))) {
			found = append(found, place)
		}
	}
	c.Out.Array(2)
	c.Out.BulkInt(int64(next))
	if opt.noValues {
		m.value = nil
	}
	c.Out.Array(len(found) * m.stride())
	for _, place := range found {
		if c.element(m.name(place)); m.value != nil {
			m.value(place)
		}
	}
	c.keepPlaces(places)
}

// draw is the arguments of SRANDMEMBER, HRANDFIELD or ZRANDMEMBER.
type draw struct {
	single     bool  // no count was given
	count      int64 // a negative one allows repeats
	withValues bool
}

// parseDraw reads what follows the key, or else replies with the error. with is
// the word that asks for values, or "" if there is none.
func (c *Context) parseDraw(with string) (d draw, ok bool) {
	args := c.Args[2:]
	if len(args) == 0 {
		return draw{single: true}, true
	}
	if with == "" && len(args) > 1 {
		return d, c.refuse(errSyntax)
	}
	if d.count, ok = c.negatable(args[0]); !ok {
		return d, false
	}
	if d.withValues = len(args) > 1; len(args) > 2 || d.withValues && !command.Is(args[1], with) {
		return d, c.refuse(errSyntax)
	}
	return d, !d.withValues || max(d.count, -d.count) <= math.MaxInt64/2 || c.refuse("ERR value is out of range")
}

// negatable parses an integer that has an opposite, or else replies with the error.
func (c *Context) negatable(arg []byte) (int64, bool) {
	n, ok := c.integer(arg)
	if ok && n == math.MinInt64 {
		c.Out.Errorf("ERR value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
		return 0, false
	}
	return n, ok
}

// A reply with repeats is not bounded by the data, so it has a limit of its own.
const (
	maxRepeatsReply = 64 << 20
	errRepeatsReply = "ERR value is out of range, the reply would exceed 64 MiB"
)

// drawMembers replies with random members.
func (c *Context) drawMembers(d draw, m *members) {
	switch {
	case d.single && m.size == 0:
		c.Out.Null()
	case d.single:
		c.element(m.name(m.randomPlace()))
	case m.size == 0:
		c.Out.Array(0)
	case d.count < 0:
		c.drawRepeats(d, m)
	default:
		places := m.distinctPlaces(c.places[:0], int(min(d.count, int64(m.size))))
		c.beginDrawn(d, len(places))
		for _, place := range places {
			c.drawn(d, m, place)
		}
		c.keepPlaces(places)
	}
}

func (c *Context) beginDrawn(d draw, n int) {
	if d.withValues && !c.Out.RESP3 {
		n *= 2
	}
	c.Out.Array(n)
}

func (c *Context) drawn(d draw, m *members, place int) {
	if d.withValues && c.Out.RESP3 {
		c.Out.Array(2)
	}
	if c.element(m.name(place)); d.withValues {
		m.value(place)
	}
}

func (c *Context) drawRepeats(d draw, m *members) {
	const shortestReply = int64(len("$0\r\n\r\n"))
	if -d.count > maxRepeatsReply/shortestReply {
		c.Out.Error(errRepeatsReply)
		return
	}
	positions := m.pack.Positions(c.places[:0], m.stride())
	c.keepPlaces(positions)
	start := len(c.Out.Buf)
	c.beginDrawn(d, int(-d.count))
	for range -d.count {
		if len(c.Out.Buf)-start > maxRepeatsReply {
			c.Out.Buf = c.Out.Buf[:start]
			c.Out.Error(errRepeatsReply)
			return
		}
		place := rand.IntN(m.size)
		if len(positions) > 0 {
			place = positions[place]
		}
		c.drawn(d, m, place)
	}
}

func (m *members) randomPlace() int {
	i := rand.IntN(m.size)
	if len(m.pack) > 0 {
		return m.pack.Seek(i * m.stride())
	}
	return i
}

// distinctPlaces fills the empty dst with n different places, all sets of them
// being equally likely. Unless the members are packed, its work depends on n alone.
func (m *members) distinctPlaces(dst []int, n int) []int {
	const sparse = 16
	if len(m.pack) == 0 && n < m.size/sparse {
		seen := map[int]bool{}
		for len(dst) < n {
			if place := rand.IntN(m.size); !seen[place] {
				dst, seen[place] = append(dst, place), true
			}
		}
		return dst
	}
	dst = m.allPlaces(dst)
	if n < len(dst) {
		for i := range n {
			j := i + rand.IntN(len(dst)-i)
			dst[i], dst[j] = dst[j], dst[i]
		}
	}
	return dst[:n]
}
