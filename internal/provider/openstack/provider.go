// Package openstack is the provider for an OpenStack project.
//
// OpenStack lets any number of objects have one name, so Drover knows its own by a mark that it gives
// them in the request that makes them: a tag, metadata or a description, holding a UUID from the record.
package openstack

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
)

// Provider is one project of one cloud.
type Provider struct {
	credentials credentials
	transport   *http.Transport
	link        *transport.Link
	// login holds the cloud, or nil until a login has succeeded. Whoever has taken it is logging in.
	login chan *cloud
	// inspected maps a machine's UUID to the time of its last inspection.
	inspected sync.Map
	// jumpSources maps a subnet of guests to the address from which the jump host connects to it.
	jumpSources sync.Map
}

// Open is a provider.Opener.
func Open(target spec.Target, env session.Env) (provider.Provider, error) {
	where, _ := target.Cloud()
	with, err := findCredentials(where, env)
	if err != nil {
		return nil, err
	}
	link, err := transport.New(target, env)
	if err != nil {
		return nil, err
	}
	p := &Provider{credentials: with, transport: newTransport(with, env), link: link, login: make(chan *cloud, 1)}
	p.login <- nil
	return p, nil
}

func (p *Provider) cloud(ctx context.Context) (c *cloud, err error) {
	select {
	case c = <-p.login:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c == nil {
		c, err = logIn(ctx, p.credentials, p.transport)
	}
	p.login <- c
	return c, err
}

// do is work that needs the login.
func (p *Provider) do(ctx context.Context, work func(*cloud) error) error {
	c, err := p.cloud(ctx)
	if err != nil {
		return err
	}
	return work(c)
}

// Dial implements provider.Guests.
func (p *Provider) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	return p.link.Guest(ctx, address)
}

// Close ends the provider's connections.
func (p *Provider) Close() error {
	p.transport.CloseIdleConnections()
	return p.link.Close()
}

const markPrefix = "drover:"

// mark is what the objects of the machine, seat or network with that UUID carry.
func mark(uuid string) string { return markPrefix + uuid }
