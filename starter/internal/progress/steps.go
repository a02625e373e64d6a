package progress

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/failure/v1"
	"go.temporal.io/sdk/client"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/workflows"
)

// PastStep is one activity of a run.
type PastStep struct {
	// Machine is empty for a step of the stack's own workflow.
	Machine, Name string
	// Ended is zero if the step has not ended.
	Began, Ended time.Time
	// State is Waiting for one attempt at a wait that was not done yet.
	State    State
	Attempts int
	// Error is why the step failed or was not done, or else why its previous attempt did.
	Error string
}

// Steps lists the steps that a run and its machines have started so far, in order. It does not wait for the run.
// After an error, it also returns the steps that it has read.
func Steps(ctx context.Context, c client.Client, workflowID, runID string) ([]PastStep, error) {
	var all []PastStep
	var err error
	for queue := []source{{workflowID: workflowID, runID: runID}}; len(queue) > 0 && err == nil; queue = queue[1:] {
		var steps []PastStep
		var children []source
		steps, children, err = readSteps(ctx, c, queue[0])
		all, queue = append(all, steps...), append(queue, children...)
	}
	slices.SortStableFunc(all, func(a, b PastStep) int { return a.Began.Compare(b.Began) })
	return all, err
}

// readSteps returns the steps of one workflow, and the machines' workflows that it has started.
func readSteps(ctx context.Context, c client.Client, s source) (steps []PastStep, children []source, err error) {
	scheduled := map[int64]int{} // an index into steps, by the ID of the event that scheduled the step
	for events := c.GetWorkflowHistory(ctx, s.workflowID, s.runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return steps, children, err
		}
		at := event.GetEventTime().AsTime()
		end := func(scheduledID int64, state State, why *failure.Failure) {
			step := &steps[scheduled[scheduledID]]
			if step.State, step.Ended = state, at; why != nil {
				step.Error = why.GetMessage()
			}
		}
		switch event.GetEventType() {
		case enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
			name := decode[string](event.GetUserMetadata().GetSummary())
			if name == "" {
				name = event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()
			}
			scheduled[event.GetEventId()] = len(steps)
			steps = append(steps, PastStep{Machine: s.machine, Name: name, Began: at, State: Running})
		case enums.EVENT_TYPE_ACTIVITY_TASK_STARTED:
			started := event.GetActivityTaskStartedEventAttributes()
			step := &steps[scheduled[started.GetScheduledEventId()]]
			step.Attempts, step.Error = int(started.GetAttempt()), started.GetLastFailure().GetMessage()
		case enums.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
			done := event.GetActivityTaskCompletedEventAttributes()
			if wait := decode[activities.WaitResult](done.GetResult().GetPayloads()...); !wait.Done && wait.Reason != "" {
				end(done.GetScheduledEventId(), Waiting, &failure.Failure{Message: wait.Reason})
			} else {
				end(done.GetScheduledEventId(), Succeeded, nil)
			}
		case enums.EVENT_TYPE_ACTIVITY_TASK_FAILED:
			failed := event.GetActivityTaskFailedEventAttributes()
			end(failed.GetScheduledEventId(), Failed, failed.GetFailure())
		case enums.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT:
			timeout := event.GetActivityTaskTimedOutEventAttributes()
			end(timeout.GetScheduledEventId(), Failed, timeout.GetFailure())
		case enums.EVENT_TYPE_ACTIVITY_TASK_CANCELED:
			end(event.GetActivityTaskCanceledEventAttributes().GetScheduledEventId(), Cancelled, nil)
		case enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED:
			child := event.GetChildWorkflowExecutionStartedEventAttributes().GetWorkflowExecution()
			children = append(children, source{workflowID: child.GetWorkflowId(), runID: child.GetRunId(), machine: machineOf(s.workflowID, child)})
		}
	}
	return slices.DeleteFunc(steps, func(step PastStep) bool { return step.Name == workflows.RenewalStep && step.State != Failed }), children, nil
}
