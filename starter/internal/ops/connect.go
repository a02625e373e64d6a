package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/workflows"
)

// connection is an operation's connection to Temporal.
type connection struct {
	*engine.Connection
	*reporter
	// home is Drover's folder. Unlike Connection.Home, it is also set for a shared server.
	home engine.Home
}

// connect connects to Temporal, and starts the embedded engine if that is needed. For drover, see Options.Drover.
func connect(ctx context.Context, events *reporter, drover string) (connection, error) {
	c := connection{reporter: events}
	var err error
	if c.home, err = engine.DefaultHome(); err != nil {
		return c, err
	}
	c.Connection, err = engine.Connect(ctx, c.home, engine.Program(drover), engine.OnStart(func() { c.notice("Starting the engine.") }))
	if err == nil {
		c.warn(c.Notices()...)
	}
	return c, err
}

// workflowID is the same for every operation on a stack, so that Temporal runs only one of them at a time.
func workflowID(s *spec.Stack, shared bool, taskQueue string) string {
	if shared && transport.IsLocal(s.Target.URI) {
		return s.Name + "@" + taskQueue // the task queue identifies the host
	}
	if shared {
		return s.Name + "@" + locationOf(s.Target).SharedLabel
	}
	return stackID(s.Name, s.Target)
}

func (c connection) workflowID(s *spec.Stack) string { return workflowID(s, c.Shared, c.TaskQueue) }

// onEachFirstHost returns the stack as it would be if each of its hosts were the first. The first host decides the workflow ID,
// and it may have been another one: before the stack grew, before the list was reordered, or in a command with --uri.
func onEachFirstHost(s *spec.Stack) (stacks []*spec.Stack) {
	for _, host := range hostsOf(s.Target) {
		stacks = append(stacks, &spec.Stack{Name: s.Name, Target: s.Target.On(host)})
	}
	return stacks
}

// latestOf returns a stack's run in progress or else its last one, and that run's workflow ID.
func (c connection) latestOf(ctx context.Context, s *spec.Stack) (workflowID string, latest latestRun, err error) {
	workflowID = c.workflowID(s)
	for _, on := range onEachFirstHost(s) {
		run, err := c.latest(ctx, c.workflowID(on))
		if err != nil || run.open {
			return c.workflowID(on), run, err
		}
		if run.since.After(latest.since) {
			workflowID, latest = c.workflowID(on), run
		}
	}
	return workflowID, latest, nil
}

// latestRun is the last run of a stack's workflow.
type latestRun struct {
	workflows.Memo
	id    string
	open  bool
	since time.Time
}

func (r latestRun) String() string {
	return fmt.Sprintf("`drover %s`, started by %s %s ago", r.Operation, r.Holder, time.Since(r.since).Round(time.Second))
}

// latest describes a workflow's last run. It returns the zero latestRun if the workflow has never run.
func (c connection) latest(ctx context.Context, workflowID string) (latestRun, error) {
	described, err := c.Client.DescribeWorkflowExecution(ctx, workflowID, "")
	if _, none := errors.AsType[*serviceerror.NotFound](err); none {
		return latestRun{}, nil
	}
	if err != nil {
		return latestRun{}, fmt.Errorf("look for a run of %s: %w", workflowID, err)
	}
	info := described.GetWorkflowExecutionInfo()
	run := latestRun{
		id: info.GetExecution().GetRunId(), open: info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, since: info.GetStartTime().AsTime(),
	}
	return run, converter.GetDefaultDataConverter().FromPayload(info.GetMemo().GetFields()[workflows.MemoKey], &run.Memo)
}

// awaitEnd waits until a run has ended. A run that failed or was cancelled is not an error.
func (c connection) awaitEnd(ctx context.Context, workflowID, runID string) error {
	err := c.Client.GetWorkflow(ctx, workflowID, runID).Get(ctx, nil)
	if _, ended := errors.AsType[*temporal.WorkflowExecutionError](err); ended {
		return nil
	}
	return err
}
