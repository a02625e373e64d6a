// Package cluster makes one provider out of the providers of several hypervisors, for one stack.
//
// Its callers see pools whose names start with a host's name, as in "kvm1/default". The provider of each host sees only its own
// pools, under their own names, and only its own part of a record.
package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
)

// cluster is the store, the driver and the dialer of a stack on several hosts.
type cluster struct {
	stack  string
	target spec.Target
	open   func(spec.Host) (*provider.Provider, error)
	// alive ends when the provider is closed.
	alive context.Context
	close context.CancelFunc

	mu      sync.Mutex
	members []*member
	// recorded has the hosts of the record that was last read or written, and revision is that record's. loaded is false before the first read.
	recorded []record.Host
	revision int64
	loaded   bool

	lease leaseCache
	// guests maps a guest's address to the name of its host. arrived has the UUID and new pool of each machine that is known to have moved.
	guests, arrived sync.Map
}

// Open returns the provider of a stack. If the target has only a URI, Open looks there whether the stack has other hosts too.
// stack may be empty for such a target. Open then contacts nothing.
func Open(ctx context.Context, open provider.Opener, target spec.Target, env session.Env, stack string) (*provider.Provider, error) {
	named := target.Hosts
	if len(named) == 0 {
		single, err := open(target, env)
		if err != nil {
			return nil, err
		}
		here, err := hostName(ctx, single, stack)
		if err == nil && here == "" && len(target.Without) == 0 {
			return single, nil
		}
		if single.Close(); err != nil {
			return nil, err
		}
		if here == "" {
			return nil, fault.Permanent("--without is for a stack on several hosts, and %s has only one", stack).Try("leave --without out")
		}
		named = []spec.Host{{Name: here, URI: target.URI}}
	}
	c := &cluster{stack: stack, target: target, open: func(host spec.Host) (*provider.Provider, error) { return open(target.On(host), env) }}
	c.alive, c.close = context.WithCancel(context.WithoutCancel(ctx))
	for _, host := range named {
		if err := c.add(host, true); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return &provider.Provider{Store: c, Driver: c, Dialer: c, Capabilities: c.members[0].Capabilities, Cluster: c, Closer: c}, nil
}

// hostName returns the name that a stack has for a hypervisor, or "" if the stack has no other.
func hostName(ctx context.Context, p *provider.Provider, stack string) (string, error) {
	stamps, ok := p.Store.(provider.Stamps)
	if !ok || stack == "" {
		return "", nil
	}
	stamp, err := stamps.Stamp(ctx, stack)
	if fault.IsPermanent(err) { // The caller's first use of the provider reports it, if it matters.
		return "", nil
	}
	return stamp.Here, err
}

// add opens a host. named is false for one that only the record names.
func (c *cluster) add(host spec.Host, named bool) error {
	opened, err := c.open(host)
	if err != nil {
		return fault.OnHost(host.Name, err)
	}
	c.members = append(c.members, &member{Provider: opened, host: host, named: named, excused: slices.Contains(c.target.Without, host.Name)})
	return nil
}

// adopt notes the hosts of the current record, and opens those that are new. It reports whether there were any.
func (c *cluster) adopt(rec *record.Record) (added bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, host := range rec.Hosts {
		if !slices.ContainsFunc(c.members, func(m *member) bool { return m.host.Name == host.Name }) {
			host.URI = transport.WithoutCommand(host.URI) // Whoever can write to a hypervisor must not choose what its users run.
			if err := c.add(host.Spec(), false); err != nil {
				return false, err
			}
			added, c.members[len(c.members)-1].left = true, host.Left
		}
	}
	c.recorded, c.revision = slices.Clone(rec.Hosts), max(c.revision, rec.Revision)
	return added, nil
}

// list returns the hosts of the stack file, and then those that only the record has.
func (c *cluster) list() []*member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return m.dropped.Load() })
}

// describe returns a host's settings. The stack file's come first. A host that was named only by its URI gets the others from the record.
func (c *cluster) describe(m *member) spec.Host {
	c.mu.Lock()
	defer c.mu.Unlock()
	host := m.host
	if i := slices.IndexFunc(c.recorded, func(h record.Host) bool { return h.Name == host.Name }); i >= 0 && host.Pool == "" {
		host.Pool, host.Address = c.recorded[i].Pool, c.recorded[i].Address
	}
	return host
}

// Hosts implements provider.Cluster.
func (c *cluster) Hosts() (hosts []spec.Host) {
	for _, m := range c.list() {
		hosts = append(hosts, c.describe(m))
	}
	return hosts
}

// On implements provider.Cluster.
func (c *cluster) On(host string) (*provider.Provider, error) {
	for _, m := range c.list() {
		if m.host.Name != host {
			continue
		}
		if err := m.problem(); err != nil {
			return nil, outOfReach(host, err)
		}
		return m.Provider, nil
	}
	return nil, fault.Permanent("stack %s has no host %q", c.stack, host).Try("run the command again")
}

// checkWithout refuses a --without that names no host. A typo must not pass for consent.
func (c *cluster) checkWithout() error {
	var names []string
	for _, m := range c.list() {
		names = append(names, m.host.Name)
	}
	for _, name := range c.target.Without {
		if !slices.Contains(names, name) {
			return fault.Permanent("--without: stack %s has no host %q", c.stack, name).Try("its hosts are: %s", strings.Join(names, ", "))
		}
	}
	return nil
}

// Close closes the provider of each host.
func (c *cluster) Close() (err error) {
	c.close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		err = errors.Join(err, m.Close())
	}
	return err
}
