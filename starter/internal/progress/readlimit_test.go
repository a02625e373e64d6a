package progress

import (
	"testing"
	"testing/synctest"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"

	"github.com/drover-vm/drover/test/check"
)

func TestOnlyARunningMachineWaitsToBeRead(t *testing.T) {
	machine := &common.WorkflowExecution{RunId: "machine"}
	started := &history.HistoryEvent{
		EventType: enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED,
		Attributes: &history.HistoryEvent_ChildWorkflowExecutionStartedEventAttributes{
			ChildWorkflowExecutionStartedEventAttributes: &history.ChildWorkflowExecutionStartedEventAttributes{WorkflowExecution: machine},
		},
	}
	completed := &history.HistoryEvent{
		EventType: enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_COMPLETED,
		Attributes: &history.HistoryEvent_ChildWorkflowExecutionCompletedEventAttributes{
			ChildWorkflowExecutionCompletedEventAttributes: &history.ChildWorkflowExecutionCompletedEventAttributes{WorkflowExecution: machine},
		},
	}
	for _, end := range []*history.HistoryEvent{completed, {EventType: enums.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED}} {
		synctest.Test(t, func(t *testing.T) {
			limit := newReadLimit()
			timeReads := func(runID string, count int) time.Duration {
				began := time.Now()
				for range count {
					limit.wait(runID)
				}
				return time.Since(began).Round(time.Millisecond)
			}
			limit.note(t.Context(), started)
			check.Equal(t, "the burst", timeReads("machine", readBurst), 0)
			check.Equal(t, "further reads", timeReads("machine", readsPerSecond), time.Second)
			check.Equal(t, "the stack's own history", timeReads("stack", 100), 0)
			time.AfterFunc(time.Millisecond, func() { limit.note(t.Context(), end) })
			check.Equal(t, "a machine that ends while it waits", timeReads("machine", 100), time.Millisecond)
		})
	}
}
