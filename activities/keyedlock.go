package activities

import (
	"context"
	"strings"
	"sync"
)

// keyedLock is a mutex for each key. It makes a retry wait for an earlier attempt that has timed out but is still running.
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

// awaitOthers returns once no key with the prefix is locked, except the caller's own: prefix+own.
func (l *keyedLock) awaitOthers(ctx context.Context, prefix, own string) error {
	for waited := true; waited; {
		waited = false
		for key, released := range l.held.Range {
			if rest, ok := strings.CutPrefix(key.(string), prefix); !ok || rest == own {
				continue
			}
			select {
			case <-released.(chan struct{}):
				waited = true
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}
