package handover

import (
	"fmt"
	"net"

	"github.com/picket-ha/picket/internal/resp"
)

// batchSize is where a batch ends.
const batchSize = 64 << 10

// batch is whole commands.
type batch struct {
	parts net.Buffers
	size  int
}

func (b *batch) add(part []byte) { b.parts, b.size = append(b.parts, part), b.size+len(part) }

// queue holds commands in batches, so that it grows without copying.
type queue struct {
	full []batch
	// The last batch is open, and the bytes of out follow its parts.
	open batch
	out  resp.Writer
	size int64 // of the full batches
}

// bulkByReference writes an argument whose bytes never change, without copying them.
func (q *queue) bulkByReference(arg []byte) {
	q.open.add(fmt.Appendf(q.out.Buf, "$%d\r\n", len(arg)))
	q.open.add(arg)
	q.out.Buf = []byte("\r\n")
}

// endCommand follows each command that is written to out.
func (q *queue) endCommand() {
	if q.open.size+len(q.out.Buf) >= batchSize {
		q.closeBatch()
		q.out.Buf = make([]byte, 0, batchSize+batchSize/8)
	}
}

func (q *queue) command(args ...[]byte) {
	q.out.Buf = resp.AppendCommand(q.out.Buf, args...)
	q.endCommand()
}

func (q *queue) closeBatch() {
	q.open.add(q.out.Buf)
	q.full, q.size = append(q.full, q.open), q.size+int64(q.open.size)
	q.open, q.out.Buf = batch{}, nil
}

func (q *queue) isEmpty() bool { return len(q.full) == 0 && len(q.out.Buf) == 0 }

// take removes the first batch from a queue that is not empty.
func (q *queue) take() batch {
	if len(q.full) == 0 {
		q.closeBatch()
	}
	first := q.full[0]
	q.full[0], q.full, q.size = batch{}, q.full[1:], q.size-int64(first.size)
	return first
}
