package sentinel

import (
	"errors"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/fixture"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/logging"
	"github.com/picket-ha/picket/internal/statefile"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/sentinel/config"
)

func TestCatalogFixtures(t *testing.T) {
	added := &entry{
		Seed: group.Addr{Host: "a.example", Port: 7000}, Added: true,
		Settings: group.Settings{
			Quorum: 3, DownAfter: time.Second, FailoverTimeout: time.Minute, ParallelSyncs: 4,
			FailoverOnCrash: true, Async: true, AuthUser: "user", AuthPass: "example",
		},
		Local: config.Local{Scripts: notify.Scripts{Notification: "/notify", ClientReconfig: "/reconfig"}, Renamed: map[string]string{"CONFIG": "C"}},
	}
	globals := config.Globals{
		ResolveHostnames: true, AnnounceHostnames: true, AnnounceIP: "s.example", AnnouncePort: 7001,
		User: "peer", Pass: "example", LogLevel: logging.Warning,
	}
	fixture.Each(t, catalogFormat, func(t *testing.T, dir string) {
		c := startWith(t, dir, twoGroups)
		if err := errors.Join(c.add("added", added), c.change("removed", func(entry) *entry { return nil }), c.setGlobals(globals)); err != nil {
			t.Fatal(err)
		}
	}, func(t *testing.T, dir string) {
		c := startWith(t, dir, twoGroups)
		if !c.entry("added").equal(added) || c.entry("removed") != nil || c.entry("kept") == nil || c.globals() != globals {
			t.Errorf("got %+v in %+v, and %+v", c.entry("added"), c.groups, c.globals())
		}
	})
	for _, files := range []string{"globals.json", "groups/*"} {
		if _, err := openCatalog(fixture.Newer(t, catalogFormat, files), new(config.Config)); !errors.Is(err, statefile.ErrNewer) {
			t.Errorf("a newer format of %s: %v", files, err)
		}
	}
}
