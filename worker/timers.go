package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/workflows"
)

// The embedded engine keeps a file for each timer: an expiry or a healer. If the database is replaced, the engine restarts the timers from these
// files. An outdated file is harmless, because the timer checks the stack's record before it changes anything.

// syncInterval is how often the files are compared with the timers.
const syncInterval = 5 * time.Second

func (e *temporalEngine) SetExpiry(ctx context.Context, expiry activities.Expiry) error {
	return setTimer(ctx, e, engine.SavedTimer{ID: workflows.ExpiryID(expiry.Workflow), Type: workflows.ExpiryName, Summary: "the ttl of " + expiry.Down.Stack.Name}, expiry)
}

func (e *temporalEngine) SetHealer(ctx context.Context, healer activities.Healer) error {
	id := activities.HealerID(healer.Workflow)
	env, err := e.conn.LoadEnv(healer.Workflow)
	if err == nil {
		err = e.conn.SaveEnv(id, env)
	}
	if err != nil {
		return err
	}
	return setTimer(ctx, e, engine.SavedTimer{ID: id, Type: workflows.HealName, Summary: "the healer of " + healer.Stack.Name}, healer)
}

func setTimer[Input activities.Expiry | activities.Healer](ctx context.Context, e *temporalEngine, timer engine.SavedTimer, input Input) (err error) {
	if timer.Input, err = json.Marshal(input); err != nil {
		return err
	}
	e.timers.Lock()
	defer e.timers.Unlock()
	return e.startTimer(ctx, timer)
}

func (e *temporalEngine) CancelExpiry(ctx context.Context, workflowID string) error {
	return e.cancelTimer(ctx, workflows.ExpiryID(workflowID))
}

func (e *temporalEngine) CancelHealer(ctx context.Context, workflowID string) error {
	return e.cancelTimer(ctx, activities.HealerID(workflowID))
}

func (e *temporalEngine) cancelTimer(ctx context.Context, id string) error {
	e.timers.Lock()
	defer e.timers.Unlock()
	err := e.conn.Client.CancelWorkflow(ctx, id, "")
	if _, none := errors.AsType[*serviceerror.NotFound](err); err != nil && !none {
		return err
	}
	if e.conn.Shared {
		return nil
	}
	return e.conn.Home.ForgetTimer(id)
}

// startTimer replaces any timer with the same ID. The caller holds e.timers.
func (e *temporalEngine) startTimer(ctx context.Context, timer engine.SavedTimer) error {
	timer.Since = time.Now()
	_, err := e.conn.Client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: timer.ID, TaskQueue: e.conn.TaskQueue, WorkflowTaskTimeout: workflows.TaskTimeout,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING, StaticSummary: timer.Summary,
	}, timer.Type, timer.Input)
	if err != nil || e.conn.Shared {
		return err
	}
	return e.conn.Home.SaveTimer(timer)
}

// keepTimers keeps the files and the timers in sync until ctx ends. It finishes the first pass before it returns.
func (e *temporalEngine) keepTimers(ctx context.Context) {
	if _, err := e.conn.Home.SavedTimers(); err != nil {
		slog.Warn("cannot read a saved timer", "error", err)
	}
	pass := func() {
		if err := e.syncTimers(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot save or restore a timer, and will try again", "error", err)
		}
	}
	pass()
	go func() {
		for clock.Sleep(ctx, syncInterval) == nil {
			pass()
		}
	}()
}

func (e *temporalEngine) syncTimers(ctx context.Context) (problems error) {
	e.timers.Lock()
	defer e.timers.Unlock()
	saved, _ := e.conn.Home.SavedTimers() // a file that cannot be read is written again below
	for _, timer := range saved {
		problems = errors.Join(problems, e.restoreOrForget(ctx, timer))
	}
	request := &workflowservice.ListWorkflowExecutionsRequest{
		Namespace: e.conn.Namespace, Query: fmt.Sprintf("ExecutionStatus = 'Running' AND WorkflowType IN ('%s', '%s')", workflows.ExpiryName, workflows.HealName),
	}
	for {
		page, err := e.conn.Client.ListWorkflow(ctx, request)
		for _, open := range page.GetExecutions() {
			if _, ok := saved[open.GetExecution().GetWorkflowId()]; !ok {
				problems = errors.Join(problems, e.saveOpenTimer(ctx, open.GetExecution().GetWorkflowId()))
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return errors.Join(problems, err)
		}
	}
}

// restoreOrForget starts a saved timer if the database does not have it. If the timer has ended, it deletes the timer's file.
func (e *temporalEngine) restoreOrForget(ctx context.Context, timer engine.SavedTimer) error {
	described, err := e.conn.Client.DescribeWorkflowExecution(ctx, timer.ID, "")
	if _, none := errors.AsType[*serviceerror.NotFound](err); err != nil && !none {
		return err
	}
	switch info := described.GetWorkflowExecutionInfo(); {
	case info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING || info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
		return nil
	case info == nil || info.GetCloseTime().AsTime().Before(timer.Since):
		return e.startTimer(ctx, timer)
	}
	return e.conn.Home.ForgetTimer(timer.ID)
}

// saveOpenTimer writes the file of a timer that has none, such as one that an older Drover started.
func (e *temporalEngine) saveOpenTimer(ctx context.Context, id string) error {
	described, err := e.conn.Client.DescribeWorkflow(ctx, id, "")
	if err != nil || described.Status != enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return err
	}
	timer := engine.SavedTimer{ID: id, Type: described.WorkflowType.Name, Since: described.WorkflowStartTime}
	if timer.Summary, err = described.GetStaticSummary(); err != nil {
		return err
	}
	if timer.Input, err = engine.ReadInput[json.RawMessage](ctx, e.conn, id, described.WorkflowExecution.RunID); err != nil {
		return err
	}
	return e.conn.Home.SaveTimer(timer)
}
