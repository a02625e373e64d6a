package memory

import (
	"context"
	"strconv"
	"time"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// PowerOn implements provider.PowerSwitch.
func (p *Provider) PowerOn(ctx context.Context, m *record.Machine, _ time.Duration) error {
	return p.onDomain(ctx, m, func(d *domain) {
		if !d.live() {
			p.generation++
			d.generation = p.generation
		}
		if d.Power != provider.Running {
			d.Power, d.Progress.Ready = provider.Running, false
		}
	})
}

// LastRun implements provider.PowerSwitch.
func (p *Provider) LastRun(ctx context.Context, m *record.Machine) (run string, err error) {
	err = p.onDomain(ctx, m, func(d *domain) { run = strconv.Itoa(d.generation) })
	return run, err
}
