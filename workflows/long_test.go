package workflows_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/mock"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/workflows"
)

// Each step adds six events to the history, and a renewal's timer adds five more. Temporal ends a run at 51,200.
func TestAWaitOfAMonthTakesFewSteps(t *testing.T) {
	const month = 30 * 24 * time.Hour
	task := full("a", "web")
	task.Timeout = month
	s := newScene(t, task)
	// An attempt takes its whole budget. The test environment asks how long it takes after it has matched the attempt's input.
	var budget time.Duration
	steps := 0
	notesBudget := mock.MatchedBy(func(in subject) bool {
		budget = in.Budget
		return true
	})
	takesBudget := func() time.Duration {
		steps++
		return budget
	}
	s.env.OnActivity("WaitForFirstBoot", mock.Anything, notesBudget).AfterFn(takesBudget).
		Return(func(context.Context, subject) (activities.WaitResult, error) {
			return activities.WaitResult{Reason: "no answer"}, nil
		})
	s.env.OnActivity("KeepLock", mock.Anything, notesBudget).AfterFn(takesBudget).Return(struct{}{}, nil)
	s.wantFailures("a: wait for cloud-init: not done after 720h0m0s: no answer")
	if steps += s.count("RenewLock"); steps > 300 {
		t.Errorf("it took %d steps", steps)
	}
}

func TestAnExpiryGivesALargeStackTimeToReplay(t *testing.T) {
	// An expiry in format 1 does not say how large its stack is.
	for machines, want := range map[int]time.Duration{3: workflows.TaskTimeout, 500: 20 * time.Second, 0: 80 * time.Second} {
		s := newScene(t)
		s.changes = []plan.Change{}
		var got time.Duration
		s.env.OnWorkflow(workflows.DownName, mock.Anything, mock.Anything).Return(func(ctx workflow.Context, _ activities.Request) (*workflows.Result, error) {
			got = workflow.GetInfo(ctx).WorkflowTaskTimeout
			return &workflows.Result{}, nil
		})
		s.env.ExecuteWorkflow(workflows.ExpiryName, activities.Expiry{Workflow: "s@local", Machines: machines, Down: activities.Request{Stack: &spec.Stack{}}})
		if got != want {
			t.Errorf("with %d machines, the timeout is %s, and should be %s", machines, got, want)
		}
	}
}
