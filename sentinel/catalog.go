package sentinel

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/statefile"
	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/config"
)

// catalogFormat is the version of the catalog's files.
const catalogFormat = 1

// entry is what this sentinel has been told of one group. It is never changed.
type entry struct {
	Seed     group.Addr     `json:"seed"`
	Settings group.Settings `json:"settings"`
	Local    config.Local   `json:"local"`
	// Added says that it came from SENTINEL MONITOR.
	Added bool `json:"added,omitempty"`
	// Shard says that it came from the slot map, and goes with it. Only Local counts then.
	Shard bool `json:"shard,omitempty"`
}

// storedGroup is a group that a command has changed. File is what the config
// file said at the time, by which a later edit is recognised. Either entry is
// nil for a group that is absent.
type storedGroup struct {
	Name    string `json:"name"`
	File    *entry `json:"file"`
	Current *entry `json:"current"`
}

type storedGlobals struct {
	File    config.Globals `json:"file"`
	Current config.Globals `json:"current"`
}

// catalog is the config file as commands have amended it. Stock Sentinel writes
// such changes into the file. Here they are kept beside the Raft log, and an
// edit of the file wins over them at the next start.
type catalog struct {
	dir  string
	cfg  *config.Config
	file map[string]*config.Group

	saving sync.Mutex // held across a change, which writes to disk
	mu     sync.RWMutex
	groups map[string]*entry
	global config.Globals
}

func openCatalog(dir string, cfg *config.Config) (*catalog, error) {
	c := &catalog{dir: dir, cfg: cfg, file: map[string]*config.Group{}, groups: map[string]*entry{}, global: cfg.Globals}
	for _, g := range cfg.Groups {
		c.file[g.Name] = g
		c.groups[g.Name] = c.fileEntry(g.Name)
	}
	if err := os.MkdirAll(filepath.Join(dir, "groups"), 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(filepath.Join(dir, "groups"))
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		if filepath.Ext(f.Name()) == ".json" {
			if err := c.loadGroup(filepath.Join(dir, "groups", f.Name())); err != nil {
				return nil, err
			}
		}
	}
	return c, c.loadGlobals()
}

func (c *catalog) fileEntry(name string) *entry {
	g := c.file[name]
	if g == nil {
		return nil
	}
	return &entry{Seed: g.Seed, Settings: g.Settings, Local: g.Local}
}

func (e *entry) equal(o *entry) bool {
	if e == nil || o == nil {
		return e == o
	}
	return e.Seed == o.Seed && e.Settings == o.Settings && e.Added == o.Added &&
		e.Local.Scripts == o.Local.Scripts && maps.Equal(e.Local.Renamed, o.Local.Renamed)
}

func (c *catalog) loadGroup(path string) error {
	stored, err := statefile.Read[storedGroup](path, catalogFormat)
	if err != nil {
		return err
	}
	was, now, e := stored.File, c.fileEntry(stored.Name), stored.Current
	switch {
	case was.equal(now):
		c.put(stored.Name, e)
		return nil
	case was == nil || now == nil || e == nil:
		e = now
	default:
		group.Edit(&e.Seed, was.Seed, now.Seed)
		group.Edit(&e.Local.Scripts.Notification, was.Local.Scripts.Notification, now.Local.Scripts.Notification)
		group.Edit(&e.Local.Scripts.ClientReconfig, was.Local.Scripts.ClientReconfig, now.Local.Scripts.ClientReconfig)
		e.Settings = e.Settings.Edited(was.Settings, now.Settings)
		if !maps.Equal(was.Local.Renamed, now.Local.Renamed) {
			e.Local.Renamed = now.Local.Renamed
		}
	}
	return c.save(stored.Name, e)
}

func (c *catalog) loadGlobals() error {
	stored, err := statefile.Read[storedGlobals](filepath.Join(c.dir, "globals.json"), catalogFormat)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	g, was, now := stored.Current, stored.File, c.cfg.Globals
	group.Edit(&g.ResolveHostnames, was.ResolveHostnames, now.ResolveHostnames)
	group.Edit(&g.AnnounceHostnames, was.AnnounceHostnames, now.AnnounceHostnames)
	group.Edit(&g.AnnounceIP, was.AnnounceIP, now.AnnounceIP)
	group.Edit(&g.AnnouncePort, was.AnnouncePort, now.AnnouncePort)
	group.Edit(&g.User, was.User, now.User)
	group.Edit(&g.Pass, was.Pass, now.Pass)
	group.Edit(&g.LogLevel, was.LogLevel, now.LogLevel)
	return c.setGlobals(g)
}

// entry returns nil for a group that this sentinel does not watch.
func (c *catalog) entry(name string) *entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.groups[name]
}

func (c *catalog) names() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.groups))
}

// leastQuorum is how many sentinels may found a cluster, or 0 with no group.
func (c *catalog) leastQuorum() (least int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, e := range c.groups {
		if !e.Shard && (least == 0 || e.Settings.Quorum < least) {
			least = e.Settings.Quorum
		}
	}
	return least
}

func (c *catalog) add(name string, e *entry) error {
	c.saving.Lock()
	defer c.saving.Unlock()
	if c.entry(name) != nil {
		return api.ErrDuplicate
	}
	return c.save(name, e)
}

// change replaces an entry with what edit makes of a copy, or with nil.
func (c *catalog) change(name string, edit func(entry) *entry) error {
	c.saving.Lock()
	defer c.saving.Unlock()
	old := c.entry(name)
	if old == nil {
		return api.ErrNoSuchGroup
	}
	if e := edit(*old); !e.equal(old) {
		return c.save(name, e)
	}
	return nil
}

func (c *catalog) save(name string, e *entry) (err error) {
	// A name may hold anything but spaces, so it is no file name.
	path := filepath.Join(c.dir, "groups", fmt.Sprintf("%x.json", sha256.Sum224([]byte(name))))
	if file := c.fileEntry(name); e.equal(file) {
		err = statefile.Remove(path)
	} else {
		err = statefile.Write(path, catalogFormat, storedGroup{Name: name, File: file, Current: e})
	}
	if err == nil {
		c.put(name, e)
	}
	return err
}

func (c *catalog) put(name string, e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e == nil {
		delete(c.groups, name)
	} else {
		c.groups[name] = e
	}
}

func (c *catalog) globals() config.Globals {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.global
}

func (c *catalog) setGlobals(g config.Globals) error {
	c.saving.Lock()
	defer c.saving.Unlock()
	if err := statefile.Write(filepath.Join(c.dir, "globals.json"), catalogFormat, storedGlobals{File: c.cfg.Globals, Current: g}); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.global = g
	return nil
}

// draft returns the record that stands for a group until the sentinels have one.
func (c *catalog) draft(name string, e *entry) *group.Record {
	rec := group.NewRecord(name, e.Seed, e.Settings)
	if g := c.file[name]; g != nil && !e.Added {
		rec.Epoch, rec.Term, rec.Announced.Epoch = g.ConfigEpoch, g.ConfigEpoch, g.ConfigEpoch
		for _, known := range g.KnownSentinels {
			rec.Stock = append(rec.Stock, group.StockSentinel{Addr: known.Addr, ID: known.ID})
		}
		for _, addr := range g.KnownReplicas {
			if _, known := rec.Node(addr); !known {
				rec.Replicas = append(rec.Replicas, group.Node{Addr: addr})
			}
		}
	}
	return rec
}
