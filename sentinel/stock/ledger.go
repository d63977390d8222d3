package stock

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/statefile"
)

const ledgerFormat = 1

// Vote names the stock sentinel that may lead the failover of one epoch.
type Vote struct {
	Leader string `json:"leader"`
	Epoch  uint64 `json:"epoch"`
}

// Page is what the ledger holds of one group.
type Page struct {
	Vote  Vote               `json:"vote,omitzero"`
	Claim group.Announcement `json:"claim,omitzero"`
}

// Ledger is what a sentinel has promised to stock sentinels and learnt from
// them. It is safe for concurrent use, and reading never waits for the disk.
type Ledger struct {
	path   string
	saving sync.Mutex
	pages  atomic.Pointer[map[string]Page] // replaced, never edited
}

// OpenLedger reads the ledger in dir, if there is one.
func OpenLedger(dir string) (*Ledger, error) {
	l := &Ledger{path: filepath.Join(dir, "stock.json")}
	pages, err := statefile.Read[map[string]Page](l.path, ledgerFormat)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	l.pages.Store(&pages)
	return l, nil
}

// Page returns what is stored of a group.
func (l *Ledger) Page(name string) Page { return (*l.pages.Load())[name] }

// Vote grants asked if its epoch is above spent and above every earlier vote of
// the group, once that is on disk. It returns the vote that now stands.
func (l *Ledger) Vote(name string, asked Vote, spent uint64) (stands Vote, granted bool, err error) {
	granted, err = l.edit(name, func(p *Page) {
		if asked.Epoch > max(p.Vote.Epoch, spent) {
			p.Vote = asked
		}
		stands = p.Vote
	})
	if err != nil {
		return Vote{}, false, err
	}
	return stands, granted, nil
}

// SetClaim stores the master that a group follows, or that it follows none.
func (l *Ledger) SetClaim(name string, claim group.Announcement) error {
	_, err := l.edit(name, func(p *Page) { p.Claim = claim })
	return err
}

func (l *Ledger) edit(name string, change func(*Page)) (changed bool, err error) {
	l.saving.Lock()
	defer l.saving.Unlock()
	page := l.Page(name)
	if change(&page); page == l.Page(name) {
		return false, nil
	}
	pages := map[string]Page{}
	maps.Copy(pages, *l.pages.Load())
	if pages[name] = page; page == (Page{}) {
		delete(pages, name)
	}
	if err := statefile.Write(l.path, ledgerFormat, pages); err != nil {
		return false, err
	}
	l.pages.Store(&pages)
	return true, nil
}
