package cluster

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// The stack's own lock is held if a majority of its hosts have the lease. Any other lock guards what each host has for itself,
// such as its image cache. So that must be held on every host that is in reach.

const (
	// minority starts the ID of a lease that too few hosts have. Its holder must not take it for the lock, but others can remove it.
	minority = "minority:"
	// leaseAge is how long one read of the stack's lock serves. Each step checks the lock, and must not cost a call to every host.
	leaseAge = time.Second
	// collisionPause is the most that a holder waits after it has had to give back a part of a lock. It keeps two holders from colliding again.
	collisionPause = 100 * time.Millisecond
)

// leaseCache has the last read of the stack's lock. Its mutex also keeps the reads and writes of that lock apart.
type leaseCache struct {
	sync.Mutex
	lease *record.Lease
	read  time.Time
}

// learnHosts makes sure that the record's hosts are known.
func (c *cluster) learnHosts(ctx context.Context) (err error) {
	c.mu.Lock()
	loaded := c.loaded
	c.mu.Unlock()
	if !loaded {
		_, _, err = c.Load(ctx, c.stack)
	}
	return err
}

// Lease implements provider.Locks.
func (c *cluster) Lease(ctx context.Context, name string) (*record.Lease, error) {
	if err := c.learnHosts(ctx); err != nil {
		return nil, err
	}
	read := func(m *member) (*record.Lease, error) { return m.Store.Lease(ctx, name) }
	if name != c.stack {
		answers, err := gather(ctx, c, read)
		return latest(answers), err
	}
	c.lease.Lock()
	defer c.lease.Unlock()
	if time.Since(c.lease.read) > leaseAge || c.lease.lease == nil {
		lease, err := c.countLeases(ask(ctx, c, c.list(), read))
		if err = cmp.Or(ctx.Err(), err); err != nil || lease == nil {
			return nil, err
		}
		c.lease.lease, c.lease.read = lease, time.Now()
	}
	return new(*c.lease.lease), nil
}

// latest returns the lease that lasts longest, or nil.
func latest(answers []answer[*record.Lease]) (lease *record.Lease) {
	for _, a := range answers {
		if a.value != nil && (lease == nil || a.value.Expires.After(lease.Expires)) {
			lease = a.value
		}
	}
	return lease
}

// countLeases returns the lease that a majority has. If there is none, it returns a lease of a minority, or nil.
func (c *cluster) countLeases(answers []answer[*record.Lease]) (*record.Lease, error) {
	var reached []*member
	holders, votes := map[string][]*member{}, map[string][]answer[*record.Lease]{}
	for _, a := range answers {
		switch {
		case a.err != nil && !a.away:
			return nil, fault.OnHost(a.host.Name, a.err)
		case a.err == nil:
			reached = append(reached, a.member)
		}
		if a.value != nil {
			holders[a.value.ID], votes[a.value.ID] = append(holders[a.value.ID], a.member), append(votes[a.value.ID], a)
		}
	}
	voters := c.voters()
	for id, hosts := range holders {
		if isMajority(voters, hosts) || len(holders) == 1 && c.checkMajority(voters, hosts) == nil {
			return latest(votes[id]), nil
		}
	}
	lease := latest(answers)
	if lease == nil {
		return nil, nil
	}
	// The hosts that do not answer may have it too. The holder must wait for them, and not give up its run.
	if err := c.checkMajority(voters, reached); err != nil {
		return nil, err
	}
	partial := *lease
	partial.ID = minority + lease.ID
	return &partial, nil
}

// Hold implements provider.Locks.
func (c *cluster) Hold(ctx context.Context, name string, lease *record.Lease) error {
	if err := c.learnHosts(ctx); err != nil {
		return err
	}
	var err error
	if name == c.stack {
		err = c.holdMajority(ctx, lease)
	} else {
		err = c.onEach(ctx, func(m *member) error { return m.Store.Hold(ctx, name, lease) })
	}
	if !errors.Is(err, provider.ErrHeld) {
		return err
	}
	return cmp.Or(c.Release(ctx, name, lease.ID), clock.Sleep(ctx, rand.N(collisionPause)), provider.ErrHeld)
}

func (c *cluster) holdMajority(ctx context.Context, lease *record.Lease) error {
	c.lease.Lock()
	defer c.lease.Unlock()
	c.lease.lease = nil
	var won, taken []*member
	for _, a := range ask(ctx, c, c.list(), func(m *member) (struct{}, error) { return struct{}{}, m.Store.Hold(ctx, c.stack, lease) }) {
		switch {
		case a.err == nil:
			won = append(won, a.member)
		case errors.Is(a.err, provider.ErrHeld):
			taken = append(taken, a.member)
		case !a.away:
			return fault.OnHost(a.host.Name, a.err)
		}
	}
	voters := c.voters()
	// --without excuses a host that does not answer, and not one that has another holder.
	if len(taken) > 0 && !isMajority(voters, won) {
		return provider.ErrHeld
	}
	if err := c.checkMajority(voters, won); err != nil {
		return err
	}
	// A host that was away may still have the lease of a run that is over. If it keeps that, the next renewal tries again.
	ask(ctx, c, taken, func(m *member) (struct{}, error) {
		old, err := m.Store.Lease(ctx, c.stack)
		if old != nil && old.Yields(lease, time.Now()) {
			err = cmp.Or(m.Store.Release(ctx, c.stack, old.ID), m.Store.Hold(ctx, c.stack, lease))
		}
		return struct{}{}, err
	})
	return nil
}

// Release implements provider.Locks. The lease on a host that is out of reach stays until it expires.
func (c *cluster) Release(ctx context.Context, name, id string) (err error) {
	if err := c.learnHosts(ctx); err != nil {
		return err
	}
	c.lease.Lock()
	defer c.lease.Unlock()
	c.lease.lease = nil
	c.mu.Lock()
	everyone := slices.Clone(c.members) // A host that has just left may have a part of the lock.
	c.mu.Unlock()
	id = strings.TrimPrefix(id, minority)
	for _, a := range ask(ctx, c, everyone, func(m *member) (struct{}, error) { return struct{}{}, m.Store.Release(ctx, name, id) }) {
		if a.err != nil && (!a.away || a.absence() == nil && !a.leaveOut(a.err)) {
			err = errors.Join(err, fault.OnHost(a.host.Name, a.err))
		}
	}
	return err
}
