package monitor

import (
	"bytes"
	"errors"
	"net"
	"strings"
)

const (
	// maxReplyBytes bounds the replies to one exchange. A large INFO has 10 KB.
	maxReplyBytes = 1 << 20
	// nestingCost is charged for each length, and so bounds how deep arrays nest.
	nestingCost = 1024
)

var errReplyTooLarge = errors.New("the node's reply is too large")

// wire is a connection as go-redis is given it. go-redis allocates whatever
// length a reply announces, so wire ends a connection that announces or sends
// too much. It also hides the socket, which saves go-redis's system call to
// check it before each command.
type wire struct {
	net.Conn
	link *link // whose connection that is; nil between exchanges
	// mayHavePush says that the byte with which a push starts has been read.
	mayHavePush bool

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
	w.mayHavePush = w.mayHavePush || bytes.IndexByte(p[:n], '>') >= 0
	for line := range bytes.Lines(p[:n]) {
		w.inspect(line)
	}
	if w.spent > maxReplyBytes {
		return 0, errReplyTooLarge
	}
	return n, err
}

// inspect charges for the length that a line announces. The line may have begun
// in the previous read, and may go on in the next.
func (w *wire) inspect(line []byte) {
	if !w.midLine {
		w.inLength, w.length = strings.IndexByte("$*%~>=!|", line[0]) >= 0, 0
	}
	w.midLine = line[len(line)-1] != '\n'
	if !w.inLength {
		return
	}
	for _, c := range line {
		if c >= '0' && c <= '9' {
			w.length = min(w.length*10+int(c-'0'), maxReplyBytes)
		}
	}
	if !w.midLine {
		w.spent += w.length + nestingCost
	}
}

func (w *wire) Close() error {
	if w.link != nil {
		w.link.close()
	}
	return nil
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
