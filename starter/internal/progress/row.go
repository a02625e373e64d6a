// Package progress shows a run as it goes, from what Temporal knows of it. It works the same for a run that was joined late.
package progress

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// State is where a row's work stands.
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
	// Step is the present step, or the outcome once the state is final.
	Step string
	// Detail says what the step is doing or waiting for.
	Detail string
	// Attempt counts the step's tries, and Retry is why the last one failed.
	Attempt int
	Retry   string
	// Done and Total count the bytes of a transfer.
	Done, Total  int64
	Began, Ended time.Time
}

// Display shows rows. Text written to it appears above them.
type Display interface {
	io.WriteCloser
	// Show is called with a row's new state, by one goroutine at a time.
	Show(Row)
}

func (r Row) elapsed(now time.Time) time.Duration {
	switch {
	case r.Began.IsZero():
		return 0
	case r.State > Running:
		now = r.Ended
	}
	return max(0, now.Sub(r.Began))
}

// note is what there is to say of the step, on one line.
func (r Row) note() string {
	text := r.Detail
	if r.Retry != "" {
		text = fmt.Sprintf("try %d, after: %s", r.Attempt, r.Retry)
	}
	return strings.Join(strings.Fields(text), " ")
}

func clock(d time.Duration) string {
	seconds := int(d.Seconds())
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}
