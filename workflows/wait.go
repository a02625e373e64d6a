package workflows

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
)

const (
	// An attempt's budget is how long it polls. It is an eighth of the time waited so far, within these limits,
	// so that a wait of several days adds only a few hundred events to the history.
	minBudget, maxBudget = 30 * time.Second, 12 * time.Hour
	// The last attempt polls for as long as the timeout, but at most lastBudget. A check that is then running gets twice as long again.
	lastBudget = 10 * time.Second
)

type waitActivity = func(context.Context, activities.WaitStep) (activities.WaitResult, error)

// await repeats an activity until it is done or the timeout passes. After the timeout it makes one last attempt,
// since the host may have been asleep for most of that time.
func await(ctx workflow.Context, s step, timeout time.Duration, activity waitActivity, in activities.WaitStep) (waited activities.WaitResult, err error) {
	inTime, expire := workflow.WithCancel(ctx)
	defer expire()
	deadline := workflow.NewTimerWithOptions(inTime, timeout, workflow.TimerOptions{Summary: "deadline: " + s.name})
	workflow.Go(inTime, func(ctx workflow.Context) {
		_ = deadline.Get(ctx, nil)
		expire()
	})

	for began := workflow.Now(ctx); !waited.Done && err == nil && inTime.Err() == nil; {
		elapsed := workflow.Now(ctx).Sub(began)
		// A cancellation reaches an attempt only with its next heartbeat, so the attempt also ends by itself at the deadline.
		in.Budget, in.Limit = min(max(elapsed/8, minBudget), maxBudget), max(timeout-elapsed, time.Second)
		waited, err = get(inTime, s, activity, in)
	}
	if !waited.Done && inTime.Err() != nil && (err == nil || endsRun(err)) {
		s.attempts, in.Budget, in.Last = fewAttempts, min(lastBudget, timeout), true
		in.Limit = 3 * max(in.Budget, time.Second)
		waited, err = get(ctx, s, activity, in)
	}
	return waited, err
}

// overdue returns the failure of a wait whose deadline has passed.
func (s step) overdue(timeout time.Duration, waited activities.WaitResult, remedy string) error {
	return failed(activities.Failure{Machine: s.machine, Step: s.name, Cause: fmt.Sprintf("not done after %s: %s", timeout, waited.Reason), Remedy: remedy})
}
