package config

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/server/disk"
)

// Snapshots is the settings of the RDB file.
type Snapshots struct {
	// Disk holds the data files. It has no directive: only tests change it.
	Disk disk.FS
	// DumpFile is the file's name in dir. Empty means that there is no file.
	DumpFile  string
	SaveRules []SaveRule
	// StopWrites refuses writes while the rules call for saves that fail.
	StopWrites  bool
	Compression bool
	Checksum    bool
	// How SIGTERM and SIGINT shut the server down.
	OnTerminate, OnInterrupt ShutdownOptions
}

// SaveRule calls for a save once both its parts have passed since the last.
type SaveRule struct {
	After   time.Duration
	Changes int64
}

func defaultSnapshots() Snapshots {
	return Snapshots{
		Disk: disk.OS{}, DumpFile: "dump.rdb", StopWrites: true, Compression: true, Checksum: true,
		SaveRules: []SaveRule{{time.Hour, 1}, {5 * time.Minute, 100}, {time.Minute, 10000}},
	}
}

// Saves reports whether the server saves without being asked.
func (s *Snapshots) Saves() bool { return len(s.SaveRules) > 0 && s.DumpFile != "" }

func (s *Snapshots) snapshotTable() conf.Table {
	return conf.Table{
		{Name: "save", Adds: true, Value: conf.Value{Words: true, Get: s.ruleWords, Set: s.setRules}},
		{Name: "dbfilename", Fixed: true, Value: conf.Checked(&s.DumpFile, fileName)},
		{Name: "stop-writes-on-bgsave-error", Value: conf.Bool(&s.StopWrites)},
		{Name: "rdbcompression", Value: conf.Bool(&s.Compression)},
		{Name: "rdbchecksum", Fixed: true, Value: conf.Bool(&s.Checksum)},
		{Name: "shutdown-on-sigterm", Value: s.OnTerminate.value()},
		{Name: "shutdown-on-sigint", Value: s.OnInterrupt.value()},
	}
}

func fileName(name string) (string, error) {
	if strings.ContainsAny(name, "/\\\x00") || name == "." || name == ".." {
		return "", errors.New("must be a file's name, not a path: the directory is set by dir")
	}
	return name, nil
}

func (s *Snapshots) ruleWords() (words []string) {
	for _, rule := range s.SaveRules {
		words = append(words, strconv.FormatInt(int64(rule.After/time.Second), 10), strconv.FormatInt(rule.Changes, 10))
	}
	if words == nil {
		return []string{""}
	}
	return words
}

// setRules takes the arguments of all lines. An empty one cancels those before it.
func (s *Snapshots) setRules(args []string) error {
	var words []string
	for _, arg := range args {
		if words = append(words, strings.Fields(arg)...); arg == "" {
			words = nil
		}
	}
	if len(words)%2 != 0 {
		return errors.New(`takes pairs of seconds and changes, or "" for no saves`)
	}
	var rules []SaveRule
	for pair := range slices.Chunk(words, 2) {
		var rule SaveRule
		if err := seconds(&rule.After, 1).Set(pair[:1]); err != nil {
			return err
		}
		if err := conf.Int(&rule.Changes, 0, math.MaxInt64).Set(pair[1:]); err != nil {
			return err
		}
		rules = append(rules, rule)
	}
	s.SaveRules = rules
	return nil
}

// ShutdownOptions are those of SHUTDOWN.
type ShutdownOptions struct{ Save, NoSave, Now, Force bool }

var shutdownWords = []string{"save", "nosave", "now", "force"}

func (o *ShutdownOptions) flags() []*bool { return []*bool{&o.Save, &o.NoSave, &o.Now, &o.Force} }

// Add sets an option by name. It reports false for a word that is none, or that
// contradicts an earlier one.
func (o *ShutdownOptions) Add(word string) bool {
	i := slices.Index(shutdownWords, strings.ToLower(word))
	if i >= 0 {
		*o.flags()[i] = true
	}
	return i >= 0 && (!o.Save || !o.NoSave)
}

func (o *ShutdownOptions) value() conf.Value {
	const none = "default"
	return conf.Value{
		Words: true,
		Get: func() (words []string) {
			for i, set := range o.flags() {
				if *set {
					words = append(words, shutdownWords[i])
				}
			}
			if words == nil {
				return []string{none}
			}
			return words
		},
		Set: func(args []string) error {
			var next ShutdownOptions
			for _, arg := range args {
				if !strings.EqualFold(arg, none) && !next.Add(arg) {
					return errors.New("takes default, or any of now, force and one of save and nosave")
				}
			}
			*o = next
			return nil
		},
	}
}
