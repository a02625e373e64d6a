package activities

import (
	"context"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
)

const heartbeatInterval = 500 * time.Millisecond

// Status is what a step reports in its heartbeats.
type Status struct {
	Doing string `json:"doing,omitempty"`
	// Done and Total count the bytes of a transfer.
	Done  int64 `json:"done,omitempty"`
	Total int64 `json:"total,omitempty"`
}

// attempt is one try at a step.
type attempt struct {
	*runState
	status atomic.Pointer[Status]
}

func (t *attempt) report(status Status) {
	status.Doing = t.redactor.Replace(status.Doing)
	t.status.Store(&status)
}

// try runs one attempt at work on an object: it heartbeats, keeps other attempts off the object, and explains the error.
func try[T any](ctx context.Context, a *Activities, run Run, object string, work func(*attempt) (T, error)) (result T, err error) {
	t := &attempt{}
	t.status.Store(&Status{})
	defer t.heartbeat(ctx)()

	state, release, err := a.use(ctx, run)
	if err != nil {
		return result, explain(ctx, err, nil)
	}
	defer release()
	t.runState = state
	unlock, err := a.busy.lock(ctx, run.Workflow+" "+object)
	if err != nil {
		return result, err
	}
	defer unlock()
	result, err = work(t)
	return result, explain(ctx, err, state.redactor)
}

// change is try for work that alters the stack, which only the holder of its lock may do.
func change(ctx context.Context, a *Activities, run Run, object string, work func(*attempt) error) error {
	_, err := try(ctx, a, run, object, func(t *attempt) (struct{}, error) {
		if err := t.checkLock(ctx); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, work(t)
	})
	return err
}

// heartbeat proves only that the worker lives. A call that hangs is cut off by the provider's own watchdog.
func (t *attempt) heartbeat(ctx context.Context) (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		tick := time.NewTicker(heartbeatInterval)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				activity.RecordHeartbeat(ctx, t.status.Load())
			case <-done:
				return
			}
		}
	}()
	return func() {
		close(done)
		<-stopped
	}
}
