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

// OpenStack can make nothing on condition that it is the first of its name, so a lock is an election. Each
// racer stores a bid and then lists them all. It wins only if it sees no other, which two cannot both do.
// Of those that see each other, the lowest ID stays and the rest withdraw.
const (
	wonProperty = "drover_won"
	// electionTime is how long the lowest bid waits for the others to withdraw. One that stays that long is a dead racer's.
	electionTime = 30 * time.Second
)

type bid struct {
	image images.Image
	lease *record.Lease
}

func (b bid) won() bool { return property(b.image, wonProperty) != "" }

func (c *cloud) bids(ctx context.Context, name string) ([]bid, error) {
	found, err := c.documents(ctx, leaseTag, name)
	if err != nil {
		return nil, err
	}
	bids := make([]bid, len(found))
	for i, image := range found {
		bids[i].image = image
		if bids[i].lease, err = unpack[record.Lease]("the lock in Glance image "+image.ID, property(image, documentProperty)); err != nil {
			return nil, err
		}
	}
	return bids, nil
}

// Lease implements provider.Locks.
func (p *Provider) Lease(ctx context.Context, name string) (lease *record.Lease, err error) {
	err = p.do(ctx, func(c *cloud) error {
		lease, err = c.holder(ctx, name)
		return err
	})
	return lease, err
}

// holder returns the winner's lease. With no winner, any bid keeps others out, and so stands for the holder.
func (c *cloud) holder(ctx context.Context, name string) (*record.Lease, error) {
	bids, err := c.bids(ctx, name)
	if len(bids) == 0 {
		return nil, err
	}
	return bids[max(0, slices.IndexFunc(bids, bid.won))].lease, nil
}

// Hold implements provider.Locks.
func (p *Provider) Hold(ctx context.Context, name string, lease *record.Lease) error {
	return p.do(ctx, func(c *cloud) error { return c.hold(ctx, name, lease) })
}

func (c *cloud) hold(ctx context.Context, name string, lease *record.Lease) error {
	var placed bool
	for began := time.Now(); ; {
		bids, err := c.bids(ctx, name)
		if err != nil {
			return err
		}
		ours := slices.DeleteFunc(slices.Clone(bids), func(b bid) bool { return b.lease.ID != lease.ID })
		rivals := slices.DeleteFunc(bids, func(b bid) bool { return b.lease.ID == lease.ID })
		beaten := slices.ContainsFunc(rivals, func(b bid) bool { return b.won() || b.lease.ID < lease.ID })
		switch won := slices.IndexFunc(ours, bid.won); {
		case won >= 0 || len(ours) > 0 && len(rivals) == 0:
			err := c.setProperties(ctx, ours[max(0, won)].image, map[string]string{documentProperty: pack(lease), wonProperty: "true"})
			if statusOf(err) == http.StatusNotFound {
				return provider.ErrHeld // someone has just taken it away
			}
			return err
		case len(ours) == 0 && len(rivals) == 0 && !placed:
			placed = true
			_, err = c.createDocument(ctx, leaseTag, name, pack(lease))
		case len(ours) == 0:
			return provider.ErrHeld
		case beaten || time.Since(began) > electionTime:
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
	bids, err := c.bids(ctx, name)
	if err != nil {
		return err
	}
	return each(bids, func(b bid) error {
		if b.lease.ID != id {
			return nil
		}
		return c.removeImages(ctx, []images.Image{b.image})
	})
}
