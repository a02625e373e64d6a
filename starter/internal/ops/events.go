package ops

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/starter/internal/progress"
)

// EventKind says what an Event reports.
type EventKind int

// The kinds of event.
const (
	// Notice and Warning events have a Text.
	Notice EventKind = iota + 1
	Warning
	// Planned has the Plan. It comes when the run has made its plan, or earlier if the user must give consent.
	Planned
	// RunStarted and RunEnded come before and after the steps of one run. An operation may need more than one run.
	RunStarted
	RunEnded
	// StepChanged has the new state of one Step.
	StepChanged
	// CancelFailed has an Err: the reason why a cancelled run did not stop cleanly.
	CancelFailed
	// Printed has one line that a step has printed in a guest, as its Text. Step names the machine and the step.
	Printed
)

// Event is something that happened during an operation. Its Kind says which of the other fields is set.
type Event struct {
	Kind EventKind
	Text string
	Plan *plan.Plan
	Step progress.Row
	Err  error
}

// reporter passes events to Options.Report, one at a time.
type reporter struct {
	mu     sync.Mutex
	report func(Event)
}

func (r *reporter) emit(event Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.report != nil {
		r.report(event)
	}
}

func (r *reporter) notice(format string, args ...any) {
	r.emit(Event{Kind: Notice, Text: fmt.Sprintf(format, args...)})
}

func (r *reporter) warn(warnings ...string) {
	for _, warning := range warnings {
		r.emit(Event{Kind: Warning, Text: warning})
	}
}

// stopReporting drops all later events. A goroutine that watches the run may still send one after the operation has returned.
func (r *reporter) stopReporting() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report = nil
}

// endRow reports how the work of a row has ended, for work that a command does without a run.
func (r *reporter) endRow(ctx context.Context, row progress.Row, err error) {
	switch row.Ended = time.Now(); {
	case err == nil:
		row.State, row.Step = progress.Succeeded, "done"
	case ctx.Err() != nil:
		row.State, row.Step = progress.Cancelled, "cancelled"
	default:
		row.State, row.Step = progress.Failed, "failed"
	}
	r.emit(Event{Kind: StepChanged, Step: row})
}
