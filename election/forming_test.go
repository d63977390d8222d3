package election

import (
	"testing"
)

func TestSentinelsStartedTogetherFormOneCluster(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(3)
	w.allHave(all[1].put("cache", 1), all...)
	all[0].kill()
	rest := w.led(all[1:]...)
	w.allHave(rest[1].put("cache", 2), rest...)
	all = w.settled(all[0].start(), all[1], all[2])
	all[0].stop()
	w.led(all[1:]...)
}
