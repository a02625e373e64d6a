package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Records and leases are libvirt secrets: the only objects that hold free text, cost nothing, and
// are unique by a name of our choosing, their usage.
const (
	recordUsage = "drover/"
	leaseUsage  = "drover-lock/"
)

func (c *conn) secret(usage string) (golibvirt.Secret, error) {
	return c.SecretLookupByUsage(int32(golibvirt.SecretUsageTypeVolume), usage)
}

func (c *conn) defineSecret(id, usage, description string) (golibvirt.Secret, error) {
	doc := libvirtxml.Secret{
		Ephemeral: "no", Private: "no", UUID: id, Description: pack(description),
		Usage: &libvirtxml.SecretUsage{Type: "volume", Volume: usage},
	}
	text, err := doc.Marshal()
	if err != nil {
		return golibvirt.Secret{}, err
	}
	return c.SecretDefineXML(text, 0)
}

// usageTaken reports whether err says that another secret has the usage. Its code is only "internal error", and its words may be translated.
func usageTaken(err error, usage string) bool {
	return errorCode(err) != 0 && strings.Contains(err.Error(), usage)
}

func readSecret[T record.Stored](c *conn, secret golibvirt.Secret) (*T, error) {
	text, err := c.SecretGetXMLDesc(secret, 0)
	if err != nil {
		return nil, err
	}
	var doc libvirtxml.Secret
	if err := doc.Unmarshal(text); err != nil {
		return nil, err
	}
	if text, err = unpack(doc.Description); err != nil {
		return nil, fault.Permanent("read libvirt secret %s: it is damaged: %w", secret.UsageID, err)
	}
	stored, err := record.Decode[T](text)
	if err != nil {
		return nil, fmt.Errorf("read libvirt secret %s: %w", secret.UsageID, err)
	}
	return stored, nil
}

// List implements provider.Records.
func (p *Provider) List(ctx context.Context) ([]*record.Record, error) {
	return ask(ctx, p, p.quick, func(c *conn) ([]*record.Record, error) {
		secrets, _, err := c.ConnectListAllSecrets(1, 0)
		if err != nil {
			return nil, err
		}
		var records []*record.Record
		for _, secret := range secrets {
			if !strings.HasPrefix(secret.UsageID, recordUsage) {
				continue
			}
			rec, err := readSecret[record.Record](c, secret)
			if missing(err) {
				continue
			}
			if err != nil {
				return nil, err
			}
			records = append(records, rec)
		}
		slices.SortFunc(records, func(a, b *record.Record) int { return cmp.Compare(a.Stack, b.Stack) })
		return records, nil
	})
}

// Load implements provider.Records.
func (p *Provider) Load(ctx context.Context, stack string) (*record.Record, record.Secret, error) {
	type loaded struct {
		rec    *record.Record
		secret record.Secret
	}
	got, err := ask(ctx, p, p.quick, func(c *conn) (loaded, error) {
		secret, err := c.secret(recordUsage + stack)
		if err != nil {
			return loaded{}, unlessMissing(err)
		}
		rec, err := readSecret[record.Record](c, secret)
		if err != nil {
			return loaded{}, unlessMissing(err)
		}
		value, err := c.SecretGetValue(secret, 0)
		if err := unlessMissing(err); err != nil {
			return loaded{}, err
		}
		if len(value) != len(record.Secret{}) {
			// The first Save was cut short, so nothing was made, and the fingerprints have lost their key.
			return loaded{&record.Record{Version: rec.Version, Stack: rec.Stack, ID: rec.ID}, record.NewSecret()}, nil
		}
		return loaded{rec, record.Secret(value)}, nil
	})
	return got.rec, got.secret, err
}

// Save implements provider.Records.
func (p *Provider) Save(ctx context.Context, rec *record.Record, value record.Secret) error {
	return p.do(ctx, p.quick, func(c *conn) error {
		secret, err := c.defineSecret(rec.ID, recordUsage+rec.Stack, record.Encode(rec))
		if usageTaken(err, recordUsage+rec.Stack) {
			return provider.NameTaken(rec.Stack)
		}
		if err != nil {
			return fmt.Errorf("save the stack's record: %w", err)
		}
		if _, err := c.SecretGetValue(secret, 0); !missing(err) {
			return err
		}
		return c.SecretSetValue(secret, value[:], 0)
	})
}

// Forget implements provider.Records.
func (p *Provider) Forget(ctx context.Context, stack string) error {
	return p.do(ctx, p.quick, func(c *conn) error {
		secret, err := c.secret(recordUsage + stack)
		if err == nil {
			err = c.SecretUndefine(secret)
		}
		return unlessMissing(err)
	})
}

// Lease implements provider.Locks.
func (p *Provider) Lease(ctx context.Context, name string) (*record.Lease, error) {
	return ask(ctx, p, p.quick, func(c *conn) (*record.Lease, error) {
		secret, err := c.secret(leaseUsage + name)
		if err != nil {
			return nil, unlessMissing(err)
		}
		lease, err := readSecret[record.Lease](c, secret)
		return lease, unlessMissing(err)
	})
}

// Hold implements provider.Locks. libvirt refuses a second secret with one usage, which makes it atomic.
func (p *Provider) Hold(ctx context.Context, name string, lease *record.Lease) error {
	return p.do(ctx, p.quick, func(c *conn) error {
		_, err := c.defineSecret(leaseUUID(name, lease.ID), leaseUsage+name, record.Encode(lease))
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
		if err == nil && uuidText(secret.UUID) == leaseUUID(name, id) {
			err = c.SecretUndefine(secret)
		}
		return unlessMissing(err)
	})
}

// leaseUUID differs between locks, so that one run can hold several.
func leaseUUID(name, id string) string {
	return uuid.NewSHA1(uuid.Nil, []byte(name+"\x00"+id)).String()
}

func uuidText(id golibvirt.UUID) string { return uuid.UUID(id).String() }

func parseUUID(text string) (golibvirt.UUID, error) {
	id, err := uuid.Parse(text)
	return golibvirt.UUID(id), err
}
