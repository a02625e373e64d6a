// Package progress follows a run through its Temporal history, and turns it into rows: one for each machine, image and network.
// Since it reads the history from the start, it also works for a run that was joined late.
package progress

import (
	"time"
)

// State says whether a row's work has started, and how it ended.
type State int

// The states. Those after Running are final.
const (
	Waiting State = iota
	Running
	Succeeded
	Failed
	Cancelled
)

// Row is one subject of a run: the stack, a machine, an image or a network.
type Row struct {
	Name  string
	State State
	// Step is the current step, or the outcome once the state is final.
	Step string
	// Detail says what the step is doing or waiting for.
	Detail string
	// Attempt is the number of the step's current attempt. Retry says why the previous attempt failed.
	Attempt int
	Retry   string
	// Done and Total count the bytes of a transfer.
	Done, Total  int64
	Began, Ended time.Time
}
