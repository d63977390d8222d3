// Package rdb writes and reads RDB, the snapshot format of Redis and Valkey.
//
// It writes version 11, the newest that both load, or 12 if a hash field has an expiry
// time. A stock replica gets the version of its kind (older.go). It reads Redis's
// versions up to 14 and Valkey's 80. A file is:
//
//	"REDIS" and 4 digits, or "VALKEY" and 3 digits
//	records
//	0xff
//	CRC-64/Jones of all the above, 8 bytes; absent before version 5, 0 if not computed
//
// A record starts with one byte:
//
//	0xfa string string   an auxiliary field: name and value
//	0xf5 string          the source of a function library
//	0xfe length          the database of the keys that follow
//	0xfb length length   a hint: its numbers of keys and of expiry times
//	0xf4 length x3       the same hint for a cluster slot
//	0xfc 8 bytes         the next key's expiry, in Unix milliseconds
//	0xfd 4 bytes         the same in seconds
//	0xf8 length          the next key's idle time
//	0xf9 1 byte          the next key's access frequency
//	0x00 string string   a key and its string value
//
// Other bytes start keys of other types (values.go), or what picket cannot keep
// (foreign.go). The reader refuses that by name, since skipping it would lose data in silence.
//
// The top two bits of a length's first byte give its form: 00, the other six
// bits; 01, those and one more byte; 10, the 4 (after 0x80) or 8 (after 0x81)
// bytes that follow. Lengths are big-endian, and all other numbers little-endian.
//
// A string is a length and that many bytes, unless the top two bits are 11.
// Then 0xc0, 0xc1 and 0xc2 precede a signed integer of 1, 2 or 4 bytes that
// stands for its decimal digits, and 0xc3 precedes a compressed length, a plain
// length and LZF data.
package rdb

import (
	"hash/crc64"

	"github.com/picket-ha/picket/server/peer"
)

const (
	header = "REDIS0011"

	newestRedis      = 14
	valkeyVersion    = 80
	firstChecksummed = 5
)

// FirstValkeyRelease is the first major release of Valkey with a format of its own.
const FirstValkeyRelease = 9

const (
	typeString = 0x00

	opSlotInfo      = 0xf4
	opFunction      = 0xf5
	opEarlyFunction = 0xf6
	opModuleAux     = 0xf7
	opIdle          = 0xf8
	opFrequency     = 0xf9
	opAux           = 0xfa
	opResize        = 0xfb
	opExpireMillis  = 0xfc
	opExpireSeconds = 0xfd
	opSelect        = 0xfe
	opEnd           = 0xff
)

const (
	length14 = 0x40
	length32 = 0x80
	length64 = 0x81

	stringInt8  = 0xc0
	stringInt16 = 0xc1
	stringInt32 = 0xc2
	stringLZF   = 0xc3
)

// Aux is what a snapshot holds besides keys.
type Aux struct {
	// ReplID names the history that the data belongs to. If it is empty, the
	// next two fields mean nothing.
	ReplID string
	// ReplOffset is how much of that history's stream the data includes.
	ReplOffset int64
	// StreamDB is the database that the stream has selected at that offset.
	StreamDB int
	// Mark, in picket's own files, is an encoded insync.Mark. It says more exactly
	// where the data stands. Other servers ignore it.
	Mark string
	// LogEnd, in picket's own files, says where an append-only file ends that the
	// data has grown from since.
	LogEnd string
	// For is the kind of server that must load what NewDump writes. It is not stored.
	For peer.Kind
	// Compress asks NewDump for LZF, and Unsealed to leave the file's last 8 bytes
	// to [Seal]. They are not stored.
	Compress, Unsealed bool
	// Libraries are the sources of the function libraries.
	Libraries []string
}

const (
	auxReplID     = "repl-id"
	auxReplOffset = "repl-offset"
	auxStreamDB   = "repl-stream-db"
	auxMark       = "picket-mark"
	auxLogEnd     = "picket-aof-end"
)

var jones = crc64.MakeTable(0x95ac9329ac4bc9b5)

// checksum extends sum over p. RDB does without the inversions of package crc64.
func checksum(sum uint64, p []byte) uint64 { return ^crc64.Update(^sum, jones, p) }
