package election

import (
	"strings"
	"testing"
	"time"
)

func TestAWrongPasswordKeepsNobodyElseFromForming(t *testing.T) {
	w := newWorld(t, 2)
	w.password = "right"
	w.tweak = func(s *sentinel, cfg *Config) {
		cfg.Quorum = 0 // nobody founds yet
		if s.name == "s0" {
			cfg.Credentials = func() (string, string) { return "", "wrong" }
		}
	}
	all := w.start(3)
	logged := func(text string) (count int) {
		all[0].locked(func() { count = strings.Count(w.logs.String(), text) })
		return count
	}
	w.eventually("both refusals are named", func() bool { return logged("refuses our credentials") >= 2 })

	// It gets the first chance, and time to take it whatever its id.
	all[0].SetQuorum(2)
	time.Sleep(deafListenTime + 2*listenTime)
	if logged("founding") > 0 {
		t.Error("it proposed a cluster that it cannot lead")
	}
	for _, s := range all[1:] {
		s.SetQuorum(2)
	}
	w.eventually("a leader", func() bool { return all[1].Status().Leading || all[2].Status().Leading })
}
