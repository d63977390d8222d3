package disktest

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
)

// Kill ends the process that uses d, and returns the disk as the next one finds
// it: the locks are free and nothing is lost, but what was unsynced still is.
// The capacity carries over, and the fault does not.
func (d *Disk) Kill() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.gone = true
	copies := map[*inode]*inode{nil: nil}
	clone := func(n *inode) *inode {
		if _, ok := copies[n]; !ok {
			copies[n] = &inode{n.dir, bytes.Clone(n.data), bytes.Clone(n.cache), n.flushed, n.stored}
		}
		return copies[n]
	}
	next := New()
	next.capacity = d.capacity
	for path, n := range d.names {
		next.names[path] = clone(n)
	}
	for path, n := range d.stored {
		next.stored[path] = clone(n)
	}
	for _, c := range d.unsynced {
		next.unsynced = append(next.unsynced, change{c.removed, c.added, clone(c.node)})
	}
	return next
}

// Crash is [Disk.Kill] with a power cut. Seed 0 loses all that is unsynced. Any
// other keeps a part: some of the changes to directories, and of each file's tail
// a prefix, which zeros may follow.
func (d *Disk) Crash(seed uint64) *Disk {
	next := d.Kill()
	random := rand.New(rand.NewPCG(seed, 0))
	for _, c := range next.unsynced {
		if seed != 0 && random.IntN(2) == 0 {
			next.stored.apply(c)
		}
	}
	next.names, next.unsynced = New().names, nil
	for _, path := range slices.Sorted(maps.Keys(next.stored)) { // a directory comes before its files
		n := next.stored[path]
		if next.names[filepath.Dir(path)] == nil {
			continue
		}
		kept := n.stored
		if seed != 0 {
			kept = n.torn(random)
		}
		next.names[path] = &inode{n.dir, bytes.Clone(kept), bytes.Clone(kept), len(kept), kept}
	}
	next.stored = maps.Clone(next.names)
	return next
}

func (n *inode) torn(random *rand.Rand) []byte {
	outcome := random.IntN(4)
	if outcome == 0 {
		return n.stored
	}
	safe := min(n.flushed, len(n.stored))
	kept := bytes.Clone(n.cache)
	switch end := safe + random.IntN(len(kept)-safe+1); outcome {
	case 1:
		kept = kept[:end]
	case 2:
		clear(kept[end:])
	}
	return kept
}
