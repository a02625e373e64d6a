package progress

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/api/workflow/v1"

	"github.com/drover-vm/drover/activities"
)

const (
	lookInterval = 400 * time.Millisecond
	// looksAtOnce bounds the load that a large stack's display puts on the server.
	looksAtOnce = 10
)

// pendingStep is an activity that has not ended.
type pendingStep struct {
	row, activityID, activity string
	// outcome is set if the row ends with this step.
	outcome string
	// lent is the row as it was, if the stack's workflow has borrowed a machine's row for this step.
	lent  *Row
	since time.Time
	span  span
}

// watchPending shows retries and heartbeats, which histories do not hold.
func (f *follower) watchPending(ctx context.Context) {
	tick := time.NewTicker(lookInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		for _, s := range f.due() {
			if described, err := f.Client.DescribeWorkflowExecution(ctx, s.workflowID, s.runID); err == nil {
				f.showPending(s, described.GetPendingActivities())
			}
		}
	}
}

// due returns the next few workflows with a step that is taking a while, and sends them to the back of the line.
func (f *follower) due() []*source {
	f.mu.Lock()
	defer f.mu.Unlock()
	var due []*source
	f.sources = slices.DeleteFunc(f.sources, func(s *source) bool {
		for _, step := range s.pending {
			if len(due) < looksAtOnce && time.Since(step.since) > lookInterval {
				due = append(due, s)
				return true
			}
		}
		return false
	})
	f.sources = append(f.sources, due...)
	return due
}

func (f *follower) showPending(s *source, infos []*workflow.PendingActivityInfo) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, step := range s.pending {
		i := slices.IndexFunc(infos, func(info *workflow.PendingActivityInfo) bool { return info.GetActivityId() == step.activityID })
		if i < 0 {
			continue
		}
		status := decode[activities.Status](infos[i].GetHeartbeatDetails().GetPayloads()...)
		failure := infos[i].GetLastFailure()
		f.edit(step.row, func(r *Row) {
			if status.Doing != "" {
				r.Detail = status.Doing
			}
			r.Done, r.Total = status.Done, status.Total
			r.Attempt, r.Retry = int(infos[i].GetAttempt()), failure.GetMessage()
			if failure.GetTimeoutFailureInfo() != nil {
				r.Retry = "its worker stopped answering"
			} else if r.Retry == context.Canceled.Error() { // the SDK ends an attempt whose heartbeat fails
				r.Retry = "its worker lost touch with Temporal"
			}
			// A retry that has been at work for a while has more to say than why it began.
			if started := infos[i].GetLastStartedTime(); started != nil && status.Doing != "" && time.Since(started.AsTime()) > 5*time.Second {
				r.Retry = ""
			}
		})
	}
}
