package sentinel

import (
	"context"
	"slices"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/stock"
)

// Vote implements api.Backend.
func (s *supervisor) Vote(name string, asked stock.Vote) stock.Vote {
	v, ok := s.Group(name)
	if !ok || !v.Record.Deferred() {
		return stock.Vote{}
	}
	// The sentinel whose file this one has may have voted already.
	spent := v.Record.Announced.Epoch
	if g := s.catalog.file[name]; g != nil {
		spent = max(spent, g.LeaderEpoch)
	}
	stands, granted, err := s.migration.ledger.Vote(name, asked, spent)
	if err != nil {
		s.log.Error().Err(err).Str("group", name).Msg("cannot store a vote, and so gives none")
	}
	if granted {
		master := subject(v.Record)
		s.notifier.Emit(master.NewEpoch(stands.Epoch), master.Vote(group.SentinelID(stands.Leader), stands.Epoch))
		// Whichever picket sentinel takes over must know of this epoch.
		s.tell(name, func(m *mailbox) { m.hello = true })
	}
	return stands
}

// withStock adds a group's stock sentinels to its picket ones.
func withStock(peers []api.Peer, members []election.Member, sentinels []stock.Sentinel) []api.Peer {
	for _, m := range members {
		if displaced(m, sentinels) {
			peers = slices.DeleteFunc(peers, func(p api.Peer) bool { return p.ID == m.ID })
		}
	}
	for _, s := range sentinels {
		if !s.Met {
			continue
		}
		seen := group.Observation{Connected: s.Standing.Alive(), LastOK: s.LastSign}
		switch s.Standing {
		case stock.Silent:
			seen.Health, seen.DownSince, seen.Problem = group.Down, s.LastSign, "no reply and no hello"
		case stock.Unable:
			seen.Health, seen.Problem = group.Up, "it fails CKQUORUM"
		case stock.Able, stock.Doubtful:
			seen.Health = group.Up
		}
		peers = append(peers, api.Peer{ID: group.SentinelID(s.ID), Addr: s.Addr, Seen: seen, Stock: true, Electable: s.Standing == stock.Able})
	}
	return peers
}

// forgetStock drops a stock sentinel from the groups that defer to it, and
// reports whether there were any. The last one is dropped only by a takeover.
func (s *supervisor) forgetStock(ctx context.Context, id group.SentinelID) (found bool, err error) {
	named := func(l group.StockSentinel) bool { return l.ID == string(id) }
	for _, rec := range s.raft.Records() {
		if !slices.ContainsFunc(rec.Stock, named) {
			continue
		}
		found = true
		err = s.amend(ctx, rec.Name, func(r *group.Record) (*group.Record, error) {
			next := r.Clone()
			if next.Stock = slices.DeleteFunc(next.Stock, named); !next.Deferred() {
				return nil, nil
			}
			return next, nil
		})
		if err != nil {
			break
		}
	}
	return found, err
}
