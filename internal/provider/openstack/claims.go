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

// claimTime is how long a request whose answer was lost may still take effect. Proxies in front of OpenStack's APIs usually give up after a minute.
const claimTime = time.Minute

// once makes an object of which a twin would do harm. It claims the name first. If the request may have got
// through unanswered, the claim stays, and the next attempt waits for the object or for the claim to lapse.
func (c *cloud) once(ctx context.Context, name string, exists func() (bool, error), create func() error) error {
	for {
		if done, err := c.settle(ctx, name, exists); done || err != nil {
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

// settle returns once no request for the object can be under way, and reports whether it exists.
func (c *cloud) settle(ctx context.Context, name string, exists func() (bool, error)) (bool, error) {
	// The wait is timed here as well, in case the claimant's clock is ahead.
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
		if done || time.Now().After(claim.Expires) || time.Since(firstSeen[claim.ID]) > claimTime {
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
	return &record.Lease{ID: uuid.NewString(), Operation: "up", Since: now, Expires: now.Add(claimTime)}
}
