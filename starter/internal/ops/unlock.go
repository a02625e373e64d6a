package ops

import (
	"context"

	"github.com/drover-vm/drover/stack"
)

// Unlock removes a stack's lock, after asking for consent. It reports whether the stack was locked.
func Unlock(ctx context.Context, s *stack.Stack, options Options) (wasLocked bool, err error) {
	p, err := openStack(ctx, s.Name, options.locate(s).Target)
	if err != nil {
		return false, err
	}
	defer p.Close()
	lease, err := p.Store.Lease(ctx, s.Name)
	if err != nil || lease == nil {
		return false, err
	}
	if !options.AllowAll {
		if err := options.Ask(ctx, Question{Effect: "this removes the lock held by " + lease.String()}); err != nil {
			return true, err
		}
	}
	return true, p.Store.Release(ctx, s.Name, lease.ID)
}
