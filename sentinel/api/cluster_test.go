package api

import (
	"context"
	"testing"

	"github.com/picket-ha/picket/internal/shard"
)

func (f *fake) Reshard(_ context.Context, req shard.Request) (*shard.Map, error) {
	return &shard.Map{ID: "m", Serial: 1}, f.record("reshard", req.Action, req.DryRun)
}

func TestCluster(t *testing.T) {
	f := newFake()
	s := start(t, f, "")
	const shown = `${"id":"m","serial":1,"shards":null}`
	stranger, local := dial(t, s.remote), dial(t, s.local)
	stranger.expect(`picket cluster '{"action":"show"}'`, shown)
	stranger.expect(`picket cluster '{"action":"rebalance","dryRun":true}'`, "-DENIED")
	local.expect(`picket cluster '{"action":"rebalance","dryRun":true}'`, shown)
	local.expect(`picket cluster '{"action":"rebalance","dry":true}'`, `-ERR malformed request: json: unknown field "dry"`)
	local.expect(`picket cluster '{"action":"rebalance"}{}'`, "-ERR malformed request: more follows")
	local.expect(`picket cluster '{"settings":{"authPass":"a"b"}}'`, "-ERR malformed request: invalid JSON at byte")
	local.expect(`picket cluster '{"action":"add","shards":[{"name":"a","master":"db.example:1"}]}'`, "-ERR db.example is no IP address")
	if got := f.called(); got != "reshard show false; reshard rebalance true" {
		t.Errorf("the backend was called with %q", got)
	}
}
