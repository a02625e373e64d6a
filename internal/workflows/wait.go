package workflows

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/internal/activities"
)

const (
	// attemptBudget bounds one attempt at a wait. A timer for each poll would fill the history.
	attemptBudget = 30 * time.Second
	lastBudget    = 10 * time.Second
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

	in.Budget = attemptBudget
	for !waited.Done && err == nil && inTime.Err() == nil {
		waited, err = get(inTime, s, activity, in)
	}
	if !waited.Done && inTime.Err() != nil && (err == nil || endsRun(err)) {
		s.attempts, in.Budget, in.Last = brief, lastBudget, true
		waited, err = get(ctx, s, activity, in)
	}
	return waited, err
}

// overdue is the failure of a wait whose deadline has passed.
func (s step) overdue(timeout time.Duration, waited activities.Waited, remedy string) error {
	return failed(activities.Failure{Machine: s.machine, Step: s.name, Cause: fmt.Sprintf("not done after %s: %s", timeout, waited.Reason), Remedy: remedy})
}
