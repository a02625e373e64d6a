// Package libvirt is the provider for libvirt's QEMU driver. It does not expose go-libvirt's types to other packages.
package libvirt

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
)

// Provider is the store and the driver for one libvirt daemon.
type Provider struct {
	uri  string
	link *transport.Link
	pool *connPool
	// These timeouts limit how long libvirt may send nothing during a call. quickTimeout is for calls that only read or
	// define objects. slowTimeout is for calls that wait for QEMU or a disk.
	quickTimeout, slowTimeout time.Duration
	// refreshMu allows one pool refresh at a time, because concurrent refreshes fail.
	refreshMu sync.Mutex

	// capsMu allows one call for the capabilities at a time.
	capsMu sync.Mutex
	caps   atomic.Pointer[capabilities]
	// models maps the name of a CPU model to its flags.
	models sync.Map

	moves moveSettings
}

func open(target spec.Target, env session.Env) (*Provider, error) {
	link, err := transport.New(target, env)
	if err != nil {
		return nil, err
	}
	return &Provider{uri: target.URI, link: link, pool: newConnPool(link), quickTimeout: 20 * time.Second, slowTimeout: 2 * time.Minute}, nil
}

// parts wraps p in the provider.Provider that other packages use.
func (p *Provider) parts() *provider.Provider {
	return &provider.Provider{Store: p, Driver: p, Dialer: p.link, Capabilities: hostplan.Capabilities, Closer: p}
}

// Close closes every connection.
func (p *Provider) Close() error {
	p.pool.close()
	return p.link.Close()
}
