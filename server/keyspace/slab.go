package keyspace

import "encoding/binary"

const (
	pageBits  = 15
	pageSize  = 1 << pageBits
	alignBits = 3
	cellAlign = 1 << alignBits
	minCell   = 16 // room for a hole's two links
	maxCell   = 4096

	// A ref can address 512 GiB of pages in each database.
	refBits    = 36
	offsetBits = pageBits - alignBits
	maxPages   = 1 << (refBits - offsetBits)

	// A class is worth compacting when over one cell in holeShare is a hole.
	holeShare = 16
)

// classSizes steps by cellAlign to 256 and by a sixteenth of a power of two from
// there. classOf maps a size, in units of cellAlign, to the least that fits.
var classSizes, classOf = func() (sizes []int, of [maxCell/cellAlign + 1]uint8) {
	for size, step := minCell, cellAlign; size <= maxCell; size += step {
		sizes = append(sizes, size)
		if size >= 256 && size&(size-1) == 0 {
			step = size / 16
		}
	}
	class := 0
	for units := range of {
		if units*cellAlign > sizes[class] {
			class++
		}
		of[units] = uint8(class)
	}
	return sizes, of
}()

func classFor(size int) uint8 { return classOf[(size+cellAlign-1)>>alignBits] }

// ref is a cell's page number and offset. Page 0 is never used, so ref 0 is nil.
type ref uint64

func makeRef(page uint32, offset int) ref { return ref(page)<<offsetBits | ref(offset>>alignBits) }

// class is the cells of one size: an array laid over a stack of pages. Cells
// that are freed become holes, which new cells fill first. Compaction fills the
// rest from the end of the array, so whatever the pattern of deletes, whole
// pages come free at the cost of one move for each hole.
type class struct {
	pages []uint32
	end   int // the offset past the last cell of the last page
	cells int // holes included
	holes int
	hole  ref // the head of a doubly linked list through the holes
}

// slab allocates cells.
type slab struct {
	pages     []*[pageSize]byte
	freePages []uint32
	classes   []class
	used      int64
}

func (s *slab) held() int64 { return int64(max(len(s.pages)-1, 0)-len(s.freePages)) * pageSize }

// cell returns the bytes from r to the end of its page.
func (s *slab) cell(r ref) cell {
	return present(s.pages[r>>offsetBits])[r&(1<<offsetBits-1)<<alignBits:]
}

// alloc returns a cell with undefined contents. It disturbs no live cell.
func (s *slab) alloc(size int) ref {
	if s.classes == nil {
		s.classes = make([]class, len(classSizes))
		s.pages = append(s.pages, nil)
	}
	i := classFor(size)
	c, size := &s.classes[i], classSizes[i]
	s.used += int64(size)
	if r := c.hole; r != 0 {
		s.unlink(c, r)
		return r
	}
	if len(c.pages) == 0 || c.end+size > pageSize {
		c.pages, c.end = append(c.pages, s.newPage()), 0
	}
	r := makeRef(c.pages[len(c.pages)-1], c.end)
	c.end += size
	c.cells++
	return r
}

func (s *slab) newPage() uint32 {
	if n := len(s.freePages); n > 0 {
		page := s.freePages[n-1]
		s.freePages = s.freePages[:n-1]
		s.pages[page] = new([pageSize]byte)
		return page
	}
	if len(s.pages) == maxPages {
		panic("keyspace: a database has outgrown its 512 GiB of pages")
	}
	s.pages = append(s.pages, new([pageSize]byte))
	return uint32(len(s.pages) - 1)
}

// A hole is two words, each a link shifted past a zero byte. That byte is where
// a live cell has its Type, which tells the two apart.
const (
	nextHole = 0
	prevHole = 8
)

func (s *slab) link(r ref, which int) ref {
	return ref(binary.LittleEndian.Uint64(s.cell(r)[which:]) >> 8)
}

func (s *slab) setLink(r ref, which int, to ref) {
	binary.LittleEndian.PutUint64(s.cell(r)[which:], uint64(to)<<8)
}

func (s *slab) free(r ref, size int) {
	i := classFor(size)
	c := &s.classes[i]
	s.used -= int64(classSizes[i])
	s.setLink(r, nextHole, c.hole)
	if c.hole != 0 {
		s.setLink(c.hole, prevHole, r)
	}
	c.hole = r
	c.holes++
}

// unlink takes a hole off the list. The head's backward link is never read, so
// taking the head touches no other cell.
func (s *slab) unlink(c *class, r ref) {
	c.holes--
	next := s.link(r, nextHole)
	if r == c.hole {
		c.hole = next
		return
	}
	prev := s.link(r, prevHole)
	s.setLink(prev, nextHole, next)
	if next != 0 {
		s.setLink(next, prevHole, prev)
	}
}

// compact shortens the classes that have many holes by up to budget cells, and
// returns what is left of the budget. It calls moved with each copy it makes,
// while the original is still readable.
func (s *slab) compact(budget int, moved func(to ref)) int {
	for i := range s.classes {
		c, size := &s.classes[i], classSizes[i]
		for ; budget > 0 && c.holes*holeShare > c.cells; budget-- {
			page := c.pages[len(c.pages)-1]
			last := makeRef(page, c.end-size)
			if from := s.cell(last); from.kind() == None {
				s.unlink(c, last)
			} else {
				to := c.hole
				s.unlink(c, to)
				copy(s.cell(to), from[:size])
				moved(to)
			}
			c.cells--
			if c.end -= size; c.end == 0 {
				s.pages[page] = nil
				s.freePages = append(s.freePages, page)
				c.pages, c.end = c.pages[:len(c.pages)-1], pageSize/size*size
			}
		}
	}
	return budget
}
