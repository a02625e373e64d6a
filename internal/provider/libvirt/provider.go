// Package libvirt is the provider for libvirt's QEMU driver. go-libvirt's types stay inside it.
package libvirt

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
)

// Provider is one libvirt daemon.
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

// Open is a provider.Opener.
func Open(target spec.Target, env session.Env) (provider.Provider, error) {
	link, err := transport.New(target, env)
	if err != nil {
		return nil, err
	}
	return &Provider{uri: target.URI, link: link, pool: newConnPool(link), quick: 20 * time.Second, slow: 2 * time.Minute}, nil
}

// Dial connects to a guest, through the jump host if there is one.
func (p *Provider) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	return p.link.Guest(ctx, address)
}

// Close drops every connection.
func (p *Provider) Close() error {
	p.pool.close()
	return p.link.Close()
}
