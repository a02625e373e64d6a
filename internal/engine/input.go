package engine

import (
	"cmp"
	"context"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"
)

// ReadInput returns the input of a workflow run, from the first event of its history.
func ReadInput[T any](ctx context.Context, c *Connection, workflowID, runID string) (input T, err error) {
	ctx = context.WithValue(ctx, firstEventOnly{}, true)
	events := c.Client.GetWorkflowHistory(ctx, workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	if !events.HasNext() {
		return input, fmt.Errorf("the run of %s has no history", workflowID)
	}
	first, err := events.Next()
	if err != nil {
		return input, fmt.Errorf("read the run of %s: %w", workflowID, err)
	}
	decoder := converter.WithDataConverterSerializationContext(
		cmp.Or(c.DataConverter, converter.GetDefaultDataConverter()),
		converter.WorkflowSerializationContext{Namespace: c.Namespace, WorkflowID: workflowID})
	err = decoder.FromPayloads(first.GetWorkflowExecutionStartedEventAttributes().GetInput(), &input)
	return input, err
}
