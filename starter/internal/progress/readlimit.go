package progress

import (
	"context"
	"sync"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"golang.org/x/time/rate"
)

// With the burst, a small stack's machines never wait.
const readsPerSecond, readBurst = 10, 30

// readLimit limits how often the machines' histories are read, all together. Each read costs the server CPU time, and a history
// that has waited gets all its new events in one read. The history of a machine that has ended never waits.
type readLimit struct {
	reads *rate.Limiter

	mu sync.Mutex
	// running has the machines' workflows that have not ended, by run ID.
	running map[string]runningMachine
}

// runningMachine has a context that ends with the machine's workflow.
type runningMachine struct {
	ctx context.Context
	end context.CancelFunc
}

func newReadLimit() *readLimit {
	return &readLimit{reads: rate.NewLimiter(readsPerSecond, readBurst), running: map[string]runningMachine{}}
}

// wait returns when a run's history may be read again.
func (l *readLimit) wait(runID string) {
	l.mu.Lock()
	machine, running := l.running[runID]
	l.mu.Unlock()
	if running {
		_ = l.reads.Wait(machine.ctx) // it fails only if the machine ends first
	}
}

// note takes each event that is read, to learn which machines are running.
func (l *readLimit) note(ctx context.Context, event *history.HistoryEvent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch event.GetEventType() {
	case enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED:
		var machine runningMachine
		machine.ctx, machine.end = context.WithCancel(ctx)
		l.running[event.GetChildWorkflowExecutionStartedEventAttributes().GetWorkflowExecution().GetRunId()] = machine
	case enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_COMPLETED:
		l.end(event.GetChildWorkflowExecutionCompletedEventAttributes().GetWorkflowExecution().GetRunId())
	case enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_FAILED:
		l.end(event.GetChildWorkflowExecutionFailedEventAttributes().GetWorkflowExecution().GetRunId())
	case enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_CANCELED:
		l.end(event.GetChildWorkflowExecutionCanceledEventAttributes().GetWorkflowExecution().GetRunId())
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
		for runID := range l.running {
			l.end(runID)
		}
	}
}

// end lifts the limit for one machine. The caller holds l.mu.
func (l *readLimit) end(runID string) {
	if machine, running := l.running[runID]; running {
		machine.end()
		delete(l.running, runID)
	}
}
