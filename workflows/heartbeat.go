package workflows

import (
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
)

// A step's heartbeat timeout starts short, so that a lost worker is noticed soon. A slow worker misses it too, so it grows with each miss.
// Temporal gives all attempts of an activity the same timeout. So the workflow, and not the server, retries after a miss.
//
// A replay does not compare the timeouts of activities, so they may depend on the worker.
const (
	sharedHeartbeatTimeout   = 20 * time.Second
	embeddedHeartbeatTimeout = 3 * time.Second
	heartbeatGrowth          = 4
	// maxHeartbeatTimeout leaves another worker the time to renew the stack's lock.
	maxHeartbeatTimeout = activities.LeaseTime / 2

	// heartbeatFailure is the name of a heartbeat timeout in a retry policy.
	heartbeatFailure = "TemporalTimeout:Heartbeat"
)

// heartbeatPolicy chooses the heartbeat timeouts of a worker's steps.
type heartbeatPolicy struct {
	first time.Duration
	// workerStarted is when the only worker started. It is zero if there may be several workers.
	workerStarted time.Time
}

type heartbeatPolicyKey struct{}

func heartbeatPolicyOf(ctx workflow.Context) heartbeatPolicy {
	if policy, ok := ctx.Value(heartbeatPolicyKey{}).(heartbeatPolicy); ok {
		return policy
	}
	return heartbeatPolicy{first: sharedHeartbeatTimeout}
}

// after returns the timeout that follows a missed one. scheduled is when the activity that missed it was scheduled.
func (p heartbeatPolicy) after(missed time.Duration, scheduled time.Time) time.Duration {
	if scheduled.Before(p.workerStarted) { // its worker was not slow, but has ended
		return p.first
	}
	return min(missed*heartbeatGrowth, maxHeartbeatTimeout)
}

// missedHeartbeat reports whether the server has left the retry after a heartbeat timeout to the workflow.
// It is never true for an activity that an older Drover scheduled, so the retry needs no revision.
func missedHeartbeat(err error) bool {
	failure, ok := errors.AsType[*temporal.ActivityError](err)
	if !ok || failure.RetryState() != enums.RETRY_STATE_NON_RETRYABLE_FAILURE {
		return false
	}
	timeout, ok := failure.Unwrap().(*temporal.TimeoutError) //nolint:errorlint // a deeper cause is the failure of an earlier attempt
	return ok && timeout.TimeoutType() == enums.TIMEOUT_TYPE_HEARTBEAT
}

// Embedded returns the interceptor that gives the embedded engine's worker its short heartbeat timeout. It is only for Drover's own use.
func Embedded(workerStarted time.Time) interceptor.WorkerInterceptor {
	return &embeddedWorker{policy: heartbeatPolicy{first: embeddedHeartbeatTimeout, workerStarted: workerStarted}}
}

type embeddedWorker struct {
	interceptor.WorkerInterceptorBase
	policy heartbeatPolicy
}

func (w *embeddedWorker) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &embeddedWorkflow{interceptor.WorkflowInboundInterceptorBase{Next: next}, w.policy}
}

type embeddedWorkflow struct {
	interceptor.WorkflowInboundInterceptorBase
	policy heartbeatPolicy
}

func (w *embeddedWorkflow) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	return w.Next.ExecuteWorkflow(workflow.WithValue(ctx, heartbeatPolicyKey{}, w.policy), in)
}
