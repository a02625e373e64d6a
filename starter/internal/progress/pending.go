package progress

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/api/workflow/v1"

	"github.com/drover-vm/drover/activities"
)

const (
	pollInterval = 400 * time.Millisecond
	// pollsAtOnce limits the load that a large stack's display puts on the server.
	pollsAtOnce = 3

	workerSilent = "its worker stopped answering"
)

// pendingStep is an activity that has not ended.
type pendingStep struct {
	row, activityID, activity string
	// call is the summary and the input, which tell the step from the others of its workflow.
	call string
	// attempts counts the attempts of the step's earlier activities, which missed a heartbeat.
	attempts int
	// outcome is set if the row ends with this step.
	outcome string
	// previous is set if the stack's workflow shows this step in a machine's row. It is that row as it was before the step.
	previous *Row
	since    time.Time
	span     span
}

// watchPending shows retries and heartbeats, which histories do not hold.
func (f *follower) watchPending(ctx context.Context) {
	tick := time.NewTicker(pollInterval)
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

// due returns the next few workflows with a step that is taking a while, and moves them to the end of the queue.
func (f *follower) due() []*source {
	f.mu.Lock()
	defer f.mu.Unlock()
	var due []*source
	f.sources = slices.DeleteFunc(f.sources, func(s *source) bool {
		for _, step := range s.pending {
			if len(due) < pollsAtOnce && time.Since(step.since) > pollInterval {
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
			r.Attempt, r.Retry = step.attempts+int(infos[i].GetAttempt()), failure.GetMessage()
			if failure.GetTimeoutFailureInfo() != nil || failure == nil && step.attempts > 0 {
				r.Retry = workerSilent
			} else if r.Retry == context.Canceled.Error() { // the SDK ends an attempt whose heartbeat fails
				r.Retry = "its worker lost the connection to Temporal"
			}
			// Once a retry has run for a while, what it is doing matters more than why the previous attempt failed.
			if started := infos[i].GetLastStartedTime(); started != nil && status.Doing != "" && time.Since(started.AsTime()) > 5*time.Second {
				r.Retry = ""
			}
		})
	}
}
