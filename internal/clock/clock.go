// Package clock waits, outside workflows.
package clock

import (
	"context"
	"time"
)

// Sleep returns after d, or with the context's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
