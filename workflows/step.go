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

	heartbeatTimeout = 3 * time.Second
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

func (s step) options(ctx workflow.Context) workflow.Context {
	if s.attempts == 0 {
		s.attempts = manyAttempts
	}
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             cmp.Or(s.summary, s.name),
		StartToCloseTimeout: longestAttempt,
		HeartbeatTimeout:    heartbeatTimeout,
		// Otherwise the lock could be released while the step still changes things.
		WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: 500 * time.Millisecond, MaximumInterval: 2 * time.Second, MaximumAttempts: s.attempts,
		},
	})
}

// do runs a step that has no result.
func do[In any](ctx workflow.Context, s step, activity func(context.Context, In) error, in In) error {
	return s.annotate(ctx, workflow.ExecuteActivity(s.options(ctx), activity, in).Get(ctx, nil))
}

// get runs a step and returns its result.
func get[In, Out any](ctx workflow.Context, s step, activity func(context.Context, In) (Out, error), in In) (Out, error) {
	var out Out
	err := workflow.ExecuteActivity(s.options(ctx), activity, in).Get(ctx, &out)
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
