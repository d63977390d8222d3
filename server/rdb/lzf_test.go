package rdb

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestLZFRoundTrip(t *testing.T) {
	var z compressor // shared, since one string leaves its traces for the next
	random, shrunk := rand.New(rand.NewPCG(1, 1)), 0
	for range 300 {
		var src []byte
		for size, letters := random.IntN(1<<random.IntN(16)), 1+random.IntN(256); len(src) < size; {
			if back := random.IntN(2 * maxDistance); back < len(src) && random.IntN(8) == 0 {
				from := len(src) - back - 1
				for i := range random.IntN(2 * maxRepeat) {
					src = append(src, src[from+i])
				}
			}
			src = append(src, byte(random.IntN(letters)))
		}
		packed := z.compress(src, len(src)-1)
		if packed == nil {
			continue
		}
		shrunk++
		if got, ok := expandLZF(nil, packed, len(src)); !ok || !bytes.Equal(got, src) || len(packed) >= len(src) {
			t.Fatalf("%d bytes became %d, which expand to %d", len(src), len(packed), len(got))
		}
	}
	if shrunk < 50 {
		t.Errorf("only %d strings shrank", shrunk)
	}
}
