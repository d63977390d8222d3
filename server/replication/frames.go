package replication

import (
	"strconv"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/insync"
)

func writeFrame(w *resp.Writer, name, subcommand string, numbers ...int64) {
	w.Array(2 + len(numbers))
	w.BulkString(name)
	w.BulkString(subcommand)
	for _, n := range numbers {
		w.BulkInt(n)
	}
}

// WriteBeat writes a master's beat.
func WriteBeat(w *resp.Writer, sent insync.Time) { writeFrame(w, "PICKET", "BEAT", int64(sent)) }

// ParseBeat reports whether a request on a link is a beat, and returns it.
func ParseBeat(args [][]byte) (insync.Time, bool) {
	if len(args) != 3 || !command.Is(args[0], "picket") || !command.Is(args[1], "beat") {
		return 0, false
	}
	sent, ok := resp.ParseInt(args[2])
	return insync.Time(sent), ok
}

// WriteAck writes the acknowledgement of a replica that presented a link.
func WriteAck(w *resp.Writer, ack insync.Ack) {
	var leaving int64
	if ack.Leaving {
		leaving = 1
	}
	writeFrame(w, "PICKET", "ACK", ack.Offset, int64(ack.Beat), leaving)
}

// AckArity is the number of arguments that [ParseAck] must be given.
const AckArity = 5

// ParseAck reads what [WriteAck] wrote.
func ParseAck(args [][]byte) (insync.Ack, bool) {
	offset, offsetOK := resp.ParseInt(args[2])
	beat, beatOK := resp.ParseInt(args[3])
	return insync.Ack{Offset: offset, Beat: insync.Time(beat), Leaving: string(args[4]) == "1"}, offsetOK && beatOK
}

// WritePlainAck writes the acknowledgement of any other replica. synced, unless
// negative, is how much of the stream is on its disk.
func WritePlainAck(w *resp.Writer, offset, synced int64) {
	if synced < 0 {
		writeFrame(w, "REPLCONF", "ACK", offset)
	} else {
		w.Strings("REPLCONF", "ACK", strconv.FormatInt(offset, 10), "FACK", strconv.FormatInt(synced, 10))
	}
}

// WriteSynced says how much of the stream is on the disk of a replica that
// presented a link.
func WriteSynced(w *resp.Writer, synced int64) { writeFrame(w, "REPLCONF", "FACK", synced) }
