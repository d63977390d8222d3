package loop

const (
	// Up to maxArrivals reads of at most smallRead bytes are handed over together.
	maxArrivals = 32
	smallRead   = 2 << 10
)

// Expecter is a [Handler] that gains by seeing what several connections have
// sent before any of them receives it.
type Expecter interface {
	// Expect shows the bytes that Received is about to get, unless the connection
	// is closed first.
	Expect(data []byte)
}

// arrivals is what has been read and not yet handed over, oldest first.
type arrivals struct {
	reads []arrival
	next  int
	used  int // bytes of the loop's buffer
}

type arrival struct {
	conn *Conn
	data []byte
}

func (a *arrivals) add(c *Conn, data []byte) {
	a.reads, a.used = append(a.reads, arrival{c, data}), a.used+len(data)
	if c.expecter != nil && len(data) <= smallRead && len(a.reads) < maxArrivals {
		c.expecter.Expect(data)
	} else {
		a.deliver()
	}
}

// deliver may be entered again, by a handler that polls.
func (a *arrivals) deliver() {
	for a.next < len(a.reads) {
		read := a.reads[a.next]
		if a.next++; read.conn.fd >= 0 {
			read.conn.handler.Received(read.data)
		}
	}
	clear(a.reads)
	*a = arrivals{reads: a.reads[:0]}
}
