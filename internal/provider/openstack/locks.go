package openstack

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// OpenStack has no atomic "create unless this name exists", so a lock is taken by an election. Each contender stores a
// candidate (a Glance image with its lease), and then lists all candidates. It wins only if it sees no other, and that cannot
// happen to two contenders at once. If contenders see each other, the one with the lowest ID stays, and the rest withdraw.
const (
	wonProperty = "drover_won"
	// electionTimeout is how long the lowest candidate waits for the others to withdraw. A candidate that stays longer was left by
	// a process that died.
	electionTimeout = 30 * time.Second
)

type candidate struct {
	image images.Image
	lease *record.Lease
}

func (b candidate) won() bool { return property(b.image, wonProperty) != "" }

func (c *cloud) candidates(ctx context.Context, name string) ([]candidate, error) {
	found, err := c.documents(ctx, leaseTag, name)
	if err != nil {
		return nil, err
	}
	candidates := make([]candidate, len(found))
	for i, image := range found {
		candidates[i].image = image
		if candidates[i].lease, err = unpack[record.Lease]("the lock in Glance image "+image.ID, property(image, documentProperty)); err != nil {
			return nil, err
		}
	}
	return candidates, nil
}

// Lease implements provider.Locks.
func (p *Provider) Lease(ctx context.Context, name string) (lease *record.Lease, err error) {
	err = p.do(ctx, func(c *cloud) error {
		lease, err = c.holder(ctx, name)
		return err
	})
	return lease, err
}

// holder returns the winner's lease. If there is no winner, it returns the oldest candidate's, because any candidate blocks
// other contenders.
func (c *cloud) holder(ctx context.Context, name string) (*record.Lease, error) {
	candidates, err := c.candidates(ctx, name)
	if len(candidates) == 0 {
		return nil, err
	}
	return candidates[max(0, slices.IndexFunc(candidates, candidate.won))].lease, nil
}

// Hold implements provider.Locks.
func (p *Provider) Hold(ctx context.Context, name string, lease *record.Lease) error {
	return p.do(ctx, func(c *cloud) error { return c.hold(ctx, name, lease) })
}

func (c *cloud) hold(ctx context.Context, name string, lease *record.Lease) error {
	var placed bool
	for began := time.Now(); ; {
		candidates, err := c.candidates(ctx, name)
		if err != nil {
			return err
		}
		ours := filter(candidates, func(b candidate) bool { return b.lease.ID == lease.ID })
		others := filter(candidates, func(b candidate) bool { return b.lease.ID != lease.ID })
		beaten := slices.ContainsFunc(others, func(b candidate) bool { return b.won() || b.lease.ID < lease.ID })
		switch won := slices.IndexFunc(ours, candidate.won); {
		case won >= 0 || len(ours) > 0 && len(others) == 0:
			err := c.setProperties(ctx, ours[max(0, won)].image, map[string]string{documentProperty: pack(lease), wonProperty: "true"})
			if statusOf(err) == http.StatusNotFound {
				return provider.ErrHeld // another process has just removed our candidate
			}
			return err
		case len(ours) == 0 && len(others) == 0 && !placed:
			placed = true
			_, err = c.createDocument(ctx, leaseTag, name, pack(lease))
		case len(ours) == 0:
			return provider.ErrHeld
		case beaten || time.Since(began) > electionTimeout:
			if err := c.release(ctx, name, lease.ID); err != nil {
				return err
			}
			return provider.ErrHeld
		default:
			err = clock.Sleep(ctx, pollInterval/5+time.Since(began)/4)
		}
		if err != nil {
			return err
		}
	}
}

// Release implements provider.Locks.
func (p *Provider) Release(ctx context.Context, name, id string) error {
	return p.do(ctx, func(c *cloud) error { return c.release(ctx, name, id) })
}

func (c *cloud) release(ctx context.Context, name, id string) error {
	candidates, err := c.candidates(ctx, name)
	if err != nil {
		return err
	}
	return forEach(candidates, func(b candidate) error {
		if b.lease.ID != id {
			return nil
		}
		return c.removeImages(ctx, []images.Image{b.image})
	})
}
