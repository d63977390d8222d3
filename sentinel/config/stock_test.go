package config_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/sentinel/config"
)

func TestWhatStockSentinelsWriteAndAccept(t *testing.T) {
	for name, system := range map[string]func(testing.TB) lab.System{"redis": labtest.Redis, "valkey": labtest.Valkey} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := system(t).Spec()
			spec.Password = "secret"
			l := labtest.Start(t, spec)
			s := l.Sentinels[0]
			if err := s.Do(t.Context(), "sentinel", "flushconfig").Err(); err != nil {
				t.Fatal(err)
			}
			c, err := config.Load([]string{s.ConfigFile()}, nil)
			if err != nil {
				t.Fatal(err)
			}
			g := c.Groups[0]
			if id := s.Do(t.Context(), "sentinel", "myid").Val(); c.MyID != id || c.Port != s.Addr.Port || g.Seed != l.Servers[0].Addr ||
				g.Settings.AuthPass != spec.Password || len(g.KnownReplicas) != 2 || len(g.KnownSentinels) != 2 {
				t.Errorf("got %+v with %+v", c, g)
			}
			// A stock sentinel takes any directive of the server.
			directives, err := l.Servers[0].Client().ConfigGet(t.Context(), "*").Result()
			if err != nil || len(directives) == 0 {
				t.Fatal(err)
			}
			for name := range directives {
				if _, err := config.Load([]string{"-"}, strings.NewReader(name+" no")); errors.Is(err, conf.ErrUnknown) {
					t.Error(err)
				}
			}
		})
	}
}
