// Package demo is "picket demo": a local group of real processes, and a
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
	Out  io.Writer
}

// Run shows a failover. It fails if the group does not recover, or loses an
// acknowledged write. Either way it leaves no process and no file behind.
func Run(ctx context.Context, opt Options) (err error) {
	l, err := lab.New(lab.Picket(opt.Binary).Spec())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()

	d := &demo{lab: l, screen: newScreen(opt.Out)}
	if d.dashboard, err = l.Sentinels[0].OpenHTTP(); err != nil {
		return err
	}
	master, err := d.failOver(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("the demo was interrupted")
	case err != nil:
		return fmt.Errorf("%s\nThe demo failed: %w", l.Logs(), err)
	case !opt.Once:
		d.stayUp(ctx, master)
	}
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

	d.step("Writing %d keys a second through a stock go-redis FailoverClient", lab.DefaultRate)
	w := d.lab.StartWriter(ctx, lab.WriterOptions{})
	defer w.Stop()
	if err := w.WaitAcks(ctx, writesAround); err != nil {
		return nil, err
	}
	d.line("%d writes acknowledged so far", len(w.Acks()))

	d.step("Killing the master, %s: kill -9 %d", old.Addr, old.PID())
	killed := time.Now()
	old.Kill()
	switched, err := d.lab.Events.Wait(ctx, killed, "+switch-master")
	if err != nil {
		return nil, err
	}
	if err := w.WaitAcks(ctx, writesAround); err != nil {
		return nil, err
	}
	w.Stop()
	for _, e := range firstReports(d.lab.Events.Since(killed)) {
		if !e.At.After(switched.At) {
			d.event(millis(e.At.Sub(killed)), e)
		}
	}
	return d.verify(ctx, w, killed)
}

func (d *demo) verify(ctx context.Context, w *lab.Writer, killed time.Time) (*lab.Process, error) {
	d.step("Reading every acknowledged write back")
	master, err := d.lab.WaitConverged(ctx)
	if err != nil {
		return nil, err
	}
	lost, err := w.Lost(ctx, master)
	if err != nil {
		return nil, err
	}
	verdict := terminal.Green
	if len(lost) > 0 {
		verdict = terminal.Red
	}
	d.line("new master    %s", d.Paint(terminal.Bold, master.Addr.String()))
	d.line("write gap     %s %s", d.Paint(terminal.Bold, millis(w.Gap(killed))), d.Paint(terminal.Faint, "(the longest time without an acknowledged write)"))
	d.line("lost writes   %s of %d acknowledged", d.Paint(verdict, fmt.Sprint(len(lost))), len(w.Acks()))
	if len(lost) > 0 {
		return nil, fmt.Errorf("%d acknowledged writes were lost", len(lost))
	}
	return master, nil
}

func (d *demo) showGroup(ctx context.Context, master *lab.Process) {
	leader, _ := d.lab.Leader(ctx) // without one, no line says "Raft leader"
	for _, p := range lab.Live(d.lab.Processes()) {
		role, note := "replica", ""
		switch {
		case p == master:
			role = "master"
		case p == leader:
			role, note = "sentinel", ", Raft leader"
		case p.Sentinel:
			role = "sentinel"
		}
		d.line("%-9s %s  %s", role, p.Addr, d.Paint(terminal.Faint, fmt.Sprintf("pid %d%s", p.PID(), note)))
	}
}

// stayUp says how to connect, and then shows events until ctx ends.
func (d *demo) stayUp(ctx context.Context, master *lab.Process) {
	since := time.Now()
	d.step("The group is still up")
	d.showGroup(ctx, master)
	sentinel := d.lab.Sentinels[0].Addr
	d.blank()
	d.line("The dashboard is at %s", d.Paint(terminal.Cyan, "http://"+d.dashboard.String()+"/"))
	d.blank()
	d.line("Connect any Sentinel-aware client to these sentinels, with the master name %q. Or try:", lab.MasterName)
	d.blank()
	for _, command := range []string{
		fmt.Sprintf("redis-cli -p %d set hello world", master.Addr.Port),
		fmt.Sprintf("redis-cli -p %d sentinel get-master-addr-by-name %s", sentinel.Port, lab.MasterName),
		fmt.Sprintf("redis-cli -p %d sentinel failover %s", sentinel.Port, lab.MasterName),
	} {
		d.line("  %s", d.Paint(terminal.Cyan, command))
	}
	d.blank()
	d.line("Config files and logs are in %s.", d.lab.Dir())
	d.line("New events appear below. Press %s to stop the group and remove its files.", d.Paint(terminal.Bold, "Ctrl-C"))
	d.blank()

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
