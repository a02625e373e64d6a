package workflows

import (
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/plan"
)

const (
	// HealthQuery returns a HealerStatus.
	HealthQuery = "health"
	// checksPerRun is how many checks one run of Heal makes before it continues as a new run. Each check adds 11 events to the history.
	checksPerRun = 250
)

// HealerStatus is what a healer has seen and done.
type HealerStatus struct {
	// Healing is the ID of its record.Healing.
	Healing string     `json:"healing"`
	State   heal.State `json:"state"`
	// Repair is the one in progress, if any.
	Repair *heal.Repair `json:"repair,omitempty"`
}

// Heal checks a stack's machines again and again, and runs a Repair for those that have failed. It ends when the record no longer names it.
func Heal(ctx workflow.Context, in activities.Healer) error {
	ctx, settings := forStack(ctx, in.Workflow), *in.Stack.Heal
	status := HealerStatus{Healing: in.Healing, State: in.State}
	if err := workflow.SetQueryHandler(ctx, HealthQuery, func() (HealerStatus, error) { return status, nil }); err != nil {
		return err
	}
	showHealth(ctx, in.Stack.Name, status)
	for checks := 0; checks < checksPerRun && !workflow.GetInfo(ctx).GetContinueAsNewSuggested(); checks++ {
		if in.Outcome == nil || checks > 0 {
			if err := workflow.NewTimerWithOptions(ctx, max(in.Interval, settings.Every), workflow.TimerOptions{Summary: "next check"}).Get(ctx, nil); err != nil {
				return err
			}
		}
		check := activities.HealthStep{Now: workflow.Now(ctx).UTC(), Settings: settings, State: in.State, Outcome: in.Outcome, Step: thisRun(ctx)}
		health, err := get(ctx, step{name: "check the machines"}, steps.CheckHealth, check)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil: // The workers are at fault, and not the stack. A healer must outlast that.
			workflow.GetLogger(ctx).Warn("cannot check the machines", "stack", in.Stack.Name, "error", err)
			continue
		case health.Ended:
			return nil
		}
		in.State, in.Outcome, in.Interval = health.State, nil, health.Interval
		status.State, status.Repair = health.State, health.Repair
		showHealth(ctx, in.Stack.Name, status)
		countCheck(ctx, in.Stack.Name, health.State)
		if health.Repair != nil {
			if in.Outcome = runRepair(ctx, in, *health.Repair); ctx.Err() != nil {
				return ctx.Err()
			}
			countRepair(ctx, in.Stack.Name, *in.Outcome)
			break // A repair adds a copy of the stack to the history.
		}
	}
	return workflow.NewContinueAsNewError(ctx, HealName, in)
}

// stepsOutsideGuest are the steps of a repair whose failure says nothing about the guest.
var stepsOutsideGuest = []string{"", PlanStep, powerOnStep, shutDownStep, cutPowerStep}

func runRepair(ctx workflow.Context, in activities.Healer, repair heal.Repair) *heal.Outcome {
	request := in.Request
	if request.Repair = &repair; repair.Action == heal.Replace {
		request.Consent = []plan.Consent{{Action: plan.Replace, UUID: repair.UUID}} // `replace: true` has given it.
	}
	child := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: RepairID(in.Workflow), WorkflowTaskTimeout: TaskTimeoutFor(len(repair.Machines)),
		ParentClosePolicy: enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		StaticSummary: string(repair.Action) + " " + heal.SomeOf(repair.Machines), StaticDetails: asCode(repair.Reason),
		Memo: map[string]any{MemoKey: Memo{Operation: "heal", Holder: "its healer"}},
	})
	var result Result
	err := workflow.ExecuteChildWorkflow(child, RepairName, request).Get(ctx, &result)
	outcome := &heal.Outcome{Repair: repair, Ended: workflow.Now(ctx).UTC().Truncate(time.Second)}
	if err == nil {
		outcome.Skipped = result.Skipped != ""
		return outcome
	}
	// The repair of an older healer may still be stopping.
	outcome.Skipped = temporal.IsWorkflowExecutionAlreadyStartedError(err)
	for _, f := range Failures(err) {
		outcome.Failures = append(outcome.Failures, heal.Failure{Machine: f.Machine, Text: f.String(), InGuest: !slices.Contains(stepsOutsideGuest, f.Step)})
	}
	return outcome
}
