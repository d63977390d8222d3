package monitor

import (
	"errors"
	"net"
	"strings"
	"sync/atomic"
)

// maxReplyBytes bounds the replies to one exchange. A large INFO has 10 KB.
const maxReplyBytes = 1 << 20

var errReplyTooLarge = errors.New("the node's reply is larger than 1 MiB")

// wire is a connection as go-redis is given it. go-redis allocates whatever
// length a reply announces, so wire ends a connection that announces or sends
// too much. It also hides the socket, which saves go-redis's system call to
// check it before each command.
type wire struct {
	net.Conn
	closed atomic.Bool

	spent    int  // bytes read and lengths announced since the last write
	midLine  bool // the line's first byte has been read
	inLength bool // the line announces a length
	length   int
}

func (w *wire) Write(p []byte) (int, error) {
	w.spent = 0
	return w.Conn.Write(p)
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	w.spent += n
	for _, c := range p[:n] {
		switch {
		case c == '\n':
			w.spent += w.length
			w.midLine, w.inLength, w.length = false, false, 0
		case !w.midLine:
			w.midLine, w.inLength = true, strings.IndexByte("$*%~>=!|", c) >= 0
			if w.inLength {
				w.spent += nestingCost
			}
		case w.inLength && c >= '0' && c <= '9':
			w.length = min(w.length*10+int(c-'0'), maxReplyBytes)
		}
	}
	if w.spent > maxReplyBytes {
		return 0, errReplyTooLarge
	}
	return n, err
}

// nestingCost is charged for each length, and so bounds how deep arrays nest.
const nestingCost = 1024

func (w *wire) Close() error {
	w.closed.Store(true)
	return abort(w.Conn)
}

// abort closes a connection without blocking, and discards what it has not
// delivered. After an orderly close the kernel would keep trying, and a step
// that was given up during a partition would arrive when it heals.
func abort(conn net.Conn) error {
	if tls, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = tls.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if the connection is closed already
	}
	return conn.Close()
}

// localIP returns this end of conn, or "" if it is not TCP.
func localIP(conn net.Conn) string {
	if addr, ok := conn.LocalAddr().(*net.TCPAddr); ok {
		return addr.IP.String()
	}
	return ""
}
