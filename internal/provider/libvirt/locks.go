package libvirt

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Lease implements provider.Locks. It reads the fields that it knows from a lease of any format version. That is safe, because
// only the holder rewrites a lease. A damaged lease counts as expired, or a damaged host lock would block every stack forever.
func (p *Provider) Lease(ctx context.Context, name string) (*record.Lease, error) {
	return withConn(ctx, p, p.quickTimeout, func(c *conn) (*record.Lease, error) {
		secret, err := c.secret(leaseUsage + name)
		if err != nil {
			return nil, ignoreMissing(err)
		}
		text, err := c.description(secret)
		if err != nil && !errors.Is(err, record.ErrDamaged) {
			return nil, ignoreMissing(err)
		}
		lease := &record.Lease{}
		if json.Unmarshal([]byte(text), lease) != nil || derivedUUID(name, lease.ID) != uuidText(secret.UUID) {
			lease.ID = uuidText(secret.UUID) // Release also accepts the secret's UUID as the ID
		}
		return lease, nil
	})
}

// Hold implements provider.Locks. It is atomic, because libvirt refuses to define two secrets with the same usage.
func (p *Provider) Hold(ctx context.Context, name string, lease *record.Lease) error {
	return p.do(ctx, p.quickTimeout, func(c *conn) error {
		_, err := c.defineSecret(derivedUUID(name, lease.ID), leaseUsage+name, record.Encode(lease))
		if usageTaken(err, leaseUsage+name) {
			return provider.ErrHeld
		}
		return err
	})
}

// Release implements provider.Locks.
func (p *Provider) Release(ctx context.Context, name, id string) error {
	return p.do(ctx, p.quickTimeout, func(c *conn) error {
		secret, err := c.secret(leaseUsage + name)
		if held := uuidText(secret.UUID); err == nil && (held == derivedUUID(name, id) || held == id) {
			err = c.SecretUndefine(secret)
		}
		return ignoreMissing(err)
	})
}
