package keyspace

import "slices"

// lendOver is the size from which an Object is saved a step at a time.
const lendOver = 256 << 10

// BorrowFunc is a [SaveFunc] for a large Object, which it may go on reading until
// the Loan has ended. The Object does not change meanwhile: a write ends the Loan
// first, by taking all the steps that are left.
type BorrowFunc func(db int, name []byte, it Item) Loan

// Loan is the saving of one Object. It must not use the Keyspace.
type Loan interface {
	// Step does a bounded part of the work, and reports whether that was the last.
	Step() (done bool)
	Cancel()
}

type loan struct {
	Loan
	object Object
}

// LendTo makes the snapshot pass large Objects to borrow.
func (s *Snapshot) LendTo(borrow BorrowFunc) { s.borrow = borrow }

func (s *Snapshot) lends(o Object) bool { return s.borrow != nil && o != nil && o.Size() > lendOver }

func (s *Snapshot) loanOf(o Object) int {
	return slices.IndexFunc(s.loans, func(l loan) bool { return l.object == o })
}

// stepLoan works on the loan at index i, and reports whether it has ended.
func (s *Snapshot) stepLoan(i int) bool {
	done := s.loans[i].Step()
	if done {
		s.loans = slices.Delete(s.loans, i, i+1)
	}
	return done
}

// recall ends the loan of what c holds, if it is on loan.
func (t *table) recall(c cell) {
	if s := t.cut.snapshot; len(s.loans) > 0 && c.has(flagBlob) {
		i := s.loanOf(t.blob(c).object)
		for done := i < 0; !done; {
			done = s.stepLoan(i)
		}
	}
}

// Snapshotting reports whether a snapshot is under way.
func (ks *Keyspace) Snapshotting() bool { return ks.snapshot != nil }

// StepLoans does a bounded part of saving the large Objects that are on loan, and
// reports whether there were any. Unlike [Snapshot.Step], it delivers no other key.
func (ks *Keyspace) StepLoans() bool {
	s := ks.snapshot
	if s == nil || len(s.loans) == 0 {
		return false
	}
	s.stepLoan(0)
	return true
}

// Ready reports whether a write to k would be quick. If not, it would have to save
// a large Object first. [Keyspace.StepLoans] then does that, so a writer that can
// wait should ask again after some of those.
func (db *DB) Ready(k Key) bool {
	t := db.t
	if t.cut == nil {
		return true
	}
	p, c := t.find(k)
	if c == nil || !c.has(flagBlob) || !t.cut.snapshot.lends(t.blob(c).object) {
		return true
	}
	t.saveOnce(p, c)
	return t.cut.snapshot.loanOf(t.blob(c).object) < 0
}
