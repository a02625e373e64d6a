package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/drover-vm/drover/internal/clock"
)

const (
	// Each look describes every open workflow of the run. So the pause after it grows with their number, within these limits.
	minStallInterval, maxStallInterval = 2 * time.Second, 10 * time.Second
	stallIntervalPerWorkflow           = 250 * time.Millisecond
	// failedTimeout gives a failed task time for a retry, because a busy host or one outdated worker can make a task fail once.
	failedTimeout = 6 * time.Second
	// waitingTimeout is longer than the restart of an engine or a worker.
	waitingTimeout = 14 * time.Second
	// A task that reaches stuckAttempt counts as stuck even if no failure was recorded. A worker reports only the failure of a
	// task's first attempt. If that attempt was lost, the later ones just time out.
	stuckAttempt = 4
	// slowTaskCode is in the SDK's error for a task that took too long. A starved worker causes it, and the history is fine.
	slowTaskCode = "[TMPRL1101]"
)

// Stall says why a run makes no progress.
type Stall struct {
	Reason string
	// Broken is set if a worker has failed to replay the run. Otherwise the run may still continue when a worker is available.
	Broken bool
}

// blocker is one thing that delays a workflow. It becomes a Stall if it lasts long enough.
type blocker struct {
	Stall
	runID, task string
}

// AwaitStall returns once a run or one of its children has stalled, or with an error when ctx ends.
// With onlyBroken, it waits for a stall that is Broken.
func (c *Connection) AwaitStall(ctx context.Context, workflowID, runID string, onlyBroken bool) (Stall, error) {
	var firstSeen map[blocker]time.Time
	for interval := minStallInterval; ; {
		if err := clock.Sleep(ctx, interval); err != nil {
			return Stall{}, err
		}
		// If Temporal is unreachable, no blocker is seen, so all the timeouts start again.
		open, _ := c.describeTree(ctx, &common.WorkflowExecution{WorkflowId: workflowID, RunId: runID})
		interval = min(max(time.Duration(len(open))*stallIntervalPerWorkflow, minStallInterval), maxStallInterval)
		seen := map[blocker]time.Time{}
		for _, workflow := range open {
			for _, s := range c.blockers(ctx, workflow) {
				since, known := firstSeen[s]
				if !known {
					since = time.Now()
				}
				seen[s] = since
				if lasted := time.Since(since); s.Broken && lasted >= failedTimeout || !onlyBroken && lasted >= waitingTimeout {
					return s.Stall, nil
				}
			}
		}
		firstSeen = seen
	}
}

func (c *Connection) blockers(ctx context.Context, workflow *workflowservice.DescribeWorkflowExecutionResponse) (blockers []blocker) {
	execution := workflow.GetWorkflowExecutionInfo().GetExecution()
	add := func(stall Stall, task string) {
		blockers = append(blockers, blocker{stall, execution.GetRunId(), task})
	}
	noWorker := Stall{Reason: "no worker on task queue " + workflow.GetExecutionConfig().GetTaskQueue().GetName() + " is picking up its steps"}

	// The history does not grow while a workflow's task fails or waits.
	task, position := workflow.GetPendingWorkflowTask(), fmt.Sprint("event ", workflow.GetWorkflowExecutionInfo().GetHistoryLength())
	if task.GetAttempt() > 1 {
		if failure := c.replayFailure(ctx, execution); failure != "" {
			add(Stall{Reason: "this version of Drover cannot replay the history of " + execution.GetWorkflowId() + " (" + failure + ")", Broken: true}, "")
		} else if task.GetAttempt() >= stuckAttempt {
			add(Stall{Reason: "every attempt to replay the history of " + execution.GetWorkflowId() + " has timed out"}, "")
		}
	}
	if task.GetState() == enums.PENDING_WORKFLOW_TASK_STATE_SCHEDULED {
		add(noWorker, fmt.Sprint(position, ", attempt ", task.GetAttempt()))
	}
	for _, step := range workflow.GetPendingActivities() {
		if step.GetState() == enums.PENDING_ACTIVITY_STATE_SCHEDULED && step.GetNextAttemptScheduleTime() == nil {
			add(noWorker, fmt.Sprint("activity ", step.GetActivityId(), ", attempt ", step.GetAttempt()))
		}
	}
	return blockers
}

// replayFailure returns the start of the worker's error, if the workflow's last task ended with one.
func (c *Connection) replayFailure(ctx context.Context, execution *common.WorkflowExecution) string {
	page, _ := c.Client.WorkflowService().GetWorkflowExecutionHistoryReverse(ctx, &workflowservice.GetWorkflowExecutionHistoryReverseRequest{
		Namespace: c.Namespace, Execution: execution, MaximumPageSize: 100,
	})
	for _, event := range page.GetHistory().GetEvents() {
		if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			break
		}
		switch failed := event.GetWorkflowTaskFailedEventAttributes(); failed.GetCause() {
		case enums.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR:
			return "its steps differ from those of this version"
		case enums.WORKFLOW_TASK_FAILED_CAUSE_WORKFLOW_WORKER_UNHANDLED_FAILURE:
			line, _, _ := strings.Cut(failed.GetFailure().GetMessage(), "\n")
			if strings.Contains(line, slowTaskCode) {
				return ""
			}
			return fmt.Sprintf("the worker said %.120q", line)
		}
	}
	return ""
}

// describeTree describes a workflow and all its open descendants, each parent before its children.
func (c *Connection) describeTree(ctx context.Context, root *common.WorkflowExecution) (tree []*workflowservice.DescribeWorkflowExecutionResponse, err error) {
	for queue := []*common.WorkflowExecution{root}; len(queue) > 0; queue = queue[1:] {
		workflow, err := c.Client.DescribeWorkflowExecution(ctx, queue[0].GetWorkflowId(), queue[0].GetRunId())
		if _, notStarted := errors.AsType[*serviceerror.NotFound](err); notStarted {
			continue
		}
		if err != nil {
			return nil, err
		}
		if workflow.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
			tree = append(tree, workflow)
		}
		for _, child := range workflow.GetPendingChildren() {
			queue = append(queue, &common.WorkflowExecution{WorkflowId: child.GetWorkflowId(), RunId: child.GetRunId()})
		}
	}
	return tree, nil
}

// Terminate ends a run and its children, and needs no worker. Temporal would end the children itself, but only after a delay,
// and the next run needs their workflow IDs.
func (c *Connection) Terminate(ctx context.Context, workflowID, runID, reason string) error {
	open, err := c.describeTree(ctx, &common.WorkflowExecution{WorkflowId: workflowID, RunId: runID})
	if err != nil {
		return err
	}
	for _, workflow := range open {
		execution := workflow.GetWorkflowExecutionInfo().GetExecution()
		err := c.Client.TerminateWorkflow(ctx, execution.GetWorkflowId(), execution.GetRunId(), reason)
		if _, ended := errors.AsType[*serviceerror.NotFound](err); err != nil && !ended {
			return err
		}
	}
	return nil
}
