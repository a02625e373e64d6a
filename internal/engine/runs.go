package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
)

// Runs lists the runs of a workflow ID that Temporal still has, newest first.
func (c *Connection) Runs(ctx context.Context, workflowID string) ([]*workflow.WorkflowExecutionInfo, error) {
	runs := map[string]*workflow.WorkflowExecutionInfo{}
	// Temporal updates its list a moment after a run starts or ends. So ask directly for the latest run, and for those listed as running.
	unsure := []string{""}
	request := &workflowservice.ListWorkflowExecutionsRequest{Namespace: c.Namespace, Query: queryFor(workflowID)}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := c.Client.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("list the runs of %s: %w", workflowID, err)
		}
		for _, run := range page.GetExecutions() {
			switch id := run.GetExecution().GetRunId(); {
			case run.GetExecution().GetWorkflowId() != workflowID:
			case run.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
				unsure = append(unsure, id)
			default:
				runs[id] = run
			}
		}
		request.NextPageToken = page.GetNextPageToken()
	}
	for _, id := range unsure {
		described, err := c.Client.DescribeWorkflowExecution(ctx, workflowID, id)
		if _, none := errors.AsType[*serviceerror.NotFound](err); none {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read a run of %s: %w", workflowID, err)
		}
		run := described.GetWorkflowExecutionInfo()
		runs[run.GetExecution().GetRunId()] = run
	}
	return slices.SortedFunc(maps.Values(runs), func(a, b *workflow.WorkflowExecutionInfo) int {
		return b.GetStartTime().AsTime().Compare(a.GetStartTime().AsTime())
	}), nil
}

// queryFor returns a query that finds a workflow ID, and perhaps others. Temporal escapes a double quote or a backslash as MySQL does,
// so on other databases they never match. The query then has only the part before them.
func queryFor(workflowID string) string {
	if i := strings.IndexAny(workflowID, `"\`); i >= 0 {
		return `WorkflowId STARTS_WITH "` + workflowID[:i] + `"`
	}
	return `WorkflowId = "` + workflowID + `"`
}
