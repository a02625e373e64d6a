package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/transport"
)

// This file reads the stack's record from the copies that its hosts have.

// stored is one host's copy of the record. Its stamp is zero if the host has none.
type stored = answer[record.Stamp]

// Load implements provider.Records, for the cluster's own stack. It returns the newest copy of the hosts that are in reach.
// In the result, each move that has arrived is complete, and what the old host still has is a leftover.
func (c *cluster) Load(ctx context.Context, stack string) (*record.Record, record.Secret, error) {
	if stack != c.stack {
		return nil, record.Secret{}, fault.Permanent("the provider of stack %s cannot read stack %s", c.stack, stack)
	}
	for {
		copies, err := c.findCopies(ctx)
		if err != nil {
			return nil, record.Secret{}, err
		}
		rec, secret, err := readNewest(ctx, stack, copies)
		if err != nil {
			return nil, secret, err
		}
		if added, err := c.adopt(cmp.Or(rec, &record.Record{})); err != nil {
			return nil, secret, err
		} else if added {
			continue
		}
		if err := c.complete(ctx, rec, copies); err != nil {
			return nil, secret, err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.loaded = true
		return rec, secret, nil
	}
}

// complete adds to a record what has happened since it was saved. For a stack that has no record, it checks that no host may have one.
func (c *cluster) complete(ctx context.Context, rec *record.Record, copies []stored) error {
	if rec != nil {
		return cmp.Or(c.settleMoves(ctx, rec), findLeftovers(ctx, rec, copies))
	}
	var away []string
	for _, m := range c.list() {
		if m.absence() != nil && !m.excused {
			away = append(away, m.host.Name)
		}
	}
	if len(away) == 0 && len(c.present()) > 0 {
		return nil
	}
	if len(away) == 0 {
		return fmt.Errorf("no host of stack %s can be reached (%s)", c.stack, c.causes(c.target.Without))
	}
	return fmt.Errorf("stack %s may exist on a host that is out of reach (%s): bring the host back, or add --without %s", c.stack, c.causes(away), strings.Join(away, ","))
}

// findCopies returns the stack's copies, newest first. A copy that is damaged comes last, and has its error.
func (c *cluster) findCopies(ctx context.Context) ([]stored, error) {
	for _, m := range c.list() {
		m.readmit()
	}
	var damaged, refusing sync.Map
	found := make(chan struct{})
	announce := sync.OnceFunc(func() { close(found) })
	copies, err := gather(ctx, c, func(m *member) (record.Stamp, error) {
		stamp, err := m.stamp(ctx, c.stack, found)
		if errors.Is(err, record.ErrDamaged) { // Another host's copy repairs it.
			damaged.Store(m, err)
			return record.Stamp{}, nil
		}
		if fault.IsPermanent(err) && !m.excused {
			refusing.Store(m, err)
			return record.Stamp{}, nil
		}
		if stamp.ID != "" {
			announce()
		}
		return stamp, err
	})
	if err != nil {
		return nil, err
	}
	// A host that refuses the login, for example after it was reinstalled, must not make a stack useless that the others have.
	for m, refusal := range refusing.Range {
		m, refusal := m.(*member), refusal.(error)
		if !slices.ContainsFunc(copies, func(s stored) bool { return s.value.ID != "" }) {
			return nil, fault.OnHost(m.host.Name, refusal)
		}
		m.note(c.alive, refusal)
		m.leaveOut(refusal)
		copies = slices.DeleteFunc(copies, func(s stored) bool { return s.member == m })
	}
	if copies, err = c.dropStrangers(copies); err != nil {
		return nil, err
	}
	for i := range copies {
		if err, is := damaged.Load(copies[i].member); is {
			copies[i].err = fault.OnHost(copies[i].host.Name, err.(error))
		}
		copies[i].hasRecord.Store(copies[i].value.ID != "")
	}
	copies = slices.DeleteFunc(copies, func(s stored) bool { return s.value.ID == "" && s.err == nil })
	slices.SortStableFunc(copies, func(a, b stored) int {
		return cmp.Or(cmp.Compare(b.value.Revision, a.value.Revision), cmp.Compare(b.value.ID, a.value.ID))
	})
	return copies, nil
}

// stamp reads a host's stamp. Once found is closed, it does not wait long for a host that has never answered.
func (m *member) stamp(ctx context.Context, stack string, found <-chan struct{}) (record.Stamp, error) {
	stamps, ok := m.Store.(provider.Stamps)
	if !ok {
		return record.Stamp{}, fault.Permanent("it cannot be one of several hosts").Try("give it a libvirt URI")
	}
	m.mu.Lock()
	answered, limit := m.answered, patience
	m.mu.Unlock()
	if m.excused || m.left {
		limit = excusedPatience
	}
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go func() {
		select {
		case <-found:
			if !answered && clock.Sleep(waiting, limit) == nil {
				giveUp()
			}
		case <-waiting.Done():
		}
	}()
	stamp, err := stamps.Stamp(waiting, stack)
	if err != nil && waiting.Err() != nil {
		err = fmt.Errorf("no answer within %s", limit)
	}
	return stamp, err
}

// dropStrangers deals with the hosts that are not what the stack takes them for. That is an error if the user has named the host.
// A URI from the record may just mean something else on this computer, so such a host counts as out of reach.
func (c *cluster) dropStrangers(copies []stored) (kept []stored, err error) {
	var first stored
	if i := slices.IndexFunc(copies, func(s stored) bool { return s.value.ID != "" }); i >= 0 {
		first = copies[i]
	}
	for _, s := range copies {
		var stranger error
		switch name := s.host.Name; {
		case s.value.ID != "" && s.value.ID != first.value.ID:
			stranger = fault.Permanent("hosts %s and %s have two different stacks named %s", first.host.Name, name, c.stack).
				Try("remove one of them with `drover down --name %s --uri URI`, or give this stack another name", c.stack)
		case s.value.Here != "" && s.value.Here != name:
			stranger = fault.Permanent("the URI of host %s leads to the hypervisor that stack %s calls %s", name, c.stack, s.value.Here).
				Try("a host keeps its name: correct the name or the URI under libvirt.hosts")
		case s.value.ID == "" && !s.named && transport.IsLocal(s.host.URI):
			stranger = fault.Permanent("its URI, %s, works only on that host itself", s.host.URI)
		}
		switch {
		case stranger == nil:
			kept = append(kept, s)
		case s.named && !s.excused:
			return nil, stranger
		default:
			s.note(c.alive, stranger)
			s.leaveOut(stranger)
		}
	}
	return kept, nil
}

// readNewest reads the first copy that is whole, and the first secret key that fits it.
func readNewest(ctx context.Context, stack string, copies []stored) (rec *record.Record, secret record.Secret, damage error) {
	for _, s := range copies {
		if s.err != nil {
			damage = cmp.Or(damage, s.err)
			continue
		}
		own, key, err := s.read(ctx, stack)
		if errors.Is(err, record.ErrDamaged) {
			damage = cmp.Or(damage, err)
			continue
		}
		if err != nil {
			return nil, secret, err
		}
		if rec = cmp.Or(rec, own); key.Fits(rec) {
			return rec, key, nil
		}
	}
	if rec != nil {
		return rec, secret, nil
	}
	return nil, secret, damage
}

// read returns a host's copy. The record of a stack on that one host becomes that of a cluster.
func (m *member) read(ctx context.Context, stack string) (*record.Record, record.Secret, error) {
	rec, secret, err := m.Store.Load(ctx, stack)
	switch {
	case err != nil:
		return nil, secret, fault.OnHost(m.host.Name, err)
	case rec == nil:
		return nil, secret, fault.OnHost(m.host.Name, errors.New("the stack's record was deleted while it was being read"))
	case rec.Here == "":
		rec = rec.At(m.host.Name)
		rec.Hosts = []record.Host{{Name: m.host.Name, URI: m.host.URI, Pool: m.host.Pool, Address: m.host.Address}}
	}
	rec.Here = ""
	return rec, secret, nil
}

// findLeftovers adds the machines that only an older copy lists, and that its host still has. There can be some if the stack was changed
// on both sides of a partition, which takes --without.
func findLeftovers(ctx context.Context, rec *record.Record, copies []stored) error {
	for _, s := range copies {
		if s.err != nil || s.value.Revision == rec.Revision {
			continue
		}
		older, _, err := s.read(ctx, rec.Stack)
		if errors.Is(err, record.ErrDamaged) {
			continue
		} else if err != nil {
			return err
		}
		known := map[string]bool{}
		for _, m := range placedOn(rec, s.host.Name) {
			known[m.UUID] = true
		}
		for _, m := range placedOn(older, s.host.Name) {
			if known[m.UUID] {
				continue
			}
			state, err := s.Driver.Inspect(ctx, m.At(""))
			if err != nil {
				return fault.OnHost(s.host.Name, err)
			}
			if state.Power != provider.Absent {
				rec.Leftovers = append(rec.Leftovers, record.Leftover{Machine: m.AsLeftover().Machine, Unconfirmed: true})
			}
		}
	}
	return nil
}

// placedOn lists every machine of which, by a record, a host may have something.
func placedOn(rec *record.Record, host string) (all []*record.Machine) {
	for _, m := range rec.WithGateways() {
		if all = append(all, &m); m.Replaces != nil {
			all = append(all, m.Replaces)
		}
		if m.Destination != nil {
			all = append(all, m.Arrived())
		}
	}
	for _, left := range rec.Leftovers {
		all = append(all, &left.Machine)
	}
	return slices.DeleteFunc(all, func(m *record.Machine) bool { return m.Host() != host })
}
