// Package memory is a fake hypervisor that exists only in memory. It is for tests of code that uses a provider.
// It passes the same contract suite as libvirt.
package memory

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// Pool is the name of the only storage pool.
const Pool = "default"

// Provider is a store, a driver and a dialer. It plans as libvirt does.
type Provider struct {
	// DialGuest is the function that Dial calls. If it is nil, Dial fails. Set it before the provider is used.
	DialGuest func(ctx context.Context, address netip.AddrPort) (net.Conn, error)

	// Memory is the host's memory in bytes. Set it before the provider is used.
	Memory int64
	// StartTime is how long the host takes to start a machine. It starts one at a time. Set it before the provider is used.
	StartTime time.Duration

	identity string
	starting sync.Mutex
	// gate is the argument of SetGate.
	gate atomic.Pointer[func() error]

	mu      sync.Mutex
	records map[string]stored
	leases  map[string]record.Lease
	// cache has the entries of the image cache, as text.
	cache   map[record.Volume]string
	volumes map[record.Volume]*volume
	// The key of networks is the name. The key of domains and addresses is the machine's UUID.
	networks  map[string]provider.Network
	domains   map[string]*domain
	addresses map[string]netip.Addr
	// generation increases each time that a volume is created or a domain is started. See Generations.
	generation int
}

// providers counts the hypervisors. Each starts its generations in a range of its own, so a test can compare those of two hosts.
var providers atomic.Int32

// New returns an empty hypervisor.
func New() *Provider {
	return &Provider{
		Memory: 4 << 40, identity: rand.Text(), generation: int(providers.Add(1)) << 32,
		records: map[string]stored{}, leases: map[string]record.Lease{}, volumes: map[record.Volume]*volume{}, cache: map[record.Volume]string{},
		networks: map[string]provider.Network{}, domains: map[string]*domain{}, addresses: map[string]netip.Addr{},
	}
}

// Parts wraps p in the provider.Provider that other packages use.
func (p *Provider) Parts() *provider.Provider {
	return &provider.Provider{Store: p, Driver: p, Dialer: p, Capabilities: hostplan.Capabilities, Closer: p}
}

// Open is a provider.Opener that returns this provider for any target.
func (p *Provider) Open(spec.Target, session.Env) (*provider.Provider, error) { return p.Parts(), nil }

// Close does nothing, so that one Provider can be opened many times.
func (p *Provider) Close() error { return nil }

// Dial implements provider.Dialer.
func (p *Provider) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	if p.DialGuest == nil {
		return nil, errors.New("no guest answers at " + address.String())
	}
	return p.DialGuest(ctx, address)
}

// do runs work under the lock, unless ctx has ended.
func (p *Provider) do(ctx context.Context, work func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if gate := p.gate.Load(); gate != nil && *gate != nil {
		if err := (*gate)(); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return work()
}

// SetGate makes each call fail, before it has any effect, if gate returns an error. gate may be nil.
func (p *Provider) SetGate(gate func() error) { p.gate.Store(&gate) }

// SetPower changes a machine's state, as a user might by hand. Absent undefines the machine, and keeps its volumes.
func (p *Provider) SetPower(uuid string, power provider.Power) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if power == provider.Absent {
		delete(p.domains, uuid)
	} else if d := p.domains[uuid]; d != nil {
		d.Power = power
	}
}

// SetAddress sets what FindAddress returns for a machine, which need not exist yet.
func (p *Provider) SetAddress(uuid string, address netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.addresses[uuid] = address
}

// AddNetwork adds a running network that no stack owns. The host takes the first address of the subnet.
func (p *Provider) AddNetwork(name string, subnet netip.Prefix) {
	p.mu.Lock()
	defer p.mu.Unlock()
	subnet = subnet.Masked()
	p.networks[name] = provider.Network{
		UUID: "foreign-" + name, Active: true, Subnets: []netip.Prefix{subnet}, Taken: []netip.Addr{subnet.Addr().Next()},
	}
}

// Seed returns the files of a machine's seed, or nil.
func (p *Provider) Seed(uuid string) []provider.File {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, v := range p.volumes {
		if v.seedOf == uuid {
			return slices.Clone(v.files)
		}
	}
	return nil
}

// Generations returns a generation number for each volume and domain, with "KIND NAME" as the key. The number changes
// when the volume is recreated or the domain is started, so tests can check what a run left untouched.
func (p *Provider) Generations() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	generations := map[string]int{}
	for name, v := range p.volumes {
		generations["volume "+name.Name] = v.generation
	}
	for _, d := range p.domains {
		generations["domain "+d.name] = d.generation
	}
	return generations
}

// Objects lists every domain, volume, network, record, cache entry and lease as "KIND NAME", sorted.
func (p *Provider) Objects() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all []string
	for _, d := range p.domains {
		all = append(all, "domain "+d.name)
	}
	for v := range p.volumes {
		all = append(all, "volume "+v.Name)
	}
	for name := range p.networks {
		all = append(all, "network "+name)
	}
	for name := range p.records {
		all = append(all, "record "+name)
	}
	for v := range p.cache {
		all = append(all, "cached "+v.Name)
	}
	for name := range p.leases {
		all = append(all, "lease "+name)
	}
	slices.Sort(all)
	return all
}
