package operator

import (
	"errors"
	"testing"

	"github.com/picket-ha/picket/internal/group"
)

func TestOneReasonIsGivenOnce(t *testing.T) {
	failed := func(host, why string) answer {
		return answer{addr: group.Addr{Host: host, Port: 1}, err: errors.New(why)}
	}
	for want, failures := range map[string][]answer{
		"sentinel a:1: x":                  {failed("a", "x")},
		"sentinels a:1, b:1: x":            {failed("a", "x"), failed("b", "x")},
		"sentinel a:1: x; sentinel b:1: y": {failed("a", "x"), failed("b", "y")},
	} {
		if got := unanswered(failures).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
