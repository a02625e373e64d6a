package workflows

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
)

const (
	// An attempt at a wait lasts an eighth of the time waited so far, within these bounds. So a wait of days takes a few hundred events.
	shortestBudget, longestBudget = 30 * time.Second, 12 * time.Hour
	lastBudget                    = 10 * time.Second
)

type waitActivity = func(context.Context, activities.WaitStep) (activities.Waited, error)

// await repeats bounded attempts under one deadline. When that passes there is a last attempt,
// since the host may have slept through the rest.
func await(ctx workflow.Context, s step, timeout time.Duration, activity waitActivity, in activities.WaitStep) (waited activities.Waited, err error) {
	inTime, expire := workflow.WithCancel(ctx)
	defer expire()
	deadline := workflow.NewTimerWithOptions(inTime, timeout, workflow.TimerOptions{Summary: "deadline: " + s.name})
	workflow.Go(inTime, func(ctx workflow.Context) {
		_ = deadline.Get(ctx, nil)
		expire()
	})

	for began := workflow.Now(ctx); !waited.Done && err == nil && inTime.Err() == nil; {
		in.Budget = min(max(workflow.Now(ctx).Sub(began)/8, shortestBudget), longestBudget)
		waited, err = get(inTime, s, activity, in)
	}
	if !waited.Done && inTime.Err() != nil && (err == nil || endsRun(err)) {
		s.attempts, in.Budget, in.Last = brief, min(lastBudget, timeout), true
		waited, err = get(ctx, s, activity, in)
	}
	return waited, err
}

// overdue is the failure of a wait whose deadline has passed.
func (s step) overdue(timeout time.Duration, waited activities.Waited, remedy string) error {
	return failed(activities.Failure{Machine: s.machine, Step: s.name, Cause: fmt.Sprintf("not done after %s: %s", timeout, waited.Reason), Remedy: remedy})
}
