package slot_test

import (
	"math/rand/v2"
	"testing"

	"github.com/picket-ha/picket/internal/slot"
)

// bitwise is the checksum by its definition.
func bitwise(data []byte) slot.Slot {
	var crc uint16
	for _, b := range data {
		crc ^= uint16(b) << 8
		for range 8 {
			if crc&0x8000 != 0 {
				crc = crc<<1 ^ 0x1021
			} else {
				crc <<= 1
			}
		}
	}
	return slot.Slot(crc % slot.Count)
}

func TestOf(t *testing.T) {
	const checkValue = 0x31c3 // of CRC-16/XMODEM
	if got := slot.Of([]byte("123456789")); got != checkValue {
		t.Errorf("the slot of the check string is %#x", got)
	}
	for key, hashed := range map[string]string{
		"": "", "{cart}.items": "cart", "a{b}{c}": "b", "a{}{c}": "a{}{c}", "a{{b}}": "{b", "a{b": "a{b", "}{b}": "b",
	} {
		if got, want := slot.Of([]byte(key)), bitwise([]byte(hashed)); got != want {
			t.Errorf("%q is in slot %d, want %d", key, got, want)
		}
	}
	random := rand.NewChaCha8([32]byte{})
	for n := range 200 {
		key := make([]byte, n%40)
		_, _ = random.Read(key)
		if _, tagged := slot.Tag(key); !tagged && slot.Of(key) != bitwise(key) {
			t.Errorf("%q is in slot %d, want %d", key, slot.Of(key), bitwise(key))
		}
	}
}

func TestSetText(t *testing.T) {
	for text, size := range map[string]int{"": 0, "0": 1, "16383": 1, "0-16383": slot.Count, "1,3-64,66-200,16000": 199} {
		var s slot.Set
		if err := s.UnmarshalText([]byte(text)); err != nil || s.Len() != size || s.String() != text {
			t.Errorf("%q was read as %q, with %d slots: %v", text, s, s.Len(), err)
		}
	}
	for _, text := range []string{",", "16384", "5-4", "-1", "1-", "3,3", "5-9,7", "a", "1-2-3"} {
		if err := new(slot.Set).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestSetAlgebra(t *testing.T) {
	a, b := slot.Span(0, 99), slot.Span(90, 200)
	if a.Union(b) != slot.Span(0, 200) || a.Without(b) != slot.Span(0, 89) || !a.Overlaps(b) || a.Without(b).Overlaps(b) {
		t.Errorf("union %s, difference %s", a.Union(b), a.Without(b))
	}
}
