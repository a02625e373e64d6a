package cluster

import (
	"context"

	"github.com/drover-vm/drover/internal/record"
)

// EnsureNetwork gives every host the same network. Each gets the reservations and names of all machines, so that any of them can move there.
func (c *cluster) EnsureNetwork(ctx context.Context, rec *record.Record, network *record.Network) error {
	return c.onEach(ctx, func(m *member) error {
		if rec.Host(m.host.Name) == nil {
			return nil
		}
		own := rec.On(m.host.Name)
		own.Machines = rec.WithGateways()
		return m.Driver.EnsureNetwork(ctx, own, network)
	})
}

func (c *cluster) RemoveNetwork(ctx context.Context, network *record.Network) error {
	return c.onEach(ctx, func(m *member) error { return m.Driver.RemoveNetwork(ctx, network) })
}
