package workflows

import (
	"cmp"
	"context"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

const (
	// manyAttempts retries an unreachable hypervisor for about five minutes, and fewAttempts for about twenty seconds.
	// The limit is a number of attempts and not a time, so that a step does not fail because a laptop was asleep.
	manyAttempts = 150
	fewAttempts  = 12

	// longestAttempt allows for a large image on a slow link. Heartbeats detect a lost worker much sooner.
	longestAttempt = 24 * time.Hour
)

// step describes an activity for the user, and says how often to retry it.
type step struct {
	// machine is the one that a failure is about, if any.
	machine string
	name    string
	// summary is what the web UI shows, if the name says too little.
	summary string
	// attempts defaults to manyAttempts.
	attempts int32
}

// execute runs a step to its end, and returns the future of its last activity. It starts a new activity after each missed heartbeat.
func (s step) execute(ctx workflow.Context, start func(workflow.Context) workflow.Future) workflow.Future {
	attempts, policy := cmp.Or(s.attempts, manyAttempts), heartbeatPolicyOf(ctx)
	for timeout := policy.first; ; attempts-- {
		scheduled := workflow.Now(ctx)
		result := start(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
			Summary:             cmp.Or(s.summary, s.name),
			StartToCloseTimeout: longestAttempt,
			HeartbeatTimeout:    timeout,
			// Otherwise the lock could be released while the step still changes things.
			WaitForCancellation: true,
			RetryPolicy: &temporal.RetryPolicy{
				InitialInterval: 500 * time.Millisecond, MaximumInterval: 2 * time.Second, MaximumAttempts: attempts,
				NonRetryableErrorTypes: []string{heartbeatFailure},
			},
		}))
		if !missedHeartbeat(result.Get(ctx, nil)) || attempts == 1 || ctx.Err() != nil {
			return result
		}
		timeout = policy.after(timeout, scheduled)
	}
}

// do runs a step that has no result.
func do[In any](ctx workflow.Context, s step, activity func(context.Context, In) error, in In) error {
	result := s.execute(ctx, func(ctx workflow.Context) workflow.Future { return workflow.ExecuteActivity(ctx, activity, in) })
	return s.annotate(ctx, result.Get(ctx, nil))
}

// get runs a step and returns its result.
func get[In, Out any](ctx workflow.Context, s step, activity func(context.Context, In) (Out, error), in In) (Out, error) {
	var out Out
	result := s.execute(ctx, func(ctx workflow.Context) workflow.Future { return workflow.ExecuteActivity(ctx, activity, in) })
	err := result.Get(ctx, &out)
	return out, s.annotate(ctx, err)
}

// inParallel runs the jobs, at most width at a time. A failure does not stop the others.
func inParallel(ctx workflow.Context, width int, jobs []func(workflow.Context) error) error {
	errs := make([]error, len(jobs))
	next := 0
	running := workflow.NewWaitGroup(ctx)
	for range min(width, len(jobs)) {
		running.Go(ctx, func(ctx workflow.Context) {
			for next < len(jobs) {
				i := next
				next++
				errs[i] = jobs[i](ctx)
			}
		})
	}
	running.Wait(ctx)
	return join(errs)
}

// onSignal calls handle for each signal with that name, until ctx ends.
func onSignal[T any](ctx workflow.Context, name string, handle func(T)) {
	workflow.Go(ctx, func(ctx workflow.Context) {
		selector := workflow.NewSelector(ctx).AddReceive(ctx.Done(), func(workflow.ReceiveChannel, bool) {})
		selector.AddReceive(workflow.GetSignalChannel(ctx, name), func(signals workflow.ReceiveChannel, _ bool) {
			var value T
			signals.Receive(ctx, &value)
			handle(value)
		})
		for ctx.Err() == nil {
			selector.Select(ctx)
		}
	})
}
