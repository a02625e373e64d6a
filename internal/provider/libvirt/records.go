package libvirt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// record reads a stack's record, or its copy if the record is gone or damaged. It returns nil if there is neither.
func (c *conn) record(stack string) (*record.Record, error) {
	rec, err := c.recordAt(recordUsage, stack)
	if !missing(err) && !errors.Is(err, record.ErrDamaged) {
		return rec, err
	}
	rec, copyErr := c.recordAt(copyUsage, stack)
	if missing(copyErr) {
		return nil, ignoreMissing(err)
	}
	return rec, copyErr
}

func (c *conn) recordAt(usage, stack string) (*record.Record, error) {
	secret, err := c.secret(usage + stack)
	if err != nil {
		return nil, err
	}
	text, err := c.description(secret)
	var rec *record.Record
	if err == nil {
		rec, err = record.DecodeRecord(stack, text)
	}
	if !fault.IsPermanent(err) {
		return rec, err
	}
	remedy := fault.Remedy(err)
	if errors.Is(err, record.ErrDamaged) {
		remedy = fmt.Sprintf("restore the record from a backup. Or, to forget the stack and keep its machines, run %s", c.virsh.Command("secret-undefine", uuidText(secret.UUID)))
	}
	return nil, fault.Permanent("read the record of stack %s, in libvirt secret %s: %w", stack, secret.UsageID, err).Try("%s", remedy)
}

// key returns the stack's secret key, or the zero Secret if libvirt has no key that matches the record.
func (c *conn) key(rec *record.Record) (record.Secret, error) {
	secret, err := c.secret(recordUsage + rec.Stack)
	var value []byte
	if err == nil {
		value, err = c.SecretGetValue(secret, 0)
	}
	if errorCode(err) == golibvirt.ErrInvalidSecret { // someone has made it private
		return record.Secret{}, nil
	}
	if err != nil || len(value) != len(record.Secret{}) || !record.Secret(value).Fits(rec) {
		return record.Secret{}, ignoreMissing(err)
	}
	return record.Secret(value), nil
}

// List implements provider.Records.
func (p *Provider) List(ctx context.Context, except ...string) ([]*record.Record, error) {
	return withConn(ctx, p, p.quickTimeout, func(c *conn) ([]*record.Record, error) {
		secrets, _, err := c.ConnectListAllSecrets(1, 0)
		if err != nil {
			return nil, err
		}
		var names []string
		for _, secret := range secrets {
			if kind, name, _ := strings.Cut(secret.UsageID, "/"); name != "" && !slices.Contains(except, name) && (kind+"/" == recordUsage || kind+"/" == copyUsage) {
				names = append(names, name)
			}
		}
		var records []*record.Record
		for _, name := range distinct(names) {
			switch rec, err := c.record(name); {
			case fault.IsPermanent(err):
				records = append(records, &record.Record{Stack: name, Unreadable: err})
			case err != nil:
				return nil, err
			case rec != nil:
				records = append(records, rec.Local())
			}
		}
		return records, nil
	})
}

// Load implements provider.Records.
func (p *Provider) Load(ctx context.Context, stack string) (*record.Record, record.Secret, error) {
	type loaded struct {
		rec    *record.Record
		secret record.Secret
	}
	got, err := withConn(ctx, p, p.quickTimeout, func(c *conn) (got loaded, err error) {
		if got.rec, err = c.record(stack); got.rec != nil {
			got.secret, err = c.key(got.rec)
		}
		return got, err
	})
	return got.rec, got.secret, err
}

// Stamp implements provider.Stamps.
func (p *Provider) Stamp(ctx context.Context, stack string) (record.Stamp, error) {
	return withConn(ctx, p, p.quickTimeout, func(c *conn) (record.Stamp, error) {
		if secret, err := c.secret(recordUsage + stack); err == nil {
			text, _ := c.description(secret) // The slow way below reports any error.
			if stamp := record.DecodeStamp(text); stamp.ID != "" {
				return stamp, nil
			}
		}
		rec, err := c.record(stack)
		if rec == nil {
			return record.Stamp{}, err
		}
		return rec.Stamp(), nil
	})
}

// Save implements provider.Records.
func (p *Provider) Save(ctx context.Context, rec *record.Record, key record.Secret) error {
	text := record.Encode(rec)
	return p.do(ctx, p.quickTimeout, func(c *conn) error {
		// If libvirt cannot decrypt a secret, it hides the secret but keeps its files. So if both the secret and the key are
		// missing, save only the copy. The secret then comes back when libvirt can decrypt it again.
		if _, err := c.secret(recordUsage + rec.Stack); !missing(err) || !key.Lost() {
			if err := c.saveRecord(rec, text, key); err != nil {
				return err
			}
		}
		return c.saveCopy(rec, text)
	})
}

func (c *conn) saveRecord(rec *record.Record, text string, key record.Secret) error {
	secret, err := c.defineSecret(rec.ID, recordUsage+rec.Stack, text)
	if usageTaken(err, recordUsage+rec.Stack) {
		return provider.NameTaken(rec.Stack)
	}
	if err != nil {
		return fmt.Errorf("save the stack's record: %w", err)
	}
	stored, err := c.key(rec)
	if err != nil || !stored.Lost() || key.Lost() {
		return err
	}
	return c.SecretSetValue(secret, key[:], 0)
}

func (c *conn) saveCopy(rec *record.Record, text string) error {
	id, usage := derivedUUID(copyUsage, rec.ID), copyUsage+rec.Stack
	_, err := c.defineSecret(id, usage, text)
	if usageTaken(err, usage) { // an earlier stack with the same name left its copy behind
		if err = c.removeSecret(usage); err == nil {
			_, err = c.defineSecret(id, usage, text)
		}
	}
	if err != nil {
		return fmt.Errorf("save the copy of the stack's record: %w", err)
	}
	return nil
}

// Forget implements provider.Records.
func (p *Provider) Forget(ctx context.Context, stack string) error {
	return p.do(ctx, p.quickTimeout, func(c *conn) error {
		if err := c.removeSecret(copyUsage + stack); err != nil {
			return err
		}
		return c.removeSecret(recordUsage + stack)
	})
}

// KeyLost implements provider.Records.
func (*Provider) KeyLost(rec *record.Record) error { return provider.KeyLost(rec) }
