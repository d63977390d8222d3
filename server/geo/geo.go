// Package geo turns places on the Earth into the scores of a sorted set, and
// finds the scores near a place, with the arithmetic of Redis.
//
// A score is 52 bits: 26 each of longitude and latitude, interleaved, so that
// every cell of every coarser grid is one range of scores. Products are
// converted before they are added, which stops the compiler from fusing the
// two on some processors.
package geo

import "math"

const (
	maxLongitude = 180.0
	maxLatitude  = 85.05112878 // where the square Mercator map ends
	finestLevel  = 26

	earthRadius = 6372797.560856 // metres
	degree      = float64(math.Pi) / 180
)

// Point is a place, in degrees.
type Point struct{ Longitude, Latitude float64 }

// Valid reports whether p can be stored.
func (p Point) Valid() bool {
	return math.Abs(p.Longitude) <= maxLongitude && math.Abs(p.Latitude) <= maxLatitude
}

// cell is a square of the grid that has 2^level columns and rows.
type cell struct {
	x, y  uint32
	level int
}

// cellOf returns the cell of p in a grid that reaches to the latitude top.
func cellOf(p Point, level int, top float64) cell {
	side := float64(uint64(1) << level)
	return cell{uint32((p.Longitude + maxLongitude) / (2 * maxLongitude) * side), uint32((p.Latitude + top) / (2 * top) * side), level}
}

func (c cell) bits() uint64 { return spread(c.x)<<1 | spread(c.y) }

// corners returns the south-west and north-east corners.
func (c cell) corners() (low, high Point) {
	edge := func(i uint32, limit float64) float64 {
		return float64(float64(i)/float64(uint64(1)<<c.level)*(2*limit)) - limit
	}
	return Point{edge(c.x, maxLongitude), edge(c.y, maxLatitude)}, Point{edge(c.x+1, maxLongitude), edge(c.y+1, maxLatitude)}
}

var lanes = [...]uint64{0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0xffffffff}

// spread moves bit i to bit 2i.
func spread(v uint32) uint64 {
	w := uint64(v)
	for i := 4; i >= 0; i-- {
		w = (w | w<<(1<<i)) & lanes[i]
	}
	return w
}

// gather undoes spread, and drops the odd bits.
func gather(w uint64) uint32 {
	w &= lanes[0]
	for i := range 5 {
		w = (w | w>>(1<<i)) & lanes[i+1]
	}
	return uint32(w)
}

// Score returns the score of a valid point.
func (p Point) Score() float64 { return float64(cellOf(p, finestLevel, maxLatitude).bits()) }

// At returns the middle of the cell that a score stands for. Any score gives
// some valid point, and the same one on every processor.
func At(score float64) Point {
	var bits uint64
	switch {
	case score < -1<<63:
		bits = 1 << 63
	case score < 0:
		bits = uint64(int64(score))
	case score < 1<<64:
		bits = uint64(score)
	}
	low, high := cell{gather(bits >> 1), gather(bits), finestLevel}.corners()
	return Point{min((low.Longitude+high.Longitude)/2, maxLongitude), min((low.Latitude+high.Latitude)/2, maxLatitude)}
}

// Hash returns the standard geohash of p. A score has bits for ten letters, so
// the last is always zero.
func (p Point) Hash() (hash [11]byte) {
	const alphabet = "0123456789bcdefghjkmnpqrstuvwxyz"
	bits := cellOf(p, finestLevel, 90).bits()
	for i := range 10 {
		hash[i] = alphabet[bits>>(2*finestLevel-5*(i+1))&31]
	}
	hash[10] = alphabet[0]
	return hash
}

func radians(degrees float64) float64 { return float64(degrees * degree) }

func meridianDistance(a, b Point) float64 {
	return earthRadius * math.Abs(radians(b.Latitude)-radians(a.Latitude))
}

// Distance returns the metres between two points, by the haversine formula.
func Distance(a, b Point) float64 {
	across := math.Sin((radians(b.Longitude) - radians(a.Longitude)) / 2)
	if across == 0 {
		return meridianDistance(a, b)
	}
	from, to := radians(a.Latitude), radians(b.Latitude)
	up := math.Sin((to - from) / 2)
	haversine := float64(up*up) + float64(math.Cos(from)*math.Cos(to)*across*across)
	return 2 * earthRadius * math.Asin(math.Sqrt(min(haversine, 1)))
}
