// Package aof writes and reads the append-only file, in the layout of Redis 7
// and Valkey: a directory with a [Manifest], which lists a base and the
// incremental files that follow it.
//
// A base is an RDB snapshot, commands, or the one followed by the other. An
// incremental file is commands, as RESP arrays. Between commands there may be
// annotations: lines that begin with '#', which Redis and Valkey pass over.
//
// picket's incremental files are the replication stream, with these annotations:
//
//	#picket JSON           an [insync.Mark]: where the data stands at this point
//	#at OFFSET LENGTH SUM  a group: the next LENGTH bytes are the stream from
//	                       OFFSET on, and have the CRC-32C SUM, in hex
//	#skip LENGTH           so much of the stream changed no data, and is left out
//	#cut                   the group before was torn, and ends here
//	#TS:SECONDS            the time, if aof-timestamp-enabled is set
//
// Each file begins with a mark, whose format number stands for all of these. A
// SELECT goes before every mark, for readers that know no marks. Any other
// command outside a group was added by another program, and a group that is
// short or out of place was edited. Such files load, but no longer say where
// their data stands.
package aof

import (
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/insync"
)

const (
	markPrefix  = "#picket "
	groupPrefix = "#at "
	skipPrefix  = "#skip "
	cutLine     = "#cut"
	timePrefix  = "#TS:"
	lineEnd     = "\r\n"

	// maxLine bounds an annotation, and a line of a manifest, as in Redis.
	maxLine = 1024
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendMark(b []byte, m insync.Mark) []byte {
	b = resp.AppendCommand(b, "SELECT", strconv.Itoa(m.DB))
	return fmt.Appendf(b, "%s%s%s", markPrefix, m.Encode(), lineEnd)
}

func appendGroupHeader(b []byte, offset int64, commands []byte) []byte {
	b = append(strconv.AppendInt(append(b, groupPrefix...), offset, 10), ' ')
	b = append(strconv.AppendInt(b, int64(len(commands)), 10), ' ')
	return append(strconv.AppendUint(b, uint64(crc32.Checksum(commands, castagnoli)), 16), lineEnd...)
}

func appendNumbered(b []byte, prefix string, n int64) []byte {
	return append(strconv.AppendInt(append(b, prefix...), n, 10), lineEnd...)
}
