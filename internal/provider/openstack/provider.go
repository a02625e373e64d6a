// Package openstack is the provider for an OpenStack project.
//
// OpenStack allows many objects to have the same name, so Drover recognizes its own objects by a mark. A mark is a tag,
// metadata or a description that holds a UUID from the record. It is set by the request that creates the object.
package openstack

import (
	"context"
	"net/http"
	"sync"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/stack"
)

// Provider is the store and the driver for one project of one cloud.
type Provider struct {
	credentials credentials
	transport   *http.Transport
	link        *transport.Link
	// login holds the cloud, or nil until a login has succeeded. It is also a lock: only the goroutine that has received the value
	// may log in.
	login chan *cloud
	// inspected maps a machine's UUID to the time of its last inspection.
	inspected sync.Map
	// jumpSources maps a subnet of guests to the address from which the jump host connects to it.
	jumpSources sync.Map
}

func open(target spec.Target, env session.Env) (*Provider, error) {
	where, _ := stack.ParseOpenStackURI(target.URI)
	creds, err := findCredentials(where, env)
	if err != nil {
		return nil, err
	}
	link, err := transport.ToGuests(target, env)
	if err != nil {
		return nil, err
	}
	p := &Provider{credentials: creds, transport: newTransport(creds, env), link: link, login: make(chan *cloud, 1)}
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

// do logs in if needed, and calls work.
func (p *Provider) do(ctx context.Context, work func(*cloud) error) error {
	c, err := p.cloud(ctx)
	if err != nil {
		return err
	}
	return work(c)
}

// parts returns p as the store, driver and dialer that the rest of Drover uses.
func (p *Provider) parts() *provider.Provider {
	return &provider.Provider{Store: p, Driver: p, Dialer: p.link, Capabilities: cloudplan.Capabilities, Closer: p}
}

// Close ends the provider's connections.
func (p *Provider) Close() error {
	p.transport.CloseIdleConnections()
	return p.link.Close()
}

const markPrefix = "drover:"

// mark returns the tag or description for the objects of the machine, slot or network with that UUID.
func mark(uuid string) string { return markPrefix + uuid }
