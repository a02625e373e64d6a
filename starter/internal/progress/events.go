package progress

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/workflows"
)

// apply shows what one event means.
func (f *follower) apply(ctx context.Context, s *source, event *history.HistoryEvent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	at, summary := event.GetEventTime().AsTime(), decode[string](event.GetUserMetadata().GetSummary())

	if s.machine == "" {
		f.began, f.over = cmp.Or(f.began, at), at
	}

	switch event.GetEventType() {
	case enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		f.scheduled(s, event, summary)
	case enums.EVENT_TYPE_ACTIVITY_TASK_STARTED:
		started := event.GetActivityTaskStartedEventAttributes()
		if step, shown := s.pending[started.GetScheduledEventId()]; shown {
			step.attempts += int(started.GetAttempt())
			s.pending[started.GetScheduledEventId()] = step
		}
	case enums.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		done := event.GetActivityTaskCompletedEventAttributes()
		if s.machine == "" {
			f.completed(s.pending[done.GetScheduledEventId()], done.GetResult(), at)
		}
		f.ended(s, done.GetScheduledEventId(), Succeeded, at)
	case enums.EVENT_TYPE_ACTIVITY_TASK_FAILED:
		f.ended(s, event.GetActivityTaskFailedEventAttributes().GetScheduledEventId(), Failed, at)
	case enums.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT:
		f.timedOut(s, event.GetActivityTaskTimedOutEventAttributes(), at)
	case enums.EVENT_TYPE_ACTIVITY_TASK_CANCELED:
		f.ended(s, event.GetActivityTaskCanceledEventAttributes().GetScheduledEventId(), Cancelled, at)
	case enums.EVENT_TYPE_TIMER_STARTED:
		if summary == workflows.SettleStep {
			f.begin(s.machine, summary, at)
			f.spans = append(f.spans, span{summary, at, at.Add(event.GetTimerStartedEventAttributes().GetStartToFireTimeout().AsDuration())})
		}

	case enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED:
		f.childStarted(ctx, event.GetChildWorkflowExecutionStartedEventAttributes().GetWorkflowExecution(), at)
	case enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_COMPLETED:
		f.childEnded(event.GetChildWorkflowExecutionCompletedEventAttributes().GetWorkflowExecution(), Succeeded, at)
	case enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_FAILED:
		f.childEnded(event.GetChildWorkflowExecutionFailedEventAttributes().GetWorkflowExecution(), Failed, at)
	case enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_CANCELED:
		f.childEnded(event.GetChildWorkflowExecutionCanceledEventAttributes().GetWorkflowExecution(), Cancelled, at)

	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED:
		f.closed(s, Succeeded, at)
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED:
		f.closed(s, Failed, at)
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED, enums.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
		f.closed(s, Cancelled, at)
	}
}

func (f *follower) stackRow() string { return "stack " + f.Stack }

func (f *follower) scheduled(s *source, event *history.HistoryEvent, summary string) {
	if summary == workflows.RenewalStep {
		return
	}
	scheduled := event.GetActivityTaskScheduledEventAttributes()
	call := summary + scheduled.GetInput().String()
	if step, again := s.missed[call]; again {
		delete(s.missed, call)
		step.activityID = scheduled.GetActivityId()
		s.pending[event.GetEventId()] = step
		f.edit(step.row, func(r *Row) { r.Attempt, r.Retry = step.attempts+1, workerSilent })
		return
	}
	step := pendingStep{row: s.machine, call: call, activityID: scheduled.GetActivityId(), activity: scheduled.GetActivityType().GetName(), since: time.Now()}
	if s.machine == "" {
		step.row = f.stackRow()
		if outcome := outcomes[step.activity]; outcome != "" {
			// Such a summary is the step, then its subject.
			step.outcome = outcome
			summary, step.row, _ = strings.Cut(strings.Replace(summary, "remove machine ", "remove ", 1), " ")
			step.row = path.Base(step.row)
		} else if machine := decode[activities.Step](scheduled.GetInput().GetPayloads()...).Machine; machine != "" {
			// The summary may end with the machine, or with a list that starts with the machine.
			step.row = machine
			summary, _, _ = strings.Cut(strings.TrimSuffix(summary, " "+machine), " "+machine+", ")
			if !slices.Contains(gatewayWaits, step.activity) {
				step.previous = new(*cmp.Or(f.rows[machine], &Row{State: Running}))
			}
		}
	}
	step.span = span{step: summary, from: event.GetEventTime().AsTime()}
	s.pending[event.GetEventId()] = step
	f.begin(step.row, summary, step.span.from)
}

// outcomes has the activities of a stack's workflow that get a row of their own.
var outcomes = map[string]string{"FetchImage": "fetched", "UploadImage": "uploaded", "EnsureNetwork": "up", "Remove": "removed"}

func (f *follower) begin(name, step string, at time.Time) {
	f.edit(name, func(r *Row) {
		next := Row{Name: name, State: Running, Step: step, Began: r.Began}
		if next.Began.IsZero() || r.State > Running {
			next.Began = at
		}
		if step == r.Step {
			next.Detail = r.Detail // it is the next attempt at a wait
		}
		*r = next
	})
}

func (f *follower) finish(name string, state State, success string, at time.Time) {
	f.edit(name, func(r *Row) {
		if r.State > Running {
			return
		}
		step := map[State]string{Succeeded: success, Failed: "failed", Cancelled: "cancelled"}[state]
		if r.State == Waiting && state != Succeeded {
			step = "not started"
		}
		*r = Row{Name: name, State: state, Step: step, Began: r.Began, Ended: at}
	})
}

func (f *follower) ended(s *source, scheduledID int64, state State, at time.Time) {
	step, shown := s.pending[scheduledID]
	if shown {
		step.span.to = at
		f.spans = append(f.spans, step.span)
	}
	switch {
	case step.outcome != "", step.previous != nil && state != Succeeded:
		f.finish(step.row, state, step.outcome, at)
	case step.previous != nil && step.previous.State != Running:
		f.edit(step.row, func(r *Row) { *r = *step.previous })
	}
	delete(s.pending, scheduledID)
	// A bake shows its upload and its network in one row. The step that is still running takes the row.
	if s.machine != "" && len(s.pending) == 1 {
		for _, other := range s.pending {
			f.begin(other.row, other.span.step, at)
		}
	}
}

// timedOut ends a step, unless the server has left its retry to the workflow. The workflow then schedules the step again.
func (f *follower) timedOut(s *source, timeout *history.ActivityTaskTimedOutEventAttributes, at time.Time) {
	id := timeout.GetScheduledEventId()
	if step, shown := s.pending[id]; shown && timeout.GetRetryState() == enums.RETRY_STATE_NON_RETRYABLE_FAILURE {
		s.missed[step.call] = step
		delete(s.pending, id)
		return
	}
	f.ended(s, id, Failed, at)
}

func (f *follower) completed(step pendingStep, result *common.Payloads, at time.Time) {
	switch {
	case strings.HasPrefix(step.activity, "Plan"):
		outline := decode[activities.Outline](result.GetPayloads()...)
		f.Planned(outline.Plan)
		f.begin(f.stackRow(), "running", at)
		if slices.Contains([]string{"PlanStop", "PlanStart", "PlanRestart"}, step.activity) {
			f.expectGateways(outline.Gateways)
			f.expect(outline.Tasks)
		}
	case slices.Contains(gatewayWaits, step.activity) && decode[activities.WaitResult](result.GetPayloads()...).Done:
		f.finish(step.row, Succeeded, "ready", at)
	case step.activity == "Claim":
		f.begin(f.stackRow(), "build", at)
		work := decode[activities.Work](result.GetPayloads()...)
		f.expectGateways(work.Gateways)
		f.expect(work.Tasks)
	case step.activity == "ClaimMoves":
		f.begin(f.stackRow(), "move", at)
		work := decode[activities.Work](result.GetPayloads()...)
		f.expectGateways(work.Gateways)
		f.expect(work.Moves)
	}
}

// gatewayWaits are the activities after which a gateway's row says "ready" only if they are done.
var gatewayWaits = []string{"JoinTunnel", "CheckTunnels"}

func (f *follower) expectGateways(gateways []plan.GatewayTask) {
	for _, g := range gateways {
		f.expect([]plan.Task{g.Task})
	}
}

// expect gives each machine its row.
func (f *follower) expect(tasks []plan.Task) {
	for _, task := range tasks {
		f.tasks[task.Machine] = task
		f.edit(task.Machine, func(r *Row) {
			*r = Row{Name: task.Machine, Step: "waiting"}
			switch {
			case task.Idle():
				r.State, r.Step = Succeeded, task.Outcome()
			case task.Rolling || task.Queues || task.MoveTo != "":
				r.Detail = "for its turn"
			case len(task.After) > 0:
				r.Detail = "for " + strings.Join(task.After, ", ")
			}
		})
	}
}

// outcomeOf says what a child workflow has achieved if it succeeds.
func (f *follower) outcomeOf(child string) string {
	if strings.HasPrefix(child, activities.BakePrefix) {
		return "baked"
	}
	return f.tasks[child].Outcome()
}

func machineOf(stackID string, child *common.WorkflowExecution) string {
	return strings.TrimPrefix(child.GetWorkflowId(), workflows.MachineID(stackID, ""))
}

func (f *follower) childStarted(ctx context.Context, child *common.WorkflowExecution, at time.Time) {
	s := &source{workflowID: child.GetWorkflowId(), runID: child.GetRunId(), machine: machineOf(f.WorkflowID, child)}
	select {
	case f.slots <- struct{}{}:
		read := make(chan struct{})
		f.children.Go(func() {
			defer close(read)
			_ = f.follow(ctx, s) // the stack's own history reports a server that has gone
			<-f.slots
		})
		f.followed[s.machine] = read
	default:
		f.begin(s.machine, "running", at)
	}
}

// childEnded waits until the machine's own history has been read, so that its lines come before those of the machines that waited for it.
func (f *follower) childEnded(child *common.WorkflowExecution, state State, at time.Time) {
	name := machineOf(f.WorkflowID, child)
	read, followed := f.followed[name]
	if !followed {
		f.finish(name, state, f.outcomeOf(name), at)
		return
	}
	delete(f.followed, name)
	f.mu.Unlock()
	<-read
	f.mu.Lock()
}

func (f *follower) closed(s *source, state State, at time.Time) {
	clear(s.pending)
	if s.machine != "" {
		f.finish(s.machine, state, f.outcomeOf(s.machine), at)
		return
	}
	// The machines' own histories may lag behind, and their lines come first.
	f.mu.Unlock()
	f.children.Wait()
	f.mu.Lock()
	for name := range f.rows {
		if name != f.stackRow() {
			f.finish(name, map[bool]State{true: Succeeded, false: Cancelled}[state == Succeeded], "done", at)
		}
	}
	f.finish(f.stackRow(), state, "done", at)
}
