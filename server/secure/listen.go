package secure

import (
	"net"
	"sync"

	"github.com/picket-ha/picket/internal/tlsconf"
	"github.com/picket-ha/picket/server/loop"
)

// Listen takes over a listener of [tlsconf.Store.Listen]. Each connection is
// passed to accept, on the loop's goroutine, which returns its handler or closes
// it. That goroutine must call stop, once, before it closes the loop.
func Listen(l *loop.Loop, listener net.Listener, accept func(*Conn) loop.Handler) (stop func()) {
	var accepting sync.WaitGroup
	stopped, taken := make(chan struct{}), make(chan struct{}, 1)
	adopt := func(conn *tlsconf.Conn) {
		select {
		case <-stopped:
		default:
			_ = Adopt(l, conn, accept) // without a descriptor to spare, it is closed
			taken <- struct{}{}
		}
	}
	accepting.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return // it fails only once it is closed
			}
			l.Post(func() { adopt(conn.(*tlsconf.Conn)) })
			select {
			case <-taken:
			case <-stopped:
				conn.Close()
				return
			}
		}
	})
	return func() {
		close(stopped)
		listener.Close()
		accepting.Wait()
	}
}
