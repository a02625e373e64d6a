package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// The record says that a machine is moving, but only the new host knows whether it has arrived.

// hasArrived reports whether the true copy of a moving machine is on its new host.
func (c *cluster) hasArrived(ctx context.Context, m *record.Machine) (bool, error) {
	if known, _ := c.arrived.Load(m.UUID); known == m.Destination.Pool {
		return true, nil
	}
	moved := m.Arrived()
	mover, err := driverOn[provider.Mover](c, moved.Host())
	if err != nil {
		// A machine never runs on its old host after it has arrived.
		if state, _ := query(ctx, c, new(m.AsLeftover().Machine), provider.Driver.Inspect); state.Power == provider.Running {
			return false, nil
		}
		return false, err
	}
	arrived, err := mover.Arrived(ctx, moved.At(""))
	if arrived {
		c.arrived.Store(m.UUID, moved.Pool)
	}
	return arrived, fault.OnHost(moved.Host(), err)
}

// current returns a machine as it is now, although its record may be from before its move.
func (c *cluster) current(ctx context.Context, m *record.Machine) (*record.Machine, error) {
	if m.Destination == nil {
		return m, nil
	}
	if arrived, err := c.hasArrived(ctx, m); !arrived {
		return m, err
	}
	return m.Arrived(), nil
}

// settleMoves completes, in a record, the moves that have arrived. A move whose outcome cannot be found out stays as it is.
func (c *cluster) settleMoves(ctx context.Context, rec *record.Record) error {
	for i := range rec.Machines {
		m := &rec.Machines[i]
		c.giveUpOnLostHosts(rec, m)
		if c.arrived.Delete(m.UUID); m.Destination == nil { // What is known may be about an earlier move.
			continue
		}
		arrived, err := c.hasArrived(ctx, m)
		if err != nil && !errors.Is(err, provider.ErrOutOfReach) {
			return err
		}
		if arrived {
			rec.Leftovers = append(rec.Leftovers, m.AsLeftover())
			*m = *m.Arrived()
		}
	}
	return nil
}

// giveUpOnLostHosts settles a move or a roll that involves a lost host, in favour of the machine's own host. Removing what the lost host
// has then needs consent, since that may be the newer copy.
func (c *cluster) giveUpOnLostHosts(rec *record.Record, m *record.Machine) {
	giveUp := func(other *record.Machine) bool {
		lost := other.Host() != m.Host() && c.isLost(other.Host())
		if lost {
			rec.Leftovers = append(rec.Leftovers, record.Leftover{Machine: other.AsLeftover().Machine, Unconfirmed: true})
		}
		return lost
	}
	if m.Destination != nil && giveUp(m.Arrived()) {
		m.Destination = nil
	}
	if m.Replaces != nil && giveUp(m.Replaces) {
		m.Replaces = nil
	}
}

// isLost reports whether a host is out of reach, and the user has both excused it and taken it out of the stack file.
func (c *cluster) isLost(name string) bool {
	return len(c.target.Hosts) > 0 && slices.ContainsFunc(c.list(), func(m *member) bool {
		return m.host.Name == name && m.excused && !m.named && m.absence() != nil
	})
}
