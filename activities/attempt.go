package activities

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
)

// heartbeatInterval is how often a step offers a heartbeat. The worker's options say how often the SDK sends one.
const heartbeatInterval = 500 * time.Millisecond

// Status is what a step reports in its heartbeats.
type Status struct {
	Doing string `json:"doing,omitempty"`
	// Done and Total count the bytes of a transfer.
	Done  int64 `json:"done,omitempty"`
	Total int64 `json:"total,omitempty"`
}

// attempt is one execution of a step. Each retry is a new attempt.
type attempt struct {
	*runState
	status atomic.Pointer[Status]
	// redactor masks the run's secrets, and the deferred secrets that this attempt has resolved.
	redactor *strings.Replacer
}

func (t *attempt) report(status Status) {
	status.Doing = t.redactor.Replace(status.Doing)
	t.status.Store(&status)
}

// try runs work as one attempt on the named object.
// It sends heartbeats, locks the object against other attempts on this worker, and converts the error for Temporal.
func try[T any](ctx context.Context, a *Activities, run Run, object string, work func(*attempt) (T, error)) (result T, err error) {
	t := &attempt{}
	t.status.Store(&Status{})
	defer t.heartbeat(ctx)()

	state, release, err := a.use(ctx, run)
	if err != nil {
		return result, activityError(ctx, err, nil)
	}
	defer release()
	t.runState, t.redactor = state, state.redactor
	unlock, err := a.busy.lock(ctx, run.scope()+" "+object)
	if err != nil {
		return result, err
	}
	defer unlock()
	result, err = work(t)
	return result, activityError(ctx, err, t.redactor)
}

// change is like try, for work that modifies the stack. It first checks that the run still holds the stack's lock.
func change(ctx context.Context, a *Activities, run Run, object string, work func(*attempt) error) error {
	_, err := try(ctx, a, run, object, func(t *attempt) (struct{}, error) {
		if err := t.checkLock(ctx); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, work(t)
	})
	return err
}

// heartbeat sends heartbeats until stop is called. They only prove that the worker is alive.
// If a call hangs, the provider's own watchdog cancels it.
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
