package memory

import (
	"context"
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// stored holds a record as text, so that callers never share a *record.Record.
type stored struct {
	id, text string
	secret   record.Secret
}

// List implements provider.Records.
func (p *Provider) List(ctx context.Context, except ...string) (records []*record.Record, err error) {
	err = p.do(ctx, func() error {
		for _, name := range slices.Sorted(maps.Keys(p.records)) {
			if slices.Contains(except, name) {
				continue
			}
			rec, err := record.DecodeRecord(name, p.records[name].text)
			if err != nil {
				rec = &record.Record{Stack: name, Unreadable: err}
			}
			records = append(records, rec.Local())
		}
		return nil
	})
	return records, err
}

// Load implements provider.Records.
func (p *Provider) Load(ctx context.Context, stack string) (rec *record.Record, secret record.Secret, err error) {
	err = p.do(ctx, func() (err error) {
		if s, ok := p.records[stack]; ok {
			secret = s.secret
			rec, err = record.DecodeRecord(stack, s.text)
		}
		return err
	})
	return rec, secret, err
}

// Stamp implements provider.Stamps.
func (p *Provider) Stamp(ctx context.Context, stack string) (stamp record.Stamp, err error) {
	err = p.do(ctx, func() error {
		stamp = record.DecodeStamp(p.records[stack].text)
		return nil
	})
	return stamp, err
}

// Save implements provider.Records.
func (p *Provider) Save(ctx context.Context, rec *record.Record, secret record.Secret) error {
	return p.do(ctx, func() error {
		if old, ok := p.records[rec.Stack]; ok {
			if old.id != rec.ID {
				return provider.NameTaken(rec.Stack)
			}
			if old.secret.Fits(rec) {
				secret = old.secret
			}
		}
		p.records[rec.Stack] = stored{id: rec.ID, text: record.Encode(rec), secret: secret}
		return nil
	})
}

// Forget implements provider.Records.
func (p *Provider) Forget(ctx context.Context, stack string) error {
	return p.do(ctx, func() error {
		delete(p.records, stack)
		return nil
	})
}

// Lease implements provider.Locks.
func (p *Provider) Lease(ctx context.Context, name string) (lease *record.Lease, err error) {
	err = p.do(ctx, func() error {
		if held, ok := p.leases[name]; ok {
			lease = &held
		}
		return nil
	})
	return lease, err
}

// Hold implements provider.Locks.
func (p *Provider) Hold(ctx context.Context, name string, lease *record.Lease) error {
	return p.do(ctx, func() error {
		if held, ok := p.leases[name]; ok && held.ID != lease.ID {
			return provider.ErrHeld
		}
		p.leases[name] = *lease
		return nil
	})
}

// Release implements provider.Locks.
func (p *Provider) Release(ctx context.Context, name, id string) error {
	return p.do(ctx, func() error {
		if p.leases[name].ID == id {
			delete(p.leases, name)
		}
		return nil
	})
}

// KeyLost implements provider.Records.
func (*Provider) KeyLost(rec *record.Record) error { return provider.KeyLost(rec) }
