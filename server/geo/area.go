package geo

import (
	"math"
	"slices"
)

// Area is a circle or a box around a valid point, or a [Polygon].
type Area struct {
	Centre Point
	Box    bool
	// HalfWidth and HalfHeight are in metres. For a circle, both are its radius.
	HalfWidth, HalfHeight float64
	// Corners, if there are any, stand in the place of the sizes.
	Corners []Point
}

// Contains reports whether p is in the area and, if so, its distance from the centre.
func (a *Area) Contains(p Point) (metres float64, ok bool) {
	if a.Corners != nil {
		return Distance(a.Centre, p), a.encloses(p)
	}
	if a.Box && (meridianDistance(p, a.Centre) > a.HalfHeight || Distance(p, Point{a.Centre.Longitude, p.Latitude}) > a.HalfWidth) {
		return 0, false
	}
	metres = Distance(a.Centre, p)
	return metres, a.Box || metres <= a.HalfWidth
}

// Span is the scores from Min up to, but without, Max.
type Span struct{ Min, Max float64 }

// MaxSpans is the most that [Area.AppendSpans] appends.
const MaxSpans = len(neighbours)

// neighbours are steps east and north, in the order of Redis's unsorted results.
var neighbours = [...]struct{ x, y int }{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}}

// AppendSpans appends to an empty slice the scores among which to look for the
// area's points: those of the centre's cell and the ones around it, in a grid
// coarse enough for them to cover the area.
func (a *Area) AppendSpans(spans []Span) []Span {
	if a.Corners != nil {
		return a.appendPolygonSpans(spans)
	}
	low, high := a.bounds()
	home := cellOf(a.Centre, a.level(), maxLatitude)
	southWest, _ := home.step(-1, -1).corners()
	_, northEast := home.step(1, 1).corners()
	if home.level > 1 && (southWest.Longitude > low.Longitude || southWest.Latitude > low.Latitude ||
		northEast.Longitude < high.Longitude || northEast.Latitude < high.Latitude) {
		home = cellOf(a.Centre, home.level-1, maxLatitude)
	}
	southWest, northEast = home.corners()
	for _, n := range neighbours {
		beyond := n.x < 0 && southWest.Longitude < low.Longitude || n.x > 0 && northEast.Longitude > high.Longitude ||
			n.y < 0 && southWest.Latitude < low.Latitude || n.y > 0 && northEast.Latitude > high.Latitude
		if beyond && home.level > 1 {
			continue
		}
		if span := home.step(n.x, n.y).span(); !slices.Contains(spans, span) {
			spans = append(spans, span)
		}
	}
	return spans
}

func (c cell) span() Span {
	shift := 2 * (finestLevel - c.level)
	return Span{float64(c.bits() << shift), float64((c.bits() + 1) << shift)}
}

// step returns a cell nearby, going round the edges of the grid. A point on the
// very edge has a cell just outside it, and a step along the edge stays there.
func (c cell) step(east, north int) cell {
	move := func(from uint32, by int) uint32 {
		if by == 0 {
			return from
		}
		return (from + uint32(by)) % (1 << c.level)
	}
	return cell{move(c.x, east), move(c.y, north), c.level}
}

// bounds returns the south-west and north-east corners of a box around the
// area, which is widest on its side nearer to a pole.
func (a *Area) bounds() (low, high Point) {
	centre, up := a.Centre, a.HalfHeight/earthRadius/degree
	widest := centre.Latitude + up
	if centre.Latitude < 0 {
		widest = centre.Latitude - up
	}
	across := a.HalfWidth / earthRadius / math.Cos(radians(widest)) / degree
	return Point{centre.Longitude - across, centre.Latitude - up}, Point{centre.Longitude + across, centre.Latitude + up}
}

// level returns the grid whose cells are about as large as the area.
func (a *Area) level() int {
	const halfEquator = 20037726.37
	reach := a.HalfWidth
	if a.Box {
		reach = math.Hypot(a.HalfWidth, a.HalfHeight)
	}
	if reach == 0 {
		return finestLevel
	}
	level := -1
	for ; reach < halfEquator; reach *= 2 {
		level++
	}
	// Cells narrow towards the poles.
	for _, latitude := range [...]float64{66, 80} {
		if math.Abs(a.Centre.Latitude) > latitude {
			level--
		}
	}
	return min(max(level, 1), finestLevel)
}
