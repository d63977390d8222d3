package hll

import (
	"encoding/binary"
	"fmt"
	"math"
)

// histogram says how many registers hold each value.
type histogram [registerMask + 1]int32

// Count estimates how many distinct elements s has seen, whatever its header
// says. It reports false if s is corrupt.
func (s Sketch) Count() (int64, bool) {
	if s.Dense() {
		var h [4]histogram // apart, so that neighbours do not wait on one counter
		for body := s[headerSize:]; len(body) >= 3; body = body[3:] {
			four := fourRegisters(body)
			h[0][four&registerMask]++
			h[1][four>>6&registerMask]++
			h[2][four>>12&registerMask]++
			h[3][four>>18&registerMask]++
		}
		return estimate(h[:]), true
	}
	h := []histogram{{0: Registers}}
	ok := s.eachSparse(func(_ int, rank uint8) { h[0][0], h[0][rank] = h[0][0]-1, h[0][rank]+1 })
	return estimate(h), ok
}

// Count estimates how many distinct elements the sketches have seen together.
func (u *Union) Count() int64 {
	var h [4]histogram
	for i := 0; i < Registers; i += 4 {
		h[0][u[i]&registerMask]++
		h[1][u[i+1]&registerMask]++
		h[2][u[i+2]&registerMask]++
		h[3][u[i+3]&registerMask]++
	}
	return estimate(h[:])
}

// estimate is Otmar Ertl's improved raw estimator. Each product is converted,
// which stops the compiler from fusing it with a sum on some processors: all
// nodes must arrive at the same count, for it is stored.
func estimate(parts []histogram) int64 {
	const m, alpha = float64(Registers), 0.5 / math.Ln2
	holding := func(rank int) (n float64) {
		for i := range parts {
			n += float64(parts[i][rank])
		}
		return n
	}
	z := float64(m * tau((m-holding(maxRank))/m))
	for rank := maxRank - 1; rank > 0; rank-- {
		z = float64((z + holding(rank)) / 2)
	}
	z += float64(m * sigma(holding(0)/m))
	if n := math.Round(alpha * m * m / z); n < 1<<63 {
		return int64(n)
	}
	return math.MinInt64 // only forged registers come to this, and Redis then gives the same
}

// sigma corrects for the share x of registers that are still zero.
func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	sum := x
	for weight, last := 1.0, -1.0; sum != last; weight *= 2 {
		x *= x
		last, sum = sum, sum+float64(x*weight)
	}
	return sum
}

// tau corrects for the share 1-x of registers that are saturated.
func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	sum := 1 - x
	for weight, last := 0.5, -1.0; sum != last; weight /= 2 {
		x = math.Sqrt(x)
		last, sum = sum, sum-float64((1-x)*(1-x)*weight)
	}
	return sum / 3
}

// SelfTest checks that registers keep their values, that both forms count
// alike, and that counts are within six standard errors.
func SelfTest(maxSparse int) error {
	dense, _ := AppendEmpty(nil).ToDense()
	for round := registerMask; round >= 0; round-- {
		for i := range Registers {
			dense.setRegister(i, uint8(i*round&registerMask))
		}
		for i := range Registers {
			if got, want := dense.Register(i), uint8(i*round&registerMask); got != want {
				return fmt.Errorf("register %d holds %d instead of %d", i, got, want)
			}
		}
	}
	const elements, tolerance = 1_000_000, 6 * 1.04 / 128
	sparse := AppendEmpty(nil)
	var element [8]byte
	for n, check := int64(1), int64(1); n <= elements; n++ {
		binary.LittleEndian.PutUint64(element[:], uint64(n))
		index, rank := Locate(element[:])
		dense, _ = dense.Raise(index, rank, maxSparse)
		if sparse, _ = sparse.Raise(index, rank, maxSparse); n < check {
			continue
		}
		a, _ := dense.Count()
		if b, _ := sparse.Count(); a != b || math.Abs(float64(a-n)) > math.Ceil(tolerance*float64(n)) {
			return fmt.Errorf("%d elements count as %d when dense and %d when sparse", n, a, b)
		}
		check *= 10
	}
	return nil
}
