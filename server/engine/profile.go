package engine

import (
	"bytes"
	"runtime/pprof"
	"time"

	"github.com/picket-ha/picket/internal/command"
)

// longestProfile ends a profile that nobody stops, since it grows.
const longestProfile = 10 * time.Minute

// profiler serves DEBUG CPU-PROFILE.
type profiler struct {
	taken bytes.Buffer
	limit *time.Timer // nil unless one was started
}

func (p *profiler) debug(c *Client, args [][]byte) {
	switch start, stop := command.Is(args[2], "start"), command.Is(args[2], "stop"); {
	case start && p.limit == nil:
		err := pprof.StartCPUProfile(&p.taken)
		if err == nil {
			p.limit = time.AfterFunc(longestProfile, pprof.StopCPUProfile)
		}
		c.replyWith(err)
	case stop && p.limit != nil:
		p.limit.Stop()
		pprof.StopCPUProfile()
		c.out.Bulk(p.taken.Bytes())
		*p = profiler{}
	default:
		c.out.Error("ERR DEBUG CPU-PROFILE takes START, and then STOP")
	}
}
