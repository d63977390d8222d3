package rdb

import (
	"fmt"

	"github.com/picket-ha/picket/server/keyspace"
)

// The records that picket knows only well enough to refuse them by name.
const (
	typeEarlyModule = 6
	typeArray       = 28

	// opKeyMeta is Redis's: a count, and for each a class in 4 bytes and a
	// module's values. Valkey gives the number to a slot that is being imported.
	opKeyMeta = 0xf3
)

// A module's values each follow their kind, up to moduleEnd.
const (
	moduleSigned   = 1
	moduleUnsigned = 2
	moduleFloat    = 3
	moduleDouble   = 4
)

// readerFor returns the reader of a record type, or nil. Redis and Valkey have
// each numbered their own types since they parted.
func (d *decoder) readerFor(op byte) func(*decoder) keyspace.Item {
	if d.version == valkeyVersion && op > typeHashExpiringEarly {
		return nil
	}
	return readerOf[op]
}

// unsupported fails for a value that is sound, but cannot be kept.
func (d *decoder) unsupported(format string, args ...any) {
	d.failf("%w %s", ErrUnsupported, fmt.Sprintf(format, args...))
}

// typeName names a type of key that has no reader, or returns "".
func (d *decoder) typeName(op byte) string {
	switch {
	case op == typeEarlyModule:
		return "a module value of a release candidate of Redis 4.0"
	case op == typeArray && d.version != valkeyVersion:
		return "an array of Redis 8.8"
	}
	return ""
}

// foreignRecord refuses a record that has no reader.
func (l *loader) foreignRecord(op byte) {
	switch name := l.typeName(op); {
	case op == opEarlyFunction:
		l.unsupported("a function library of a release candidate of Redis 7.0")
	case op == opKeyMeta && l.version == valkeyVersion:
		l.unsupported("a cluster slot that Valkey was still importing")
	case op == opKeyMeta:
		for n := l.length(); n > 0 && l.err == nil; n-- {
			l.fixed(4)
			l.moduleValues()
		}
		l.byte()
		l.unsupported("a module's metadata%s", l.place(l.text()))
	case name != "":
		l.unsupported("%s%s", name, l.place(l.text()))
	default:
		l.unsupported("a record of the unknown type %d", op)
	}
}

func (l *loader) place(key []byte) string {
	return fmt.Sprintf(", at key %.100q of database %d", key, l.db.Index())
}

// moduleAux reads what a module keeps outside of keys. Some write a count of
// zero into every file, and there is nothing in that to lose.
func (l *loader) moduleAux() {
	name, _ := l.moduleID()
	l.require(l.length() == moduleUnsigned, "a module's data does not say when to load it")
	l.length()
	if blank := l.moduleValues(); !blank {
		l.unsupported("the data of the module type %s", name)
	}
}

// moduleValues passes over a module's values, and reports whether all are the integer 0.
func (d *decoder) moduleValues() (blank bool) {
	blank = true
	for kind := d.length(); kind != moduleEnd; kind = d.length() {
		switch kind {
		case moduleSigned, moduleUnsigned:
			blank = d.wide() == 0 && blank
			continue
		case moduleFloat:
			d.fixed(4)
		case moduleDouble:
			d.fixed(8)
		case moduleString:
			d.text()
		default:
			d.failf("a module's value is of the unknown kind %d", kind)
		}
		blank = false
	}
	return blank
}
