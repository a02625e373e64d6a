package locks

import (
	"context"
	"time"
)

// A repair holds a second lease beside the stack's lock: its permit. A command that wants the lock removes the permit, and the repair then stops.
// Removing is safe at any moment. A mark on the repair's own lease would not be, because writing it could bring back a lease that was just released.

// PermitInterval is how often a repair looks whether it still has its permit.
const PermitInterval = time.Second

// PermitName returns the name of a stack's permit. No stack can have this name.
func PermitName(stack string) string { return stack + "@repair" }

// Check returns ErrLost unless the stored lease belongs to this holder. That lease may have expired.
func (l Lock) Check(ctx context.Context) error {
	_, err := l.ownLease(ctx)
	return err
}

// revokePermit removes the permit of the stack whose lock l is.
func (l Lock) revokePermit(ctx context.Context) error {
	permit, err := l.Store.Lease(ctx, PermitName(l.Name))
	if err != nil || permit == nil {
		return err
	}
	return l.Store.Release(ctx, PermitName(l.Name), permit.ID)
}
