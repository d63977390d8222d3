package integration

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/status"
)

func addrWords(procs ...*lab.Process) string { return " " + strings.Join(lab.Addrs(procs), " ") }

// unformed starts the processes of a cluster, and leaves the rest to picket cluster create.
func unformed(t *testing.T, spec lab.Spec) webRig {
	r := unstartedWeb(t, spec)
	must(t, r.StartAll(r.ctx))
	r.leader()
	return r
}

// fillShard gives a shard that owns every slot some keys, and a function.
func (r rig) fillShard(master *lab.Process, keys int) {
	client := master.Client()
	defer client.Close()
	pipe := client.Pipeline()
	for i := range keys {
		pipe.Set(r.ctx, strconv.Itoa(i), i, 0)
	}
	pipe.FunctionLoad(r.ctx, "#!lua name=lib\nredis.register_function('seven', function() return 7 end)")
	_, err := pipe.Exec(r.ctx)
	must(r.t, err)
}

func TestClusterCommands(t *testing.T) {
	t.Parallel()
	spec := labtest.Picket(t).ClusterSpec(1, 1, 1)
	spec.Password = "s3 cret"
	spec.Servers[2].Config = []string{"sentinel-managed yes"}
	spec.Servers = slices.Concat(spec.Servers, lab.Nodes(1, spec.Servers[0].Command, "cluster-enabled no"))
	r := unformed(t, spec)
	asked, first, second, plain := r.Sentinels[0], r.Servers[:2], r.Servers[2:4], r.Servers[4]
	metrics, file := r.url(asked, "/metrics"), filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(file, []byte(spec.Password+"\r\n"), 0o600))
	create, add := "cluster create --node-password-file "+file, "cluster add --node-password-file "+file

	r.tool(asked, "cluster rebalance", 1, "no cluster")
	r.tool(asked, "cluster create"+addrWords(first...), 1, "PICKET_NODE_PASSWORD")
	r.tool(asked, create+addrWords(first[0]), 1, "1 is no multiple")
	plain.Kill()
	r.tool(asked, create+addrWords(first[0], plain), 1, quoted(plain)+": connection refused")
	r.up(plain)
	r.tool(asked, create+addrWords(first[0], plain, first[0], first[1]), 1, "nothing was changed", quoted(plain)+": it is not in cluster mode", "named twice")
	r.tool(asked, create+" --dry-run"+addrWords(first...), 0, "shard-1 +"+quoted(first[0])+" +"+quoted(first[1])+" +0-16383", "on its master's host", "dry run")
	if info, err := first[1].Info(r.ctx); err != nil || info.IsReplica {
		t.Fatalf("after a dry run: %+v, %v", info, err)
	}
	r.tool(asked, create+addrWords(first...), 0, "All 16,384 slots are served")
	r.fillShard(first[0], 1000)
	r.tool(asked, create+addrWords(first...), 0, "in the cluster already")
	r.tool(asked, create+addrWords(second...), 1, "picket cluster add")
	r.tool(asked, add+addrWords(second[0], first[1]), 1, "belongs to the group shard-1")

	r.tool(asked, add+" --dry-run"+addrWords(second...), 0, "shard-1 +shard-2 +8,192")
	r.tool(asked, add+" --no-rebalance"+addrWords(second...), 0, "No slots were moved")
	if got := r.do(second[0], "FCALL", "seven", 0); got != int64(7) {
		t.Errorf("the new shard's function returns %v", got)
	}
	r.interruptRebalance(asked, second)
	r.tool(asked, "cluster cancel --dry-run", 0, "moves of 8,192 slots")
	r.up(second...)
	r.tool(asked, add+addrWords(second...), 0, "in the cluster already", `shard-2 .* serving +8,192`)
	r.tool(asked, "status --wait 1m", 0, "Cluster: 2 shards", "shard-2: sync")
	page := awaitPage(t, metrics, 200, `^picket_shard_slots{group="shard-2"} 8192$`, `^picket_shard_keys{group="shard-2"} \d{3}$`, `^picket_cluster_unserved_slots 0$`)
	awaitPage(t, r.url(second[1], ":s3%20cret@/metrics"), 200, `^picket_server_slots 8192$`)
	for _, name := range regexp.MustCompile(`picket_cluster_\w+`).FindAllString(example(t, "prometheus/alerts.yml"), -1) {
		wantText(t, page, `(?m)^`+name+`\b`)
	}

	r.tool(asked, "cluster remove shard-9", 1, "the shards are shard-1, shard-2")
	r.tool(asked, "cluster remove shard-1 shard-2", 1, "at least one shard must stay")
	r.tool(asked, "cluster remove"+addrWords(first[1]), 0, "Removing shard-1", "Moved 8,192 slots", "Cluster: 1 shard\n")
	r.tool(asked, add+" --shard shard-2"+addrWords(first...), 0, "shard-2 has .* in sync")
	awaitPage(t, metrics, 200, `^picket_shard_keys{group="shard-2"} 1000$`)
	r.tool(asked, "status --wait 1m", 0, `shard-2 .* serving +1,000 +16,384`, `(?s)(replica +up +yes.*){3}`)
}

// interruptRebalance kills a shard, and presses Ctrl-C while its slots wait to move.
func (r rig) interruptRebalance(asked *lab.Process, target []*lab.Process) {
	lab.Kill(target...)
	r.waitStatus(asked, "the shard to be down", func(c status.Cluster) bool { return !c.SlotMap.Shards[1].Serving })
	cmd := command(r.t, "cluster", "rebalance", "--sentinel", asked.Addr.String())
	pipe, err := cmd.StdoutPipe()
	must(r.t, err)
	cmd.Stderr = cmd.Stdout
	must(r.t, cmd.Start())
	reader := bufio.NewReader(pipe)
	for line := ""; !strings.HasPrefix(line, "Waiting: shard-1 to shard-2: "); {
		line, err = reader.ReadString('\n')
		must(r.t, err)
	}
	must(r.t, cmd.Process.Signal(os.Interrupt))
	rest, _ := io.ReadAll(reader)
	if cmd.Wait() == nil {
		r.t.Error("an interrupted rebalance has succeeded")
	}
	wantText(r.t, string(rest), "the sentinels carry on", "picket cluster cancel")
	r.tool(asked, "status", 2, "8,192 slots to move", "shard-2 .* down", "shard-1 +shard-2 .* queued")
}
