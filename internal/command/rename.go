package command

import (
	"errors"
	"math/bits"
	"slices"
	"strings"
)

// The errors of [Table.Rename]. They repeat neither name, for a new name is a
// kind of password.
var (
	ErrNoSuchCommand = errors.New("no such command")
	ErrNameTaken     = errors.New("the new name is that of another command")
)

// Rename makes clients call a command by another name, or with an empty one by
// none. It is for start-up, before the table is shared.
func (t *Table[H]) Rename(from, to string) error {
	s := t.Lookup([]byte(from))
	if s == nil {
		return ErrNoSuchCommand
	}
	if other := t.Lookup([]byte(to)); other != nil && other != s {
		return ErrNameTaken
	}
	called := []byte(to)
	for i, c := range called {
		if c-'A' <= 'Z'-'A' {
			called[i] |= caseBit
		}
	}
	s.called, s.renamed = string(called), true
	t.reindex()
	return nil
}

func (t *Table[H]) reindex() {
	t.index = make([]entry[H], 4<<bits.Len(uint(len(t.specs))))
	for i := range t.specs {
		s := &t.specs[i]
		if s.called == "" {
			continue
		}
		name, letters := []byte(s.called), make([]byte, len(s.called))
		for j, c := range name {
			if c-'a' <= 'z'-'a' {
				letters[j] = caseBit
			}
		}
		at, mask := slot(ends(name)), len(t.index)-1
		for t.index[at&mask].spec != nil {
			at++
		}
		t.index[at&mask] = entry[H]{s, len(name), ends(name), ends(letters)}
	}
}

// ResolveOriginal is [Table.Resolve] by the names that commands had before any
// was renamed. It is for the write stream, which must be applied whatever
// clients may do.
func (t *Table[H]) ResolveOriginal(args [][]byte) (*Spec[H], error) {
	i, found := slices.BinarySearchFunc(t.specs, strings.ToLower(Quoted(args[0])), func(s Spec[H], name string) int {
		return strings.Compare(s.Name, name)
	})
	if !found {
		return nil, unknownCommand(args)
	}
	return t.specs[i].resolve(args)
}
