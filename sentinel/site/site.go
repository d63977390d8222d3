// Package site is what a sentinel shows on its HTTP port: checks, metrics, the
// documents of package status, and a dashboard that is drawn from those.
package site

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/web"
)

// defaultLast is how many entries /events gives unless it is asked for more.
const defaultLast = 1000

//go:embed dashboard
var files embed.FS

// Sentinel is what the site shows. Its methods are called concurrently.
type Sentinel interface {
	// Status has the named groups, or all if none is named.
	Status(names ...string) status.Cluster
	// Freshen brings what Status says of them up to date, if that is cheap.
	Freshen(ctx context.Context, names ...string)
	History(status.Query) status.History
	// OnEntry has take called with each new entry of the history.
	OnEntry(take func(status.Entry))
}

// New returns the site of s, whose history must not have begun. gate admits those
// who may run a subcommand of PICKET.
func New(s Sentinel, gate func(subcommand string) web.Gate) *web.Site {
	site, counts, mayLook := new(web.Site), &tally{byGroup: map[string]changes{}}, gate("status")
	s.OnEntry(counts.add)
	look := func(ctx context.Context) status.Cluster {
		s.Freshen(ctx)
		return s.Status()
	}
	cluster := func() status.Cluster { return s.Status("") } // no group has that name
	site.Check("/livez", func(context.Context) error { return nil })
	site.Check("/readyz", func(context.Context) error { return ready(cluster()) })

	site.Page("/status", mayLook, web.JSON(func(ctx context.Context) (status.Cluster, error) { return look(ctx), nil }))
	site.Page("/metrics", mayLook, web.Metrics(metrics(), func(ctx context.Context) (*scrape, error) { return counts.scrape(look(ctx)), nil }))
	site.Page("/events", gate("history"), web.Queried(parseQuery, s.History))
	for path, name := range map[string]string{"/{$}": "index.html", "/app.js": "app.js", "/app.css": "app.css", "/icon.svg": "icon.svg"} {
		site.Page(path, mayLook, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.ServeFileFS(w, r, files, "dashboard/"+name)
		}))
	}
	return site
}

// ready returns nil if the sentinel counts towards a majority that has a
// leader, so that a rolling restart may go on to the next.
func ready(c status.Cluster) error {
	switch {
	case c.ID == "":
		return errors.New("not in a cluster yet")
	case c.Leader == "":
		return errors.New("no leader")
	case !slices.ContainsFunc(c.Sentinels, func(s status.Sentinel) bool { return s.ID == c.Self && s.Voter }):
		return errors.New("not a voter yet")
	}
	return nil
}

func parseQuery(raw string) (status.Query, error) {
	q := status.Query{Last: defaultLast}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return q, err
	}
	for name := range values {
		switch value := values.Get(name); name {
		case "group":
			q.Group = value
		case "failovers":
			q.Failovers, err = conf.ParseBool(value)
		case "last":
			q.Last, err = conf.ParseInt(value, 1, math.MaxInt32)
		case "after":
			var after int64
			after, err = conf.ParseInt[int64](value, 0, math.MaxInt64)
			q.After = uint64(after)
		default:
			err = errors.New("the parameters are group, failovers, last and after")
		}
		if err != nil {
			return q, fmt.Errorf("%.40q: %w", name, err)
		}
	}
	return q, nil
}
