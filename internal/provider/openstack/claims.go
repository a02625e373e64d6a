package openstack

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// A claim is a short-lived lock that says "a request to create this object may be in flight".

// claimTimeout is how long a request may still take effect after its response was lost. Proxies in front of OpenStack's APIs
// usually time out after a minute.
const claimTimeout = time.Minute

// createOnce creates an object that must never exist twice. It takes the claim with that name before it sends the request. If
// the request fails but may still take effect, the claim is kept. The next attempt then waits until the object appears or the
// claim expires.
func (c *cloud) createOnce(ctx context.Context, name string, exists func() (bool, error), create func() error) error {
	for {
		if done, err := c.waitForClaim(ctx, name, exists); done || err != nil {
			return err
		}
		claim := newClaim()
		err := c.hold(ctx, name, claim)
		if errors.Is(err, provider.ErrHeld) {
			continue
		}
		var done bool
		if err == nil {
			done, err = exists()
		}
		if err == nil && !done {
			if err = create(); err != nil && !fault.IsPermanent(err) && (statusOf(err) == 0 || statusOf(err) >= http.StatusInternalServerError) {
				return err
			}
		}
		if released := c.release(context.WithoutCancel(ctx), name, claim.ID); err == nil {
			return released
		}
		return err
	}
}

// waitForClaim waits until no request to create the object can still be in flight, and reports whether the object exists.
func (c *cloud) waitForClaim(ctx context.Context, name string, exists func() (bool, error)) (bool, error) {
	// The wait also has a local timeout, in case the clock of the claim's owner is ahead of ours.
	firstSeen := map[string]time.Time{}
	for {
		claim, err := c.holder(ctx, name)
		if err != nil {
			return false, err
		}
		done, err := exists()
		if err != nil || claim == nil {
			return done, err
		}
		if firstSeen[claim.ID].IsZero() {
			firstSeen[claim.ID] = time.Now()
		}
		if done || time.Now().After(claim.Expires) || time.Since(firstSeen[claim.ID]) > claimTimeout {
			err = c.release(ctx, name, claim.ID)
		} else {
			err = clock.Sleep(ctx, pollInterval+time.Since(firstSeen[claim.ID])/8)
		}
		if err != nil {
			return false, err
		}
	}
}

func newClaim() *record.Lease {
	now := time.Now()
	return &record.Lease{ID: uuid.NewString(), Operation: "up", Since: now, Expires: now.Add(claimTimeout)}
}
