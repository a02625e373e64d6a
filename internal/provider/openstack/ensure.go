package openstack

import (
	"context"
	"fmt"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
)

// This file has the helpers that create an object and wait for it.

// uninterruptible returns the context for a request that creates something. Once the request is sent, cancelling the run does
// not abort it. The run waits for the response, so that no object appears after the run has ended.
func uninterruptible(ctx context.Context) context.Context {
	if ctx.Err() != nil {
		return ctx
	}
	return context.WithoutCancel(ctx)
}

// await polls check until it returns an empty string or an error. Until then, check returns what is still pending, for the
// timeout message. The polls get less frequent over time, because a slow cloud is probably overloaded.
func await(ctx context.Context, limit time.Duration, check func() (pending string, err error)) error {
	for began := time.Now(); ; {
		pending, err := check()
		if err != nil || pending == "" {
			return err
		}
		if time.Since(began) > limit {
			return fault.Permanent("after %s, %s", limit, pending).Try("run the command again to wait longer")
		}
		if err := clock.Sleep(ctx, min(pollInterval+time.Since(began)/4, maxPollInterval)); err != nil {
			return err
		}
	}
}

// ensure returns the object that find lists, and creates it first if there is none. OpenStack's create requests are not
// idempotent, so an attempt whose response was lost can leave a duplicate. ensure keeps the first object in the list, and
// removes the others.
func ensure[T any](find func() ([]T, error), create func() error, remove func(T) error) (T, error) {
	var none T
	found, err := find()
	if err == nil && len(found) == 0 {
		if err = create(); err == nil {
			found, err = find()
		}
	}
	if err != nil {
		return none, err
	}
	if len(found) == 0 {
		return none, fmt.Errorf("OpenStack does not yet list the %T that it made", none)
	}
	return found[0], forEach(found[1:], remove)
}
