package commands

import (
	"cmp"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/geo"
	"github.com/picket-ha/picket/server/listpack"
	"github.com/picket-ha/picket/server/zset"
)

// geoOrigin is how a search gives its centre.
type geoOrigin uint8

const (
	aroundPoint geoOrigin = iota + 1
	aroundMember
	withinPolygon
)

// geoForm tells the search commands apart.
type geoForm struct {
	// around is set for the GEORADIUS commands, whose circle follows the key.
	around geoOrigin
	// stores is true for GEOSEARCHSTORE, and where GEORADIUS takes STORE.
	stores bool
}

func (f geoForm) legacy() bool { return f.around != 0 }

// geoQuery is a search, as its arguments are read.
type geoQuery struct {
	geoForm
	set    zset.Set
	area   geo.Area
	origin geoOrigin
	unit   float64 // in metres; 0 until the area has a size

	withDist, withHash, withCoord bool
	// order is 1 for nearest first, -1 for farthest first and 0 for as found.
	order int
	count int64
	any   bool

	target    int // the argument that names the key to store in, or 0
	storeDist bool
}

// geoMatch is a place that a search has found.
type geoMatch struct {
	member        listpack.Entry
	score, metres float64
}

func geoSearch(form geoForm) func(*Context) {
	return func(c *Context) {
		q := geoQuery{geoForm: form}
		if !q.parse(c) {
			return
		}
		matches := q.run(make([]geoMatch, 0, 64))
		if q.target != 0 {
			q.store(c, matches)
		} else {
			q.reply(c, matches)
		}
	}
}

func (q *geoQuery) parse(c *Context) (ok bool) {
	source := 1
	if q.stores && !q.legacy() {
		q.target, source = 1, 2
	}
	if q.set, ok = c.readSorted(c.key(source)); !ok {
		return false
	}
	args := c.Args[source+1:]
	switch q.around {
	case aroundPoint:
		ok, args = q.fromPoint(c, args) && q.byRadius(c, args[2:]), args[4:]
	case aroundMember:
		ok, args = q.set.Len() == 0 || q.fromMember(c, args[0]) && q.byRadius(c, args[1:]), args[3:]
	}
	for ok && len(args) > 0 {
		var values int
		values, ok = q.parseOption(c, args[0], args[1:])
		args = args[1+values:]
	}
	return ok && q.complete(c)
}

// parseOption reads a word, and returns how many of args are its values.
func (q *geoQuery) parseOption(c *Context, word []byte, args [][]byte) (values int, ok bool) {
	switch storeDist := command.Is(word, "storedist"); {
	case takeWord(word, "withdist", &q.withDist), takeWord(word, "withhash", &q.withHash),
		takeWord(word, "withcoord", &q.withCoord), takeWord(word, "any", &q.any):
	case command.Is(word, "asc"):
		q.order = 1
	case command.Is(word, "desc"):
		q.order = -1
	case command.Is(word, "count") && len(args) > 0:
		q.count, ok = c.integer(args[0])
		return 1, ok && (q.count > 0 || c.refuse("ERR COUNT must be > 0"))
	case q.stores && q.legacy() && len(args) > 0 && (storeDist || command.Is(word, "store")):
		q.target, q.storeDist = len(c.Args)-len(args), storeDist
		return 1, true
	case q.legacy():
		return 0, c.refuse(errSyntax)
	case q.stores && storeDist:
		q.storeDist = true
	default:
		return q.parseArea(c, word, args)
	}
	return 0, true
}

// parseArea is parseOption for GEOSEARCH's centre and size.
func (q *geoQuery) parseArea(c *Context, word []byte, args [][]byte) (values int, ok bool) {
	switch {
	case q.origin == withinPolygon:
	case command.Is(word, "bypolygon") && len(args) >= 2 && q.origin == 0 && q.unit == 0:
		return q.byPolygon(c, args)
	case command.Is(word, "frommember") && len(args) >= 1 && q.origin != aroundPoint:
		return 1, q.fromMember(c, args[0])
	case command.Is(word, "fromlonlat") && len(args) >= 2 && q.origin != aroundMember:
		return 2, q.fromPoint(c, args)
	case command.Is(word, "byradius") && len(args) >= 2 && !q.area.Box:
		return 2, q.byRadius(c, args)
	case command.Is(word, "bybox") && len(args) >= 3 && (q.unit == 0 || q.area.Box):
		return 3, q.byBox(c, args)
	}
	return 0, c.refuse(errSyntax)
}

func (q *geoQuery) fromPoint(c *Context, args [][]byte) (ok bool) {
	q.origin = aroundPoint
	q.area.Centre, ok = c.point(args)
	return ok
}

func (q *geoQuery) fromMember(c *Context, member []byte) bool {
	score, found := q.set.Score(member)
	q.origin, q.area.Centre = aroundMember, geo.At(score)
	return found || q.set.Len() == 0 || c.refuse("ERR could not decode requested zset member")
}

func (q *geoQuery) byRadius(c *Context, args [][]byte) bool {
	radius, ok := c.double(args[0], "ERR need numeric radius")
	if !ok || radius < 0 && !c.refuse("ERR radius cannot be negative") {
		return false
	}
	q.unit, ok = c.lengthUnit(args[1])
	q.area.HalfWidth, q.area.HalfHeight = radius*q.unit, radius*q.unit
	return ok
}

func (q *geoQuery) byBox(c *Context, args [][]byte) bool {
	width, ok := c.double(args[0], "ERR need numeric width")
	if !ok {
		return false
	}
	height, ok := c.double(args[1], "ERR need numeric height")
	if !ok || min(width, height) < 0 && !c.refuse("ERR height or width cannot be negative") {
		return false
	}
	q.unit, ok = c.lengthUnit(args[2])
	q.area.Box, q.area.HalfWidth, q.area.HalfHeight = true, width*q.unit/2, height*q.unit/2
	return ok
}

// byPolygon reads Valkey's area, which has a centre of its own.
func (q *geoQuery) byPolygon(c *Context, args [][]byte) (values int, ok bool) {
	const fewest = 3
	c.dialect()
	n, ok := c.atLeast(args[0], 0, "ERR invalid number of vertices")
	if !ok || (n < fewest || n > int64(len(args)-1)/2) && !c.refuse("ERR GEOSEARCH BYPOLYGON must have at least 3 vertices") {
		return 0, false
	}
	corners := make([]geo.Point, n)
	for i := range corners {
		if corners[i], ok = c.point(args[1+2*i:]); !ok {
			return 0, false
		}
	}
	q.origin, q.unit, q.area = withinPolygon, 1, geo.Polygon(corners)
	return 1 + 2*len(corners), true
}

// complete checks the options against each other.
func (q *geoQuery) complete(c *Context) bool {
	const clash = " is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
	switch {
	case q.target != 0 && q.details() > 0 && q.legacy():
		return c.refuse("ERR STORE option in GEORADIUS" + clash)
	case q.target != 0 && q.details() > 0:
		return c.refuse("ERR GEOSEARCHSTORE" + clash)
	case !q.legacy() && q.origin == 0:
		return c.refuse("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for " + string(c.Args[0]))
	case !q.legacy() && q.unit == 0:
		return c.refuse("ERR exactly one of BYRADIUS and BYBOX can be specified for " + string(c.Args[0]))
	case q.any && q.count == 0:
		return c.refuse("ERR the ANY argument requires COUNT argument")
	case q.count > 0 && !q.any && q.order == 0:
		q.order = 1
	}
	return true
}

// details returns how many things the reply tells of each place beside its name.
func (q *geoQuery) details() (n int) {
	for _, with := range [...]bool{q.withDist, q.withHash, q.withCoord} {
		if with {
			n++
		}
	}
	return n
}

// run appends the matches to an empty slice.
func (q *geoQuery) run(matches []geoMatch) []geoMatch {
	enough := func() bool { return q.any && int64(len(matches)) == q.count }
	for _, span := range q.area.AppendSpans(make([]geo.Span, 0, geo.MaxSpans)) {
		for member, score := range q.set.Range(q.set.CountScores(span.Min, false), q.set.Len(), false) {
			if score >= span.Max || enough() {
				break
			}
			if metres, ok := q.area.Contains(geo.At(score)); ok {
				matches = append(matches, geoMatch{member, score, metres})
			}
		}
	}
	if q.order != 0 {
		slices.SortStableFunc(matches, func(a, b geoMatch) int { return q.order * cmp.Compare(a.metres, b.metres) })
	}
	if q.count > 0 && q.count < int64(len(matches)) {
		return matches[:q.count]
	}
	return matches
}

func (q *geoQuery) reply(c *Context, matches []geoMatch) {
	details := q.details()
	c.Out.Array(len(matches))
	for _, m := range matches {
		if details > 0 {
			c.Out.Array(1 + details)
		}
		if c.element(m.member); q.withDist {
			c.replyDistance(m.metres / q.unit)
		}
		if q.withHash {
			c.Out.Int(int64(m.score))
		}
		if q.withCoord {
			c.replyPoint(geo.At(m.score))
		}
	}
}

// store replicates its result, not the request: the last digits of a sine
// differ between libraries, and so may the places at an edge or in a tie.
func (q *geoQuery) store(c *Context, matches []geoMatch) {
	var b zset.Builder
	var digits listpack.Digits
	for _, m := range matches {
		if q.storeDist {
			m.score = m.metres / q.unit
		}
		b.Add(m.member.Bytes(&digits), m.score, nil)
	}
	event := "geosearchstore"
	if q.legacy() {
		event = "georadiusstore"
	}
	c.storeAsResult(c.key(q.target), &b, event)
}
