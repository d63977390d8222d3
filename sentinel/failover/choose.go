package failover

import (
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// choose commits the promotion of one of candidates, and returns it. That is
// the preferred one if no other has more data. Otherwise it is the one with the
// most, as a relay to the preferred.
func (p *plan) choose(candidates []holder) (chosen holder, ok bool) {
	if len(candidates) == 0 {
		p.because(Reason{Kind: NoGoodReplica})
		return holder{}, false
	}
	chosen = slices.MinFunc(candidates, ahead)
	best, found := p.preferred(p.welcome(candidates))
	var target group.Addr
	switch {
	case found && best.position == chosen.position:
		chosen = best
	case found && (canResume(best.info, chosen.info) || !chosen.fit()):
		target = best.Addr
	case found && p.shunned(chosen.node):
		chosen = best
	case !chosen.fit():
		// No candidate may stay, so the data goes on to any node that may.
		others := filter(p.nodes, (*node).eligible)
		if len(others) == 0 {
			p.because(Reason{Kind: NoGoodReplica})
			return holder{}, false
		}
		target = others[0].Addr
	}
	next := p.seat(chosen.identity())
	next.Failover.Phase, next.Failover.Target, next.Failover.Unfit = group.Promoting, target, !chosen.fit()
	return chosen, true
}

// welcome leaves the shunned out of candidates, unless they are all there is.
func (p *plan) welcome(candidates []holder) []holder {
	others := slices.DeleteFunc(slices.Clone(candidates), func(c holder) bool { return p.shunned(c.node) })
	if len(others) == 0 {
		return candidates
	}
	return others
}

// preferred returns the candidate that should end up as the master: the one
// that was asked for, or the announced master if it has lost nothing, or the
// best by Sentinel's ranking.
func (p *plan) preferred(candidates []holder) (best holder, found bool) {
	furthest := slices.MinFunc(candidates, ahead).position
	for _, c := range candidates {
		asked := c.Addr == p.rec.Failover.Target && p.rec.Failover.Cause == group.CauseRequested
		switch {
		case asked && c.fit(), c.announced && c.position == furthest && !c.diskFailing():
			return c, true
		case c.info.Priority > 0 && (!found || prefer(c, best) < 0):
			best, found = c, true
		}
	}
	return best, found
}
