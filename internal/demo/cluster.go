package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/terminal"
)

// MaxShards keeps the demo to a number of processes that a laptop can run.
const MaxShards = 16

// clusterStory kills one shard's master, and then adds a shard, under the same writer.
func (d *demo) clusterStory(ctx context.Context) error {
	d.step("Starting 3 sentinels, and a cluster of %d shards with 1 replica each", d.lab.Spec().Shards)
	if err := d.lab.Boot(ctx); err != nil {
		return err
	}
	shards, err := d.showShards(ctx)
	if err != nil {
		return err
	}
	d.showSentinels(ctx)
	w, err := d.startWriting(ctx, "ClusterClient, with ReloadState after an error")
	if err != nil {
		return err
	}
	defer w.Stop()

	old := shards[0].Master
	killed, err := d.kill(ctx, "the master of "+shards[0].Name, old, w)
	if err != nil {
		return err
	}
	d.showGap(w, killed)
	if err := old.Start(ctx); err != nil {
		return err
	}
	if _, err := d.lab.WaitCluster(ctx); err != nil {
		return err
	}
	d.line("%s was started again, and is now a replica", old.Addr)

	if err := d.addShard(ctx, w); err != nil {
		return err
	}
	w.Stop()
	d.step("Reading every acknowledged write back")
	lost, err := w.LostFromCluster(ctx)
	if err != nil {
		return err
	}
	return d.showLost(w, lost)
}

func (d *demo) addShard(ctx context.Context, w *lab.Writer) error {
	spares, err := d.lab.Spares(ctx)
	if err != nil {
		return err
	}
	d.step("Adding a shard while the writes go on: picket cluster add %s %s", spares[0].Addr, spares[1].Addr)
	began := time.Now()
	failedBefore, _ := w.Failures()
	limited, cancel := context.WithTimeout(ctx, lab.WaitLimit)
	defer cancel()
	if err := d.lab.AddShard(limited, spares...); err != nil {
		return err
	}
	took := time.Since(began)
	if err := w.WaitAcks(ctx, writesAround/4); err != nil {
		return err
	}
	if _, err := d.showShards(ctx); err != nil {
		return err
	}
	failed, _ := w.Failures()
	d.line("done in       %s, with %d failed writes", d.Paint(terminal.Bold, millis(took)), failed-failedBefore)
	d.showGap(w, began)
	return nil
}

func (d *demo) showShards(ctx context.Context) ([]lab.Shard, error) {
	shards, err := d.lab.WaitCluster(ctx)
	for _, s := range shards {
		master, replica := s.Master, s.Replicas[0]
		d.line("%-9s master %s  replica %s  %5d slots  %s", s.Name, master.Addr, replica.Addr, s.Slots.Len(),
			d.Paint(terminal.Faint, fmt.Sprintf("pid %d, pid %d", master.PID(), replica.PID())))
	}
	return shards, err
}

func (d *demo) inviteToCluster() {
	node, sentinel := d.lab.Servers[0].Addr, d.lab.Sentinels[0].Addr
	d.step("The cluster is still up")
	d.invite("Connect any Redis Cluster client to any of the nodes.",
		fmt.Sprintf("redis-cli -c -p %d set hello world", node.Port),
		fmt.Sprintf("picket status -s %s", sentinel),
		fmt.Sprintf("picket switchover shard-2 -s %s", sentinel),
		fmt.Sprintf("picket cluster remove shard-%d -s %s", d.lab.Spec().Shards+1, sentinel),
	)
}
