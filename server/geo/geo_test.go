package geo

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestScoresKeepAPlaceToAMetre(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		p := Point{(random.Float64()*2 - 1) * maxLongitude, (random.Float64()*2 - 1) * maxLatitude}
		if back := At(p.Score()); Distance(p, back) > 1 || back.Score() != p.Score() {
			t.Fatalf("%v came back as %v", p, back)
		}
		if score := math.Float64frombits(random.Uint64()); !At(score).Valid() {
			t.Fatalf("the score %v is at %v", score, At(score))
		}
	}
}

func TestSpansHoldEachPointOfAnAreaOnce(t *testing.T) {
	random, inside := rand.New(rand.NewPCG(2, 2)), 0
	for range 2000 {
		reach := math.Pow(10, random.Float64()*6)
		a := Area{Centre: Point{random.Float64()*360 - 180, random.Float64()*140 - 70}, HalfWidth: reach, HalfHeight: reach}
		if a.Box = random.IntN(2) == 0; a.Box {
			a.HalfHeight *= random.Float64()
		}
		spans := a.AppendSpans(nil)
		for range 20 {
			near := func() float64 { return random.NormFloat64() * reach / 111_000 }
			p := Point{math.Remainder(a.Centre.Longitude+near(), 360), a.Centre.Latitude + near()}
			if !p.Valid() {
				continue
			}
			score := p.Score()
			if _, ok := a.Contains(At(score)); ok {
				inside++
				if n := len(slices.DeleteFunc(slices.Clone(spans), func(s Span) bool { return score < s.Min || score >= s.Max })); n != 1 {
					t.Fatalf("%v is in %d spans of %+v", p, n, a)
				}
			}
		}
	}
	if inside < 5000 {
		t.Fatalf("only %d points were inside", inside)
	}
}
