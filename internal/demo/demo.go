// Package demo is "picket demo": a local group or cluster of real processes, and a
// failover to watch.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/terminal"
)

const (
	// writesAround is how many writes are acknowledged before the kill, and
	// again after the failover: about a second's worth.
	writesAround = lab.DefaultRate
	// followPause is how often new events are shown while the group stays up.
	followPause = 100 * time.Millisecond
)

// Options says how to run the demo.
type Options struct {
	// Binary is the picket program that the servers and sentinels run.
	Binary string
	// Once ends the demo after the failover, rather than when ctx ends.
	Once bool
	// Shards, if above 0, runs a cluster of that many, and then adds one.
	Shards int
	Out    io.Writer
}

// Run shows a failover. It fails if the group does not recover, or loses an
// acknowledged write. Either way it leaves no process and no file behind.
func Run(ctx context.Context, opt Options) (err error) {
	spec := lab.Picket(opt.Binary).Spec()
	if opt.Shards > 0 {
		spec = lab.Picket(opt.Binary).ClusterSpec(opt.Shards, 1, 1)
	}
	l, err := lab.New(spec)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()

	d := &demo{lab: l, screen: newScreen(opt.Out)}
	if d.dashboard, err = l.Sentinels[0].OpenHTTP(); err != nil {
		return err
	}
	var master *lab.Process
	if opt.Shards > 0 {
		err = d.clusterStory(ctx)
	} else {
		master, err = d.failOver(ctx)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("the demo was interrupted")
	case err != nil:
		return fmt.Errorf("%s\nThe demo failed: %w", l.Logs(), err)
	case opt.Once:
		return nil
	}
	since := time.Now()
	if opt.Shards > 0 {
		d.inviteToCluster()
	} else {
		d.inviteToGroup(ctx, master)
	}
	d.follow(ctx, since)
	return nil
}

type demo struct {
	lab       *lab.Lab
	dashboard group.Addr
	*screen
}

// failOver tells the story, and returns the new master.
func (d *demo) failOver(ctx context.Context) (*lab.Process, error) {
	d.step("Starting 1 master, 2 replicas and 3 sentinels")
	if err := d.lab.Boot(ctx); err != nil {
		return nil, err
	}
	old := d.lab.Servers[0]
	d.showGroup(ctx, old)

	w, err := d.startWriting(ctx, "FailoverClient")
	if err != nil {
		return nil, err
	}
	defer w.Stop()
	killed, err := d.kill(ctx, "the master", old, w)
	if err != nil {
		return nil, err
	}
	w.Stop()

	d.step("Reading every acknowledged write back")
	master, err := d.lab.WaitConverged(ctx)
	if err != nil {
		return nil, err
	}
	lost, err := w.Lost(ctx, master)
	if err != nil {
		return nil, err
	}
	d.line("new master    %s", d.Paint(terminal.Bold, master.Addr.String()))
	d.showGap(w, killed)
	return master, d.showLost(w, lost)
}

// startWriting returns a writer that has had its first writes acknowledged.
func (d *demo) startWriting(ctx context.Context, client string) (*lab.Writer, error) {
	d.step("Writing %d keys a second through a stock go-redis %s", lab.DefaultRate, client)
	w := d.lab.StartWriter(ctx, lab.WriterOptions{})
	if err := w.WaitAcks(ctx, writesAround); err != nil {
		w.Stop()
		return nil, err
	}
	d.line("%d writes acknowledged so far", len(w.Acks()))
	return w, nil
}

// kill ends a master, and shows the failover once w has got over it.
func (d *demo) kill(ctx context.Context, who string, master *lab.Process, w *lab.Writer) (killed time.Time, err error) {
	d.step("Killing %s, %s: kill -9 %d", who, master.Addr, master.PID())
	killed = time.Now()
	master.Kill()
	switched, err := d.lab.Events.Wait(ctx, killed, "+switch-master")
	if err != nil {
		return killed, err
	}
	if err := w.WaitAcks(ctx, writesAround); err != nil {
		return killed, err
	}
	for _, e := range firstReports(d.lab.Events.Since(killed)) {
		if !e.At.After(switched.At) {
			d.event(millis(e.At.Sub(killed)), e)
		}
	}
	return killed, nil
}

func (d *demo) showGap(w *lab.Writer, since time.Time) {
	d.line("write gap     %s %s", d.Paint(terminal.Bold, millis(w.Gap(since))), d.Paint(terminal.Faint, "(the longest time without an acknowledged write)"))
}

// showLost gives the verdict, which is an error if a write was lost.
func (d *demo) showLost(w *lab.Writer, lost []lab.Ack) (err error) {
	verdict := terminal.Green
	if len(lost) > 0 {
		verdict, err = terminal.Red, fmt.Errorf("%d acknowledged writes were lost", len(lost))
	}
	d.line("lost writes   %s of %d acknowledged", d.Paint(verdict, fmt.Sprint(len(lost))), len(w.Acks()))
	return err
}

func (d *demo) showGroup(ctx context.Context, master *lab.Process) {
	for _, p := range lab.Live(d.lab.Servers) {
		role := "replica"
		if p == master {
			role = "master"
		}
		d.showProcess(role, p, "")
	}
	d.showSentinels(ctx)
}

func (d *demo) showSentinels(ctx context.Context) {
	leader, _ := d.lab.Leader(ctx) // without one, no line says "Raft leader"
	for _, p := range lab.Live(d.lab.Sentinels) {
		note := ""
		if p == leader {
			note = ", Raft leader"
		}
		d.showProcess("sentinel", p, note)
	}
}

func (d *demo) showProcess(role string, p *lab.Process, note string) {
	d.line("%-9s %s  %s", role, p.Addr, d.Paint(terminal.Faint, fmt.Sprintf("pid %d%s", p.PID(), note)))
}

func (d *demo) inviteToGroup(ctx context.Context, master *lab.Process) {
	d.step("The group is still up")
	d.showGroup(ctx, master)
	d.blank()
	sentinel := d.lab.Sentinels[0].Addr
	d.invite(fmt.Sprintf("Connect any Sentinel-aware client to these sentinels, with the master name %q.", lab.MasterName),
		fmt.Sprintf("redis-cli -p %d set hello world", master.Addr.Port),
		fmt.Sprintf("redis-cli -p %d sentinel get-master-addr-by-name %s", sentinel.Port, lab.MasterName),
		fmt.Sprintf("redis-cli -p %d sentinel failover %s", sentinel.Port, lab.MasterName),
	)
}

// invite says how to connect, and what to try.
func (d *demo) invite(how string, commands ...string) {
	d.line("The dashboard is at %s", d.Paint(terminal.Cyan, "http://"+d.dashboard.String()+"/"))
	d.blank()
	d.line("%s Or try:", how)
	d.blank()
	for _, command := range commands {
		d.line("  %s", d.Paint(terminal.Cyan, command))
	}
	d.blank()
	d.line("Config files and logs are in %s.", d.lab.Dir())
	d.line("New events appear below. Press %s to stop it all and remove its files.", d.Paint(terminal.Bold, "Ctrl-C"))
	d.blank()
}

// follow shows events until ctx ends.
func (d *demo) follow(ctx context.Context, since time.Time) {
	for shown := 0; lab.Sleep(ctx, followPause) == nil; {
		events := firstReports(d.lab.Events.Since(since))
		for _, e := range events[min(shown, len(events)):] {
			d.event(e.At.Format("15:04:05.000"), e)
		}
		shown = len(events)
	}
	d.blank()
}

// firstReports drops the events that only repeat what another sentinel has
// just said.
func firstReports(events []lab.Event) []lab.Event {
	const echoWindow = time.Second
	type message struct{ channel, payload string }
	latest := map[message]lab.Event{}
	var firsts []lab.Event
	for _, e := range events {
		m := message{e.Channel, e.Payload}
		if first, ok := latest[m]; !ok || first.Sentinel == e.Sentinel || e.At.Sub(first.At) > echoWindow {
			latest[m] = e
			firsts = append(firsts, e)
		}
	}
	return firsts
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
