package fault

import (
	"context"
	"time"

	"github.com/picket-ha/picket/internal/lab"
)

// powerCut kills every process, not quite at once. Healing starts them one by
// one, so that the group must make do with whichever come first.
func (t *trial) powerCut(ctx context.Context) error {
	const longestGap = 3 * time.Millisecond
	t.Step("kill -9 all processes, one after another")
	for _, p := range t.shuffled(t.Lab.Processes()) {
		p.Kill()
		if err := lab.Sleep(ctx, between(t.rng, 0, longestGap)); err != nil {
			return err
		}
	}
	t.startGap = t.Lab.Spec().DownAfter
	return nil
}

func (t *trial) fillDisks(procs ...*lab.Process) error {
	t.Step("fill the disk of " + t.names(procs...))
	for _, p := range procs {
		t.undo = append(t.undo, func(context.Context) error { return p.SetDiskFull(false) })
		if err := p.SetDiskFull(true); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) disksFull(context.Context) error { return t.fillDisks(t.Servers...) }

func (t *trial) diskFull(ctx context.Context) error {
	if err := t.fillDisks(t.victim()); err != nil || !t.Managed || t.fault.second != nil {
		return err
	}
	if filled := time.Now(); !t.awaitWrite(ctx, filled) {
		t.Violation("no write was taken while one disk was full")
	}
	return ctx.Err()
}
