package sentinel

import (
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/task"
)

func TestChoreTurnsAreBoundedAndNeverLost(t *testing.T) {
	var c chores
	idle := func() *watch { return &watch{rounds: task.New(func() time.Duration { return task.UntilKicked })} }
	readMail := func(w *watch) {
		for _, result := range w.mail.results {
			result(w)
		}
		w.mail = mailbox{}
	}
	for range maxChores {
		if !c.take(idle()) {
			t.Fatal("a free turn was refused")
		}
	}
	first, second := idle(), idle()
	for _, w := range []*watch{first, second, first} {
		if c.take(w) {
			t.Fatal("a turn too many was given")
		}
	}
	c.pass()
	readMail(first)
	c.decline(first)
	readMail(second)
	if !c.take(second) {
		t.Error("a turn that was declined did not go to the next in line")
	}
	for range maxChores {
		c.pass()
	}
	if c.taken != 0 || len(c.waiting) != 0 {
		t.Errorf("%d turns are out, and %d watches wait", c.taken, len(c.waiting))
	}
}
