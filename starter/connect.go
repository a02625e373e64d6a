package starter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/workflows"
)

// link is a command's connection to Temporal.
type link struct {
	*engine.Connection
	home engine.Home
}

func connect(ctx context.Context, stderr io.Writer, options ...engine.Option) (link, error) {
	home, err := engine.DefaultHome()
	if err != nil {
		return link{}, err
	}
	conn, err := engine.Connect(ctx, home, append(options, engine.OnStart(func() { fmt.Fprintln(stderr, "Starting the engine.") }))...)
	if err == nil {
		warn(stderr, conn.Notices()...)
	}
	return link{Connection: conn, home: home}, err
}

// workflowID is the same for every operation on a stack, so that Temporal runs one at a time.
func (l link) workflowID(s *spec.Stack) string {
	if l.Shared && transport.IsLocal(s.Target.URI) {
		return s.Name + "@" + l.TaskQueue // the queue stands for the host
	}
	if _, onCloud := s.Target.Cloud(); onCloud && l.Shared {
		return s.Name + "@" + s.Target.URI // the workers' settings say which project that is
	}
	return stackID(s.Name, s.Target)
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

// latest returns the zero latestRun if Temporal knows of none.
func (l link) latest(ctx context.Context, workflowID string) (latestRun, error) {
	described, err := l.Client.DescribeWorkflowExecution(ctx, workflowID, "")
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

// awaitEnd returns once a run has ended, however it did.
func (l link) awaitEnd(ctx context.Context, workflowID, runID string) error {
	err := l.Client.GetWorkflow(ctx, workflowID, runID).Get(ctx, nil)
	if _, ended := errors.AsType[*temporal.WorkflowExecutionError](err); ended {
		return nil
	}
	return err
}

// request returns what a run was asked to do.
func (l link) request(ctx context.Context, workflowID, runID string) (*activities.Request, error) {
	events := l.Client.GetWorkflowHistory(ctx, workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	if !events.HasNext() {
		return nil, fmt.Errorf("the run of %s has no history", workflowID)
	}
	first, err := events.Next()
	if err != nil {
		return nil, fmt.Errorf("read the run of %s: %w", workflowID, err)
	}
	request := &activities.Request{}
	return request, converter.GetDefaultDataConverter().FromPayloads(first.GetWorkflowExecutionStartedEventAttributes().GetInput(), request)
}
