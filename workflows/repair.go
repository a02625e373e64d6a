package workflows

import (
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
)

// Repair starts, restarts or replaces the machines that a healer has chosen, and keeps requests away from them meanwhile.
// It holds the stack's lock like any other run, but stops as soon as a command asks for that lock.
func Repair(ctx workflow.Context, request activities.Request) (*Result, error) {
	ctx = forStack(ctx, strings.TrimSuffix(workflow.GetInfo(ctx).WorkflowExecution.ID, repairSuffix))
	result, err := operate(ctx, record.HealOperation, steps.PlanRepair, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		if outline.NothingToDo {
			result.Skipped = "no longer needed"
			return nil
		}
		return repairMachines(ctx, request.Repair.Action, outline, result)
	})
	switch {
	case IsType(err, activities.LockLost):
		return &Result{Skipped: "gave way to a command"}, nil
	case err != nil && !endsRun(err) && Failures(err)[0].Step == lockStep:
		return &Result{Skipped: "did not get the lock", Plan: plan.Plan{Warnings: []string{Failures(err)[0].Cause}}}, nil
	}
	return result, err
}

func repairMachines(ctx workflow.Context, action heal.Action, outline activities.Outline, result *Result) error {
	repair := outline.Repair
	// A balancer that has failed too must not keep its backends from being repaired, or the other balancers from being updated.
	for _, name := range repair.DrainFrom {
		if err := newBalancers(ctx).drain(ctx, plan.Drain{Machines: repair.Out, Balancers: []string{name}}); endsRun(err) {
			return err
		} else if err != nil {
			result.Warnings = append(result.Warnings, Failures(err)[0].String())
		}
	}
	if err := createShared(ctx, activities.Work{Networks: networksToStart(outline.Changes)}); err != nil {
		return err
	}
	joinErr := joinHosts(ctx, outline.Gateways, result)
	if endsRun(joinErr) {
		return joinErr
	}
	ready, machinesErr := runFleet(ctx, outline.Tasks, limits{onlyOrder: true}, result)
	if endsRun(machinesErr) {
		return machinesErr
	}
	errs := []error{machinesErr, joinErr}
	if action == heal.Replace {
		errs = append(errs, do(ctx, step{name: "record what was made"}, steps.RecordDisks, thisRun(ctx)))
	}
	if len(repair.Refused) > 0 {
		errs = append(errs, failed(repair.Refused...))
	}
	if len(ready) > 0 {
		errs = append(errs, returnToService(ctx, repair, ready, result))
	}
	return join(errs)
}

// returnToService puts the machines that are ready back into their balancers. The others stay out until a later repair.
func returnToService(ctx workflow.Context, repair *activities.RepairOutline, ready []string, result *Result) error {
	balancers := newBalancers(ctx)
	balancers.out = slices.DeleteFunc(repair.Out, func(name string) bool { return slices.Contains(ready, name) })
	var errs []error
	for _, name := range repair.AdmitTo {
		errs = append(errs, balancers.push(ctx, "admit "+describe(ready), []string{name}))
	}
	if err := join(errs); err != nil {
		return err
	}
	if repair.Inventory {
		if _, err := get(ctx, step{name: "inventory", attempts: fewAttempts}, steps.WriteInventory, thisRun(ctx)); endsRun(err) {
			return err
		} else if err != nil {
			result.Warnings = append(result.Warnings, Failures(err)[0].String()+"; `drover inventory` writes it")
		}
	}
	back := slices.DeleteFunc(ready, func(name string) bool { return !slices.Contains(repair.Returning, name) })
	return do(ctx, step{name: "end the repair"}, steps.EndRepair, activities.EndRepairStep{Machines: back, Step: thisRun(ctx)})
}
