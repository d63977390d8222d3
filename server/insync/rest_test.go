package insync

import (
	"testing"
	"time"
)

// beatsIn counts the beats of the next span.
func (b *bench) beatsIn(span time.Duration, answering ...string) (beats int) {
	for range span / ms {
		last := b.lead.lastBeat
		if b.pass(ms, answering...); b.lead.lastBeat != last {
			beats++
		}
	}
	return beats
}

func TestBeatsSlowDownOnlyAtRest(t *testing.T) {
	const usual, resting = int(time.Second / usualBeat), int(time.Second / restBeat)
	for name, stir := range map[string]func(*bench){
		"a write":       func(b *bench) { b.write() },
		"a read":        func(b *bench) { b.Read(b.now) },
		"a new replica": func(b *bench) { b.link("r3") },
	} {
		b := master(t, "r1", "r2")
		b.pass(2*restAfter, "r1", "r2")
		if got := b.beatsIn(time.Second, "r1", "r2"); got != resting {
			t.Errorf("%d beats a second at rest, want %d", got, resting)
		}
		stir(b)
		if got := b.beatsIn(time.Second, "r1", "r2"); got < usual {
			t.Errorf("%d beats a second after %s, want %d", got, name, usual)
		}
	}
}

func TestSilentReplicaIsFoundAtRest(t *testing.T) {
	b := master(t, "r1", "r2")
	b.pass(2*restAfter, "r1", "r2")
	b.pass(restBeat+DefaultTimeout+ms, "r1")
	b.wants(true, "r1")
}
