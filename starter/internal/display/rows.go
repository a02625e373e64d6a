package display

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/drover-vm/drover/starter/internal/progress"
)

// rows shows the rows of one run. Text that is written to it appears above them.
type rows interface {
	io.WriteCloser
	// Show is called with a row's new state.
	Show(progress.Row)
}

func elapsed(r progress.Row, now time.Time) time.Duration {
	switch {
	case r.Began.IsZero():
		return 0
	case r.State > progress.Running:
		now = r.Ended
	}
	return max(0, now.Sub(r.Began))
}

// noteOf returns the step's detail, or the reason for its retry, on one line.
func noteOf(r progress.Row) string {
	text := r.Detail
	if r.Retry != "" {
		text = fmt.Sprintf("try %d, last error: %s", r.Attempt, r.Retry)
	}
	return strings.Join(strings.Fields(text), " ")
}

func clock(d time.Duration) string {
	seconds := int(d.Seconds())
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}
