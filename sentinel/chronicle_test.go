package sentinel

import (
	"testing"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/notify"
)

func TestLostMajorityIsRememberedAcrossARestart(t *testing.T) {
	for _, c := range []struct {
		told []notify.Type
		open bool
	}{
		{nil, false},
		{[]notify.Type{notify.Leader, notify.MajorityLost, notify.Blocked}, true},
		{[]notify.Type{notify.MajorityLost, notify.MajorityBack, notify.Leader}, false},
	} {
		var history []status.Entry
		for _, kind := range c.told {
			history = append(history, status.Entry{Type: string(kind)})
		}
		if got := resumeStory(history).complained; got != c.open {
			t.Errorf("after %v the complaint is open: %t, want %t", c.told, got, c.open)
		}
	}
}
