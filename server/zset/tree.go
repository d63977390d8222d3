package zset

import (
	"bytes"

	"github.com/picket-ha/picket/server/dict"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

const (
	// fanout makes a node, and a branch, just fill an allocation of blockSize.
	fanout    = 62
	blockSize = 768
	// mergeUpTo leaves room in merged nodes, so that they do not split at once.
	mergeUpTo = fanout * 7 / 8
)

// large is a table from members to scores, and a B+ tree of scores with the
// numbers that the table gives their members. A member's bytes are kept once,
// and the tree looks at them only among equal scores.
type large struct {
	table  dict.Dict
	root   *node
	blocks int // nodes and branches
}

// node has entries in order. Those of a leaf are members; those of any other
// node repeat the first member under each child. No node but the root is empty.
type node struct {
	// branch is nil in a leaf. It comes first, for the garbage collector reads
	// an object only as far as its last pointer.
	branch *branch
	len    int
	scores [fanout]float64
	ids    [fanout]uint32
}

type branch struct {
	children [fanout]*node
	counts   [fanout]uint32 // of the members under each
}

// key is a member as the tree looks for it.
type key struct {
	score  float64
	id     uint32
	member []byte
}

// side says what is known of where a subtree lies, or where a key goes.
type side uint8

const (
	somewhere side = 0
	leftmost  side = 1 << iota
	rightmost
	atEnd // the key follows all others
)

func newLarge() *large { return &large{root: &node{}, blocks: 1} }

func (l *large) Size() int { return l.table.Size() + l.blocks*blockSize }

// Encoding is Redis's name for the large form.
func (*large) Encoding() string { return "skiplist" }

// Prefetch implements keyspace.Prefetcher.
func (l *large) Prefetch(lines *keyspace.Lines, step int, member []byte, note *uint64) (more bool) {
	return l.table.Prefetch(lines, step, member, note)
}

func (l *large) Clone() keyspace.Object { return &large{l.table.Clone(), l.root.clone(), l.blocks} }

func (n *node) clone() *node {
	out := *n
	if n.branch != nil {
		out.branch = &branch{counts: n.branch.counts}
		for i, child := range n.branch.children[:n.len] {
			out.branch.children[i] = child.clone()
		}
	}
	return &out
}

func (l *large) member(n *node, i int) []byte { return l.table.Key(int(n.ids[i])) }

func (l *large) key(id int) key {
	member, score := l.table.At(id)
	return key{decodeScore(score), uint32(id), member}
}

// upTo returns how many entries of n are k or come before it.
func (l *large) upTo(n *node, k *key) int {
	low, high := 0, n.len
	for low < high {
		i := int(uint(low+high) / 2)
		switch score := n.scores[i]; {
		case score < k.score:
			low = i + 1
		case score > k.score:
			high = i
		case n.ids[i] == k.id:
			return i + 1
		case bytes.Compare(l.member(n, i), k.member) < 0:
			low = i + 1
		default:
			high = i
		}
	}
	return low
}

// before returns the number of members under the first i entries.
func (n *node) before(i int) int {
	if n.branch == nil {
		return i
	}
	var sum uint32
	for _, count := range n.branch.counts[:i] {
		sum += count
	}
	return int(sum)
}

func (l *large) rank(id int) (rank int) {
	for n, k := l.root, l.key(id); ; {
		i := l.upTo(n, &k) - 1
		if rank += n.before(i); n.ids[i] == k.id {
			return rank
		}
		n = n.branch.children[i]
	}
}

// search returns the rank of the first member that passes, or the number of
// members. Once one passes, all later ones should.
func (n *node) search(passes func(n *node, i int) bool) (rank int) {
	for {
		low, high := 0, n.len
		for low < high {
			if i := int(uint(low+high) / 2); passes(n, i) {
				high = i
			} else {
				low = i + 1
			}
		}
		if n.branch == nil || low == 0 {
			return rank + low
		}
		rank += n.before(low - 1)
		n = n.branch.children[low-1]
	}
}

// child returns the child that has a rank, and the members before it.
func (b *branch) child(rank int) (i, before int) {
	for ; before+int(b.counts[i]) <= rank; i++ {
		before += int(b.counts[i])
	}
	return i, before
}

// at returns the number of the member with a rank.
func (n *node) at(rank int) int {
	for n.branch != nil {
		i, before := n.branch.child(rank)
		n, rank = n.branch.children[i], rank-before
	}
	return int(n.ids[rank])
}

// walk yields the ranks under n from from up to to, and reports whether to go on.
func (l *large) walk(n *node, from, to int, reverse bool, yield func(listpack.Entry, float64) bool) bool {
	if n.branch == nil && to-from > 1 {
		l.table.PrefetchEntries(n.ids[from:to])
	}
	for from < to {
		rank := from
		if reverse {
			rank = to - 1
		}
		done := 1
		if n.branch == nil {
			if !yield(listpack.Entry{Text: l.member(n, rank)}, n.scores[rank]) {
				return false
			}
		} else {
			i, before := n.branch.child(rank)
			first, end := max(from-before, 0), min(to-before, int(n.branch.counts[i]))
			if done = end - first; !l.walk(n.branch.children[i], first, end, reverse, yield) {
				return false
			}
		}
		if reverse {
			to -= done
		} else {
			from += done
		}
	}
	return true
}

func (l *large) add(member []byte, score float64, where side) {
	var room scoreBytes
	id, _ := l.table.Add(member, room.encode(score))
	l.link(&key{score, uint32(id), member}, where)
}

func (l *large) rescore(id int, score float64) {
	k := l.key(id)
	l.unlink(&k)
	k.score = score
	(*scoreBytes)(l.table.Value(id)).encode(score)
	l.link(&k, somewhere)
}

func (l *large) remove(id int) {
	k := l.key(id)
	l.unlink(&k)
	// The table is about to give this number to its last member.
	if last := l.table.Len() - 1; id != last {
		k = l.key(last)
		for n := l.root; ; {
			i := l.upTo(n, &k) - 1
			if n.ids[i] == k.id {
				n.ids[i] = uint32(id)
			}
			if n.branch == nil {
				break
			}
			n = n.branch.children[i]
		}
	}
	l.table.Remove(id)
}

// link puts a member of the table in the tree.
func (l *large) link(k *key, where side) {
	if sibling := l.insert(l.root, k, where|leftmost|rightmost); sibling != nil {
		root := l.newNode(true)
		root.len = 2
		root.adopt(0, l.root)
		root.adopt(1, sibling)
		l.root = root
	}
}

// insert adds k under n. If n had to split, it returns the new right part.
func (l *large) insert(n *node, k *key, where side) (sibling *node) {
	pos := n.len
	if where&atEnd == 0 {
		pos = l.upTo(n, k)
	}
	if n.branch == nil {
		n, pos, sibling = l.open(n, pos, where)
		n.scores[pos], n.ids[pos] = k.score, k.id
		return sibling
	}
	i, below := max(pos-1, 0), where
	if i > 0 {
		below &^= leftmost
	}
	if i < n.len-1 {
		below &^= rightmost
	}
	child := n.branch.children[i]
	split := l.insert(child, k, below)
	if split == nil {
		n.recount(i, 1)
		return nil
	}
	n.adopt(i, child)
	n, pos, sibling = l.open(n, i+1, where)
	n.adopt(pos, split)
	return sibling
}

// open makes room for an entry at pos, and returns where that is, with the new
// right part if n was full. At either end of the tree it splits at the new
// entry, so that members which arrive in order leave full nodes behind them.
func (l *large) open(n *node, pos int, where side) (_ *node, _ int, sibling *node) {
	if n.len == fanout {
		cut := fanout / 2
		if where&rightmost != 0 && pos == fanout || where&leftmost != 0 && pos <= 1 {
			cut = pos
		}
		sibling = l.newNode(n.branch != nil)
		sibling.copyFrom(0, n, cut)
		n.truncate(cut)
		if pos > cut || cut == fanout {
			n, pos = sibling, pos-cut
		}
	}
	n.copyFrom(pos+1, n, pos)
	return n, pos, sibling
}

// unlink takes a member out of the tree, and leaves it in the table.
func (l *large) unlink(k *key) {
	l.delete(l.root, k)
	for l.root.branch != nil && l.root.len == 1 {
		l.release(l.root)
		l.root = l.root.branch.children[0]
	}
}

func (l *large) delete(n *node, k *key) {
	i := l.upTo(n, k) - 1
	if n.branch == nil {
		n.drop(i)
		return
	}
	child := n.branch.children[i]
	l.delete(child, k)
	if child.len == 0 {
		l.release(child)
		n.drop(i)
		return
	}
	if n.recount(i, -1); child.len < fanout/2 && !l.merge(n, i-1) {
		l.merge(n, i)
	}
}

// merge joins children i and i+1 of n, if both exist and are small enough.
func (l *large) merge(n *node, i int) bool {
	if i < 0 || i+1 >= n.len {
		return false
	}
	left, right := n.branch.children[i], n.branch.children[i+1]
	if left.len+right.len > mergeUpTo {
		return false
	}
	left.copyFrom(left.len, right, 0)
	l.release(right)
	n.adopt(i, left)
	n.drop(i + 1)
	return true
}

func (l *large) newNode(inner bool) *node {
	if l.blocks++; !inner {
		return &node{}
	}
	l.blocks++
	return &node{branch: &branch{}}
}

func (l *large) release(n *node) {
	if l.blocks--; n.branch != nil {
		l.blocks--
	}
}

// adopt makes entry i stand for child.
func (n *node) adopt(i int, child *node) {
	n.branch.children[i], n.branch.counts[i] = child, 0
	n.recount(i, child.before(child.len))
}

// recount follows a change under entry i, of its first member or their number.
func (n *node) recount(i, added int) {
	child := n.branch.children[i]
	n.scores[i], n.ids[i] = child.scores[0], child.ids[0]
	n.branch.counts[i] += uint32(added)
}

// copyFrom makes the entries of n from to on those that src has from from on.
func (n *node) copyFrom(to int, src *node, from int) {
	end := src.len
	copy(n.scores[to:], src.scores[from:end])
	copy(n.ids[to:], src.ids[from:end])
	if n.branch != nil {
		copy(n.branch.children[to:], src.branch.children[from:end])
		copy(n.branch.counts[to:], src.branch.counts[from:end])
	}
	n.truncate(to + end - from)
}

// truncate sets the number of entries, and lets go of the children past them.
func (n *node) truncate(length int) {
	if n.branch != nil && length < n.len {
		clear(n.branch.children[length:n.len])
	}
	n.len = length
}

func (n *node) drop(i int) { n.copyFrom(i, n, i+1) }
