package cluster

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// This file passes each call for a machine to the host that has the machine.

// driverOn returns a host's driver as a D, which is provider.Driver or one of the optional interfaces.
func driverOn[D any](c *cluster, host string) (driver D, err error) {
	p, err := c.On(host)
	if err != nil {
		return driver, err
	}
	driver, ok := p.Driver.(D)
	if !ok {
		return driver, fault.Permanent("host %s does not support this operation", host)
	}
	return driver, nil
}

// placed is a machine as its host knows it, with that host's driver.
type placed[D any] struct {
	*record.Machine
	driver D
	host   string
}

// place finds the host that has a machine now.
func place[D any](ctx context.Context, c *cluster, m *record.Machine) (at placed[D], err error) {
	if m, err = c.current(ctx, m); err != nil {
		return at, err
	}
	at.Machine, at.host = m.At(""), m.Host()
	at.driver, err = driverOn[D](c, at.host)
	return at, err
}

// query calls work with a machine and the driver of its host.
func query[D, T any](ctx context.Context, c *cluster, m *record.Machine, work func(D, context.Context, *record.Machine) (T, error)) (result T, err error) {
	at, err := place[D](ctx, c, m)
	if err != nil {
		return result, err
	}
	result, err = work(at.driver, ctx, at.Machine)
	return result, fault.OnHost(at.host, err)
}

// apply is query, for work that has no result.
func apply[D any](ctx context.Context, c *cluster, m *record.Machine, work func(placed[D]) error) error {
	at, err := place[D](ctx, c, m)
	if err != nil {
		return err
	}
	return fault.OnHost(at.host, work(at))
}

// build is apply, for the calls that create or change a machine.
func (c *cluster) build(ctx context.Context, m provider.Machine, work func(provider.Driver, context.Context, provider.Machine) error) error {
	return apply(ctx, c, m.Machine, func(at placed[provider.Driver]) error {
		m.Machine, m.Record = at.Machine, m.Record.On(at.host)
		return work(at.driver, ctx, m)
	})
}

func (c *cluster) EnsureVolumes(ctx context.Context, m provider.Machine) error {
	return c.build(ctx, m, provider.Driver.EnsureVolumes)
}

func (c *cluster) EnsureSeed(ctx context.Context, m provider.Machine, files []provider.File) error {
	return c.build(ctx, m, func(d provider.Driver, ctx context.Context, m provider.Machine) error {
		return d.EnsureSeed(ctx, m, files)
	})
}

func (c *cluster) EnsureDomain(ctx context.Context, m provider.Machine) error {
	return c.build(ctx, m, provider.Driver.EnsureDomain)
}

func (c *cluster) Plug(ctx context.Context, m provider.Machine) error {
	return c.build(ctx, m, provider.Driver.Plug)
}

func (c *cluster) RemoveNIC(ctx context.Context, rec *record.Record, m *record.Machine, index int) error {
	return apply(ctx, c, m, func(at placed[provider.Driver]) error {
		return at.driver.RemoveNIC(ctx, rec.On(at.host), at.Machine, index)
	})
}

func (c *cluster) Mark(ctx context.Context, m *record.Machine, progress record.Progress) error {
	return apply(ctx, c, m, func(at placed[provider.Driver]) error { return at.driver.Mark(ctx, at.Machine, progress) })
}

func (c *cluster) Shutdown(ctx context.Context, m *record.Machine) error {
	return apply(ctx, c, m, func(at placed[provider.Driver]) error { return at.driver.Shutdown(ctx, at.Machine) })
}

func (c *cluster) PowerOff(ctx context.Context, m *record.Machine) error {
	return apply(ctx, c, m, func(at placed[provider.Driver]) error { return at.driver.PowerOff(ctx, at.Machine) })
}

func (c *cluster) Remove(ctx context.Context, rec *record.Record, m *record.Machine) error {
	return apply(ctx, c, m, func(at placed[provider.Driver]) error { return at.driver.Remove(ctx, rec.On(at.host), at.Machine) })
}

func (c *cluster) PowerOn(ctx context.Context, m *record.Machine, timeout time.Duration) error {
	return apply(ctx, c, m, func(at placed[provider.PowerSwitch]) error { return at.driver.PowerOn(ctx, at.Machine, timeout) })
}

func (c *cluster) LastRun(ctx context.Context, m *record.Machine) (string, error) {
	return query(ctx, c, m, provider.PowerSwitch.LastRun)
}

func (c *cluster) Console(ctx context.Context, m *record.Machine) ([]byte, error) {
	return query(ctx, c, m, provider.Driver.Console)
}

// Inspect also notes which host has the machine's address. Every caller inspects a machine before it connects to it.
func (c *cluster) Inspect(ctx context.Context, m *record.Machine) (state provider.State, err error) {
	err = apply(ctx, c, m, func(at placed[provider.Driver]) (err error) {
		if state, err = at.driver.Inspect(ctx, at.Machine); state.Power != provider.Absent {
			c.guests.Store(m.NICs[0].Address, at.host)
			c.guests.Store(state.Progress.Address, at.host)
		}
		return err
	})
	return state, err
}

func (c *cluster) FindAddress(ctx context.Context, m *record.Machine) (address netip.Addr, err error) {
	err = apply(ctx, c, m, func(at placed[provider.Driver]) (err error) {
		address, err = at.driver.FindAddress(ctx, at.Machine)
		c.guests.Store(address, at.host)
		return err
	})
	return address, err
}

// Dial implements provider.Dialer. A host reaches only its own guests on a network that the stack owns.
func (c *cluster) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	host, known := c.guests.Load(address.Addr())
	if !known {
		return nil, fault.Permanent("no machine of stack %s has the address %s", c.stack, address.Addr())
	}
	p, err := c.On(host.(string))
	if err != nil {
		return nil, err
	}
	return p.Dialer.Dial(ctx, address)
}
