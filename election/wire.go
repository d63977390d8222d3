package election

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

// maxFrame allows for a report whose every byte JSON has to escape.
const maxFrame = 8 * MaxItemSize

// frame is one message on a link. The dialler sends pings and requests; the
// other side answers a ping with an empty frame, and a request with a result.
type frame struct {
	Card *card `json:"card,omitempty"`
	// Committed is the leader's last commit.
	Committed *mark   `json:"committed,omitempty"`
	Report    *Report `json:"news,omitempty"`

	Call    uint64   `json:"call,omitempty"`
	Request *request `json:"request,omitempty"`
	Result  *result  `json:"result,omitempty"`
}

// wire carries frames. Many may send, and one receives. Any error closes it.
type wire struct {
	conn    net.Conn
	in      *bufio.Reader
	sending sync.Mutex
}

func newWire(conn net.Conn) *wire { return &wire{conn: conn, in: bufio.NewReader(conn)} }

func (w *wire) close() { _ = w.conn.Close() }

func (w *wire) send(f frame) {
	body, err := json.Marshal(f)
	if err == nil {
		w.sending.Lock()
		defer w.sending.Unlock()
		_ = w.conn.SetWriteDeadline(time.Now().Add(linkSilence)) // a dead connection fails the write
		_, err = w.conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	}
	if err != nil {
		w.close() // the receiver finds out, and deals with it
	}
}

// receive calls handle for each frame, until the wire fails or falls silent.
func (w *wire) receive(handle func(frame)) error {
	defer w.close()
	for {
		_ = w.conn.SetReadDeadline(time.Now().Add(linkSilence)) // a dead connection fails the read
		var size uint32
		if err := binary.Read(w.in, binary.BigEndian, &size); err != nil {
			return err
		}
		if size > maxFrame {
			return fmt.Errorf("a frame of %d bytes is over the limit of %d", size, maxFrame)
		}
		body := make([]byte, size)
		if _, err := io.ReadFull(w.in, body); err != nil {
			return err
		}
		var f frame
		if err := json.Unmarshal(body, &f); err != nil {
			return fmt.Errorf("malformed frame: %w", err)
		}
		handle(f)
	}
}
