package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/picket-ha/picket/integration/scale"
	"github.com/picket-ha/picket/internal/lab"
)

// massRest lets the work of starting end before the fault.
const massRest = 3 * time.Second

// mass kills the masters of many groups at once.
func (b *bench) mass(ctx context.Context) error {
	heading(fmt.Sprintf("kill -9 of %d masters at once. All servers are real processes, %d to a group; down-after %d.", b.masters, 1+b.replicas, b.downAfter.Milliseconds()),
		"System", "Groups back", "Half take writes", "All take writes", "All announced by every sentinel")
	redis, noRedis := lab.Redis()
	systems := map[string]lab.System{"redis": redis, "picket-over-redis": b.picket.Over(redis), "picket": b.picket}
	var errs []error
	for _, name := range b.systems {
		if name != "picket" && noRedis != nil {
			row(name, "SKIPPED: "+noRedis.Error(), "", "", "")
			continue
		}
		spec := scale.CrowdSpec(systems[name], b.masters, b.replicas)
		spec.DownAfter = b.downAfter
		errs = append(errs, inLab(spec, func(l *lab.Lab) error {
			return b.killMasters(ctx, l, name)
		}))
	}
	return errors.Join(errs...)
}

func (b *bench) killMasters(ctx context.Context, l *lab.Lab, system string) error {
	crowd, err := scale.BootCrowd(ctx, l, b.replicas)
	if err == nil {
		err = lab.Sleep(ctx, massRest)
	}
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	recoveries, err := crowd.KillMasters(limited)
	var writable, announced []time.Duration
	for _, r := range recoveries {
		writable, announced = append(writable, r.Writable), append(announced, r.Announced)
	}
	back := fmt.Sprintf("%d of %d", len(recoveries), b.masters)
	if err == nil {
		row(system, back, percentile(writable, 50), percentile(writable, 100), percentile(announced, 100))
		return nil
	}
	row(system, fmt.Sprintf("%s in %v", back, b.patience), "", "", "")
	if system == "redis" {
		return ctx.Err() // that stock Sentinel does not recover is a finding
	}
	return err
}
