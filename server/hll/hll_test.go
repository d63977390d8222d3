package hll

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestSelfTest(t *testing.T) {
	if err := SelfTest(3000); err != nil {
		t.Fatal(err)
	}
}

func TestSketchesFollowAnArrayOfRegisters(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 40 {
		s, model := AppendEmpty(nil), new(Union)
		// A narrow band of registers and ranks makes runs meet.
		band, limit := 1+random.IntN(300), random.IntN(600)
		for range 500 {
			index, rank := (Registers-band/2+random.IntN(band))%Registers, uint8(1+random.IntN(round+1))
			var outcome Outcome
			if s, outcome = s.Raise(index, rank, limit); outcome == Corrupt || (outcome == Raised) != (rank > model[index]) {
				t.Fatalf("round %d: raising register %d from %d to %d gave %d", round, index, model[index], rank, outcome)
			}
			model[index] = max(model[index], rank)
		}
		var got Union
		if n, ok := s.Count(); !ok || !s.Valid() || !got.Add(s) || got != *model || n != model.Count() {
			t.Fatalf("round %d: the registers differ", round)
		}
	}
}

func FuzzAnyBytes(f *testing.F) {
	for _, runs := range []string{"\x7f\xff", "\x7f", "", "\x7f\xfe\x83", "\x7f\xffhello", "\xff\xff\x7f\xf7"} {
		f.Add([]byte(runs), uint16(16383), uint8(3))
	}
	f.Fuzz(func(t *testing.T, runs []byte, index uint16, rank uint8) {
		s := AppendEmpty(nil)[:headerSize]
		s = append(s, runs...)
		_, counted := s.Count()
		_, converted := s.ToDense()
		if merged := new(Union).Add(s); counted != converted || counted != merged {
			t.Fatalf("%s: counted %v, converted %v, merged %v", s.Describe(), counted, converted, merged)
		}
		raised, outcome := Sketch(bytes.Clone(s)).Raise(int(index%Registers), rank%maxRank+1, 100)
		if _, ok := raised.Count(); counted && (!ok || outcome == Corrupt) {
			t.Fatalf("%s became corrupt", s.Describe())
		}
	})
}
