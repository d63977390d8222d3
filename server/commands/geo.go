package commands

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/geo"
)

func geoSpecs() []Spec {
	radiusKeys := oneKey.With(command.Reads)
	radiusKeys.Find, radiusKeys.Moving = findRadiusKeys, command.Overwrites
	return inCategory(command.CatGeo, []Spec{
		{Name: "geoadd", Arity: -5, Flags: grow, Keys: oneKey.With(command.Writes), Handler: geoAdd, Summary: "Add places to a sorted set."},
		{Name: "geopos", Arity: -2, Flags: read, Keys: oneKey, Handler: geoPos, Summary: "Return the coordinates of places."},
		{Name: "geohash", Arity: -2, Flags: read, Keys: oneKey, Handler: geoHash, Summary: "Return the geohashes of places."},
		{Name: "geodist", Arity: -4, Flags: read, Keys: oneKey, Handler: geoDist, Summary: "Return the distance between two places."},
		{Name: "geosearch", Arity: -7, Flags: read, Keys: oneKey, Handler: geoSearch(geoForm{}), Summary: "Return the places in a circle or box."},
		{Name: "geosearchstore", Arity: -8, Flags: grow, Keys: twoKeys.With(command.Overwrites, command.Reads), Handler: geoSearch(geoForm{stores: true}), Summary: "Store the places in a circle or box."},
		{Name: "georadius", Arity: -6, Flags: grow, Keys: radiusKeys, Handler: geoSearch(geoForm{around: aroundPoint, stores: true}), Summary: "Return or store the places near a point."},
		{Name: "georadius_ro", Arity: -6, Flags: read, Keys: oneKey, Handler: geoSearch(geoForm{around: aroundPoint}), Summary: "Return the places near a point."},
		{Name: "georadiusbymember", Arity: -5, Flags: grow, Keys: radiusKeys, Handler: geoSearch(geoForm{around: aroundMember, stores: true}), Summary: "Return or store the places near another."},
		{Name: "georadiusbymember_ro", Arity: -5, Flags: read, Keys: oneKey, Handler: geoSearch(geoForm{around: aroundMember}), Summary: "Return the places near another."},
	})
}

// findRadiusKeys returns the source of a GEORADIUS, and the last key to follow STORE or STOREDIST.
func findRadiusKeys(args [][]byte) []command.Key {
	const firstOption = 5
	keys := []command.Key{{Index: 1, Access: command.Reads}}
	for i := firstOption; i+1 < len(args); i++ {
		if command.Is(args[i], "store") || command.Is(args[i], "storedist") {
			i++
			keys = append(keys[:1], command.Key{Index: i, Access: command.Overwrites})
		}
	}
	return keys
}

// point parses a longitude and a latitude, or else replies with the error.
func (c *Context) point(args [][]byte) (p geo.Point, ok bool) {
	if p.Longitude, ok = c.double(args[0], errNotDouble); !ok {
		return p, false
	}
	if p.Latitude, ok = c.double(args[1], errNotDouble); !ok || p.Valid() {
		return p, ok
	}
	pair := strings.NewReplacer("+Inf", "inf", "Inf", "inf").Replace(fmt.Sprintf("%f,%f", p.Longitude, p.Latitude))
	return p, c.refuse("ERR invalid longitude,latitude pair " + pair)
}

// lengthUnit returns the metres in a unit, or else replies with the error.
func (c *Context) lengthUnit(arg []byte) (float64, bool) {
	switch {
	case command.Is(arg, "m"):
		return 1, true
	case command.Is(arg, "km"):
		return 1000, true
	case command.Is(arg, "ft"):
		return 0.3048, true
	case command.Is(arg, "mi"):
		return 1609.34, true
	}
	return 0, c.refuse("ERR unsupported unit provided. please use M, KM, FT, MI")
}

// replyDistance replies with four decimals, rounded after scaling as in Redis.
func (c *Context) replyDistance(distance float64) {
	const scale = 10_000
	n := int64(math.RoundToEven(distance * scale))
	text := strconv.AppendInt(c.digits[:0], n/scale, 10)
	point := len(text)
	text = strconv.AppendInt(text, scale+n%scale, 10)
	text[point] = '.'
	c.Out.Bulk(text)
}

// replyPoint replies with up to 17 decimals, as Redis 7.2 does.
func (c *Context) replyPoint(p geo.Point) {
	c.Out.Array(2)
	for _, degrees := range [...]float64{p.Longitude, p.Latitude} {
		var room [32]byte
		text := strconv.AppendFloat(room[:0], degrees, 'f', 17, 64)
		c.Out.DoubleText(bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte(".")))
	}
}

func geoAdd(c *Context) {
	var opt addOptions
	args := c.Args[2:]
	for len(args) > 0 && opt.takeBasic(args[0]) {
		args = args[1:]
	}
	if len(args) == 0 || len(args)%3 != 0 || opt.nx && opt.xx {
		c.Out.Error(errSyntax)
		return
	}
	pairs := make([]scored, 0, usualPairs)
	for ; len(args) > 0; args = args[3:] {
		p, ok := c.point(args)
		if !ok {
			return
		}
		pairs = append(pairs, scored{args[2], p.Score()})
	}
	c.addScored(opt, pairs)
}

// eachPlace replies with an array, of what reply or missing writes for each member named.
func (c *Context) eachPlace(reply func(geo.Point), missing func()) {
	s, ok := c.readSorted(c.Key)
	if !ok {
		return
	}
	c.Out.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		if score, found := s.Score(member); found {
			reply(geo.At(score))
		} else {
			missing()
		}
	}
}

func geoPos(c *Context) { c.eachPlace(c.replyPoint, c.Out.NullArray) }

func geoHash(c *Context) {
	c.eachPlace(func(p geo.Point) {
		hash := p.Hash()
		c.Out.Bulk(hash[:])
	}, c.Out.Null)
}

func geoDist(c *Context) {
	unit, ok := 1.0, len(c.Args) <= 5 || c.refuse(errSyntax)
	if len(c.Args) == 5 {
		unit, ok = c.lengthUnit(c.Args[4])
	}
	if !ok {
		return
	}
	s, ok := c.readSorted(c.Key)
	if !ok {
		return
	}
	a, hasA := s.Score(c.Args[2])
	if b, hasB := s.Score(c.Args[3]); hasA && hasB {
		c.replyDistance(geo.Distance(geo.At(a), geo.At(b)) / unit)
	} else {
		c.Out.Null()
	}
}
