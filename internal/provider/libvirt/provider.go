// Package libvirt is the provider for libvirt's QEMU driver. go-libvirt's types stay inside it.
package libvirt

import (
	"sync"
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
	// quick and slow are how long libvirt may stay silent in a call that only looks or defines,
	// and in one that waits for QEMU or a disk.
	quick, slow time.Duration
	// refreshing serialises pool refreshes, which fail beside each other.
	refreshing sync.Mutex

	capsMu sync.Mutex
	caps   *capabilities
}

func open(target spec.Target, env session.Env) (*Provider, error) {
	link, err := transport.New(target, env)
	if err != nil {
		return nil, err
	}
	return &Provider{uri: target.URI, link: link, pool: newConnPool(link), quick: 20 * time.Second, slow: 2 * time.Minute}, nil
}

// parts returns the connection as its users see it.
func (p *Provider) parts() *provider.Provider {
	return &provider.Provider{Store: p, Driver: p, Dialer: p.link, Capabilities: hostplan.Capabilities, Closer: p}
}

// Close drops every connection.
func (p *Provider) Close() error {
	p.pool.close()
	return p.link.Close()
}
