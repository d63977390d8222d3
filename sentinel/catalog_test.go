package sentinel

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/config"
)

const twoGroups = "sentinel monitor kept 10.0.0.1 6379 2\nsentinel monitor removed 10.0.0.2 6379 2\n"

func startWith(t *testing.T, dir, file string) *catalog {
	t.Helper()
	cfg, err := config.Load([]string{"-"}, strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	c, err := openCatalog(dir, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestCommandsOutlastARestartButNotAnEdit(t *testing.T) {
	dir := t.TempDir()
	c := startWith(t, dir, twoGroups)
	added := &entry{Seed: addrA, Settings: group.DefaultSettings(1), Added: true}
	globals := c.globals()
	globals.User, globals.AnnounceIP = "peer", "10.9.9.9"
	if err := errors.Join(
		c.add("../Odd.Name", added),
		c.change("removed", func(entry) *entry { return nil }),
		c.change("kept", func(e entry) *entry { e.Settings.DownAfter, e.Settings.ParallelSyncs = time.Second, 4; return &e }),
		c.setGlobals(globals),
	); err != nil {
		t.Fatal(err)
	}
	if err := c.add("kept", added); !errors.Is(err, api.ErrDuplicate) {
		t.Errorf("adding a group twice: %v", err)
	}

	c = startWith(t, dir, twoGroups)
	if !c.entry("../Odd.Name").equal(added) || c.entry("removed") != nil || c.entry("kept").Settings.ParallelSyncs != 4 || c.globals() != globals {
		t.Errorf("after a restart: %+v, %+v", c.groups, c.globals())
	}

	c = startWith(t, dir, twoGroups+"sentinel parallel-syncs kept 2\nsentinel parallel-syncs removed 2\nsentinel announce-ip 10.8.8.8\n")
	if s := c.entry("kept").Settings; s.ParallelSyncs != 2 || s.DownAfter != time.Second || c.entry("removed") == nil {
		t.Errorf("after an edit: %+v", c.groups)
	}
	if g := c.globals(); g.AnnounceIP != "10.8.8.8" || g.User != "peer" {
		t.Errorf("after an edit: %+v", g)
	}

	if c = startWith(t, dir, ""); c.entry("kept") != nil || c.leastQuorum() != 1 {
		t.Errorf("after the file was emptied: %+v", c.groups)
	}
}
