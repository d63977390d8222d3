package rdb

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
)

// ErrUnsupported marks a file that may be sound, but holds something that
// cannot be kept. Reading it again will not help.
var ErrUnsupported = errors.New("picket cannot load")

const readBuffer = 256 << 10

// Load reads an RDB file into a new keyspace. It keeps keys whose time has
// passed, as a replica must. If r is a *bufio.Reader, Load takes nothing from it
// beyond the file's last byte. Memory grows only as bytes arrive, whatever
// lengths the file declares.
func Load(r io.Reader, limits collection.Limits) (*keyspace.Keyspace, Aux, error) {
	src, ok := r.(*bufio.Reader)
	if !ok {
		src = bufio.NewReaderSize(r, readBuffer)
	}
	l := &loader{src: src, limits: &limits, keys: keyspace.New()}
	l.db = l.keys.DB(0)
	l.keys.SetNow(time.Now().UnixMilli())
	l.keys.Expiry = keyspace.KeepExpired
	l.version = l.header()
	for l.err == nil {
		op := l.byte()
		if op == opEnd {
			l.trailer()
			break
		}
		l.record(op)
	}
	if err := cmp.Or(l.inserter.finish(), l.err); err != nil {
		return nil, Aux{}, err
	}
	l.keys.Expiry = keyspace.DeleteExpired
	return l.keys, l.aux, nil
}

// ReadHead returns the fields that an RDB file begins with, or none if they cannot
// be read. It verifies no checksum.
func ReadHead(r io.Reader) Aux {
	l := &loader{src: bufio.NewReader(r)}
	for l.header(); l.byte() == opAux; {
		l.auxField()
	}
	if l.err != nil {
		return Aux{}
	}
	return l.aux
}

type loader struct {
	decoder
	keys        *keyspace.Keyspace
	db          *keyspace.DB
	inserter    inserter
	aux         Aux
	expireAt    int64 // of the next key
	name, value []byte
}

func (l *loader) header() (version uint64) {
	text := string(l.fixed(len(header)))
	digits, redis := strings.CutPrefix(text, "REDIS")
	valkey := false
	if !redis {
		digits, valkey = strings.CutPrefix(text, "VALKEY")
	}
	version, err := strconv.ParseUint(digits, 10, 16)
	switch {
	case !redis && !valkey || err != nil || version == 0:
		l.failf("%q is not the start of an RDB file", text)
	case redis && version > newestRedis || valkey && version != valkeyVersion:
		l.unsupported("the format %s: it reads up to REDIS%04d and VALKEY%03d", text, newestRedis, valkeyVersion)
	}
	return version
}

func (l *loader) trailer() {
	l.commit()
	if l.version < firstChecksummed {
		return
	}
	computed := l.sum
	if stored := l.uint64(); stored != 0 && stored != computed {
		l.failf("the checksum is %016x, but the data gives %016x", stored, computed)
	}
	l.commit()
}

func (l *loader) record(op byte) {
	switch op {
	case opExpireMillis:
		// 0 would mean no expiry, and any time so early has passed alike.
		l.expireAt = max(int64(l.uint64()), 1)
	case opExpireSeconds:
		l.expireAt = max(int64(int32(binary.LittleEndian.Uint32(l.fixed(4))))*1000, 1)
	case opSelect:
		if n := l.length(); n < keyspace.Databases {
			l.db = l.keys.DB(n)
		} else {
			l.unsupported("database %d: it has %d databases", n, keyspace.Databases)
		}
	case opAux:
		l.auxField()
	case opSlotInfo:
		_, _, _ = l.length(), l.length(), l.length()
	case opResize:
		keys, _ := l.length(), l.length()
		l.inserter.declare(l.db, keys)
	case opIdle:
		l.length()
	case opFrequency:
		l.byte()
	case opFunction:
		l.aux.Libraries = append(l.aux.Libraries, string(l.text()))
	case opModuleAux:
		l.moduleAux()
	default:
		if read := l.readerFor(op); read != nil {
			l.key(read)
		} else {
			l.foreignRecord(op)
		}
	}
}

// key reads a key and its value. Old servers could save an empty collection,
// which stands for no key.
func (l *loader) key(read func(*decoder) keyspace.Item) {
	l.name = l.string(l.name)
	it := read(&l.decoder)
	if l.err != nil && len(l.name) > 0 {
		l.err = fmt.Errorf("%w%s", l.err, l.place(l.name))
	}
	it.ExpireAt, l.expireAt = l.expireAt, 0
	if l.err == nil && it.Type != keyspace.None {
		l.err = l.inserter.add(l.db, l.name, &it, l.offset())
	}
}

// auxField keeps the fields of Aux. The format has readers ignore all others.
func (l *loader) auxField() {
	l.name = l.string(l.name)
	l.value = l.string(l.value)
	valid := true
	switch string(l.name) {
	case auxReplID:
		l.aux.ReplID = string(l.value)
	case auxMark:
		l.aux.Mark = string(l.value)
	case auxLogEnd:
		l.aux.LogEnd = string(l.value)
	case auxReplOffset:
		n, err := strconv.ParseInt(string(l.value), 10, 64)
		l.aux.ReplOffset, valid = n, err == nil
	case auxStreamDB:
		// -1 says that the stream will select a database before its next write.
		n, err := strconv.Atoi(string(l.value))
		l.aux.StreamDB, valid = max(n, 0), err == nil && n >= -1 && n < keyspace.Databases
	}
	if !valid {
		l.failf("%s is %.40q", l.name, l.value)
	}
}
