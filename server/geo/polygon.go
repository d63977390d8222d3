package geo

import "math"

// Polygon returns the area within some valid points, whose edges are straight
// on a map of longitude against latitude. Its centre is their mean on the globe.
func Polygon(corners []Point) Area {
	var x, y, z float64
	for _, p := range corners {
		east, north := radians(p.Longitude), radians(p.Latitude)
		x += math.Cos(north) * math.Cos(east)
		y += math.Cos(north) * math.Sin(east)
		z += math.Sin(north)
	}
	return Area{Corners: corners, Centre: Point{math.Atan2(y, x) / degree, math.Atan2(z, math.Hypot(x, y)) / degree}}
}

// encloses counts the edges that lie due east of p.
func (a *Area) encloses(p Point) (inside bool) {
	from := a.Corners[len(a.Corners)-1]
	for _, to := range a.Corners {
		if (to.Latitude > p.Latitude) != (from.Latitude > p.Latitude) {
			crossing := (from.Longitude-to.Longitude)*(p.Latitude-to.Latitude)/(from.Latitude-to.Latitude) + to.Longitude
			inside = inside != (p.Longitude < crossing)
		}
		from = to
	}
	return inside
}

// appendPolygonSpans appends the cells that the box around a polygon touches,
// in the finest grid in which they are at most three by three.
func (a *Area) appendPolygonSpans(spans []Span) []Span {
	low, high := a.Corners[0], a.Corners[0]
	for _, p := range a.Corners {
		low = Point{min(low.Longitude, p.Longitude), min(low.Latitude, p.Latitude)}
		high = Point{max(high.Longitude, p.Longitude), max(high.Latitude, p.Latitude)}
	}
	for level := finestLevel; ; level-- {
		first, last := cellOf(low, level, maxLatitude), cellOf(high, level, maxLatitude)
		if last.x-first.x > 2 || last.y-first.y > 2 {
			continue
		}
		for x := first.x; x <= last.x; x++ {
			for y := first.y; y <= last.y; y++ {
				spans = append(spans, cell{x, y, level}.span())
			}
		}
		return spans
	}
}
