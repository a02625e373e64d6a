package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Save implements provider.Records. It needs a majority both of the hosts that the stack had, and of those that it gets.
func (c *cluster) Save(ctx context.Context, rec *record.Record, secret record.Secret) error {
	voters := c.voters()
	if err := c.checkMajority(voters, c.present()); err != nil {
		return err
	}
	next := *rec
	// A run that has died may have written several revisions to a few hosts only. The clock puts a later run's above those.
	c.mu.Lock()
	next.Revision = max(c.revision+1, time.Now().UnixMilli())
	c.revision = next.Revision
	c.mu.Unlock()
	// The copy on a host that leaves goes first, since no one would look for it later.
	var leaving sync.Map
	err := c.onEach(ctx, func(m *member) error {
		if !c.isRecorded(m) || rec.Host(m.host.Name) != nil {
			return nil
		}
		leaving.Store(m, true)
		return m.leave(ctx, c.stack)
	})
	if err == nil {
		err = c.onEach(ctx, func(m *member) error {
			if rec.Host(m.host.Name) == nil {
				return nil
			}
			err := m.Store.Save(ctx, copyFor(&next, m.host.Name), secret)
			m.hasRecord.CompareAndSwap(false, err == nil)
			return err
		})
	}
	if err = cmp.Or(err, c.checkMajority(voters, c.present()), c.checkMajority(votersOf(rec.Hosts), c.present())); err != nil {
		return err
	}
	for m := range leaving.Range {
		m.(*member).dropped.Store(!m.(*member).named)
	}
	_, err = c.adopt(&next)
	return err
}

func (c *cluster) isRecorded(m *member) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.recorded, func(h record.Host) bool { return h.Name == m.host.Name })
}

// leave removes a host's copy of the record, and its part of the stack's lock.
func (m *member) leave(ctx context.Context, stack string) error {
	if err := m.Store.Forget(ctx, stack); err != nil {
		return err
	}
	lease, err := m.Store.Lease(ctx, stack)
	if lease == nil {
		return err
	}
	return m.Store.Release(ctx, stack, lease.ID)
}

// copyFor returns the record as a host stores it. That of a stack with only one host has no host names.
func copyFor(rec *record.Record, host string) *record.Record {
	if len(rec.Hosts) == 1 && len(rec.Gateways)+len(rec.Leftovers) == 0 {
		return rec.On(host)
	}
	own := *rec
	own.Here = host
	return &own
}

// Forget implements provider.Records. It fails if a host that the last Load could reach keeps its copy.
func (c *cluster) Forget(ctx context.Context, stack string) (err error) {
	for _, a := range ask(ctx, c, c.present(), func(m *member) (struct{}, error) { return struct{}{}, m.Store.Forget(ctx, stack) }) {
		err = errors.Join(err, fault.OnHost(a.host.Name, a.err))
	}
	return err
}

// List implements provider.Records. A stack is listed once for each host that has it, with only what it has there. Here names that host.
func (c *cluster) List(ctx context.Context, except ...string) (records []*record.Record, err error) {
	answers, err := gather(ctx, c, func(m *member) ([]*record.Record, error) { return m.Store.List(ctx, except...) })
	for _, a := range answers {
		for _, rec := range a.value {
			placed := rec.At(a.host.Name)
			placed.Here, records = a.host.Name, append(records, placed)
		}
	}
	slices.SortStableFunc(records, func(a, b *record.Record) int { return cmp.Compare(a.Stack, b.Stack) })
	return records, err
}

// KeyLost implements provider.Records.
func (*cluster) KeyLost(rec *record.Record) error { return provider.KeyLost(rec) }
