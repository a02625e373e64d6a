package starter

import (
	"github.com/drover-vm/drover/starter/internal/ops"
	"github.com/drover-vm/drover/starter/internal/progress"
)

// Event is something that happened during an operation. Exactly one of its fields is set.
type Event struct {
	// Plan is what the operation is going to change.
	Plan *Preview
	// Step is the new state of a machine, an image, a network or the whole stack.
	Step *Step
	// Notice is a message such as "Starting the engine."
	Notice  string
	Warning string
}

type (
	// Step is the progress of one machine, image or network, or of the whole stack. It has that subject's Name and State,
	// the name of its current Step, a Detail, the Attempt and the reason for a Retry, the bytes Done of a transfer's Total,
	// and the times when it Began and Ended.
	Step = progress.Row
	// State says whether the work on a subject has started, and how it ended.
	State = progress.State
)

// The states of a [Step]. The last three are final.
const (
	Waiting   = progress.Waiting
	Running   = progress.Running
	Succeeded = progress.Succeeded
	Failed    = progress.Failed
	Cancelled = progress.Cancelled
)

// eventOf converts an event. It returns false for those that only a display needs.
func eventOf(event ops.Event) (Event, bool) {
	switch event.Kind {
	case ops.Planned:
		return Event{Plan: previewOf(event.Plan)}, true
	case ops.StepChanged:
		return Event{Step: &event.Step}, true
	case ops.Notice:
		return Event{Notice: event.Text}, true
	case ops.Warning:
		return Event{Warning: event.Text}, true
	case ops.CancelFailed:
		return Event{Warning: event.Err.Error()}, true
	}
	return Event{}, false
}
