package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/server/insync"
)

// Why a check fails. Anyone may read these.
var (
	errNoData     = errors.New("serving no data yet")
	errLeaving    = errors.New("shutting down")
	errChanging   = errors.New("the master is being changed")
	errNotMaster  = errors.New("not the master")
	errNotReplica = errors.New("not a replica")
	errLinkDown   = errors.New("the link to the master is down")
	errNotInSync  = errors.New("not in the in-sync set")
)

// masterCheck asks whether this node is the master. It is a read that touches
// no key: it passes only where and when the reply to a GET could be sent.
type masterCheck struct {
	ctx     context.Context
	gate    insync.Gate
	verdict chan<- error
}

// CheckMaster sends one verdict, unless ctx ends first. verdict must have room.
func (e *Engine) CheckMaster(ctx context.Context, verdict chan<- error) {
	e.newBatch() // a time from before the question would pass for one inside the lease
	e.checks = append(e.checks, masterCheck{ctx, e.node.Read(e.uptime()), verdict})
}

// answerChecks ends the checks whose gates have opened, or never will.
func (e *Engine) answerChecks() {
	e.checks = slices.DeleteFunc(e.checks, func(c masterCheck) bool {
		err := e.serving()
		if err == nil && !e.isMaster() {
			err = errNotMaster
		}
		// The zero gate is open, so one from before a promotion says nothing.
		if err == nil && e.node.Enrolled() && c.gate.At == 0 {
			err = errChanging
		}
		if err == nil && (e.node.Admit(e.uptime()) != insync.Run || !e.node.Open(c.gate)) {
			return c.ctx.Err() != nil
		}
		c.verdict <- err
		return true
	})
}

// serving returns nil if the node runs reads in the role that it has.
func (e *Engine) serving() error {
	switch stance := e.node.Stance(); {
	case e.roleRefusal(command.ReadOnly|command.Stale) != "":
		return errNoData
	case stance == group.StanceFenced || stance == group.StanceDraining:
		return errChanging
	}
	return nil
}

// CheckReplica returns nil on a replica that is following its master.
func (e *Engine) CheckReplica() error {
	if e.isMaster() {
		return errNotReplica
	}
	return e.CheckReady()
}

// CheckReady returns nil if the node does its part in the group, so that a
// rolling restart may go on to the next.
func (e *Engine) CheckReady() error {
	switch err := e.serving(); {
	case err != nil:
		return err
	case e.shutdown != nil:
		return errLeaving
	case e.isMaster():
		return nil
	case !e.upstream.up():
		return errLinkDown
	case e.node.Enrolled() && !e.node.Order().Set.Has(e.runID):
		return errNotInSync
	}
	return nil
}
