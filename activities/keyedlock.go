package activities

import (
	"context"
	"sync"
)

// keyedLock keeps a retry from working on an object beside an attempt that timed out and still runs.
type keyedLock struct {
	// held maps each key that is locked to a channel that closes when it is released.
	held sync.Map
}

func (l *keyedLock) lock(ctx context.Context, key string) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(key, released)
		if !taken {
			return func() {
				l.held.Delete(key)
				close(released)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
