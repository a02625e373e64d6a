package libvirt

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Lease implements provider.Locks. Only its holder rewrites a lease, so one in any format is read as far as it can be.
// One that is damaged counts as expired: the host's lock would otherwise block every stack for good.
func (p *Provider) Lease(ctx context.Context, name string) (*record.Lease, error) {
	return ask(ctx, p, p.quick, func(c *conn) (*record.Lease, error) {
		secret, err := c.secret(leaseUsage + name)
		if err != nil {
			return nil, unlessMissing(err)
		}
		text, err := c.description(secret)
		if err != nil && !errors.Is(err, record.ErrDamaged) {
			return nil, unlessMissing(err)
		}
		lease := &record.Lease{}
		if json.Unmarshal([]byte(text), lease) != nil || derivedUUID(name, lease.ID) != uuidText(secret.UUID) {
			lease.ID = uuidText(secret.UUID) // Release takes this too
		}
		return lease, nil
	})
}

// Hold implements provider.Locks. libvirt refuses a second secret with one usage, which makes it atomic.
func (p *Provider) Hold(ctx context.Context, name string, lease *record.Lease) error {
	return p.do(ctx, p.quick, func(c *conn) error {
		_, err := c.defineSecret(derivedUUID(name, lease.ID), leaseUsage+name, record.Encode(lease))
		if usageTaken(err, leaseUsage+name) {
			return provider.ErrHeld
		}
		return err
	})
}

// Release implements provider.Locks.
func (p *Provider) Release(ctx context.Context, name, id string) error {
	return p.do(ctx, p.quick, func(c *conn) error {
		secret, err := c.secret(leaseUsage + name)
		if held := uuidText(secret.UUID); err == nil && (held == derivedUUID(name, id) || held == id) {
			err = c.SecretUndefine(secret)
		}
		return unlessMissing(err)
	})
}
