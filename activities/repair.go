package activities

import (
	"context"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// RepairOutline is the part of an Outline that only a repair has.
type RepairOutline struct {
	plan.Balancing
	// Refused has a failure for each machine that cannot be started.
	Refused []Failure `json:"refused,omitempty"`
	// Inventory is true if a machine may get another address or host key.
	Inventory bool `json:"inventory,omitempty"`
}

// PlanRepair checks that a repair is still needed, plans it, and notes it in the record. Unlike the other plans, it renews no ttl.
func (a *Activities) PlanRepair(ctx context.Context, in Step) (Outline, error) {
	return try(ctx, a, in.Run, "record", func(t *attempt) (Outline, error) {
		view, err := t.examine(ctx, func(hostname string) bool { return slices.Contains(t.Repair.Machines, hostname) })
		if err != nil {
			return Outline{}, err
		}
		var repair heal.Repair
		if view != nil {
			repair = t.Repair.StillNeeded(*view)
		}
		if len(repair.Machines) == 0 {
			return Outline{Plan: &plan.Plan{}, NothingToDo: true}, nil
		}
		p, actual, err := t.planRepair(ctx, repair)
		if err == nil {
			err = t.checkLock(ctx)
		}
		if err != nil {
			return Outline{}, err
		}
		outline := &RepairOutline{Balancing: p.Balancing}
		if p.Refused != nil {
			outline.Refused = Failures(p.Refused)
		}
		outline.Inventory = p.Record.Heal.Applied && slices.ContainsFunc(p.Tasks, func(task plan.Task) bool { return task.Build || !task.Address.IsValid() })
		actual.Survey.RecordIDs(p.Record)
		return Outline{Plan: p.Plan, Tasks: p.Tasks, Gateways: p.Gateways, Repair: outline}, t.provider.Store.Save(ctx, p.Record, actual.Secret)
	})
}

func (t *attempt) planRepair(ctx context.Context, repair heal.Repair) (*plan.RepairPlan, plan.Actual, error) {
	actual, pools, err := t.observeWithPoolsStarted(ctx)
	if err != nil {
		return nil, actual, err
	}
	desired := plan.Desired{Stack: t.Stack, Texts: t.texts, Nonce: t.nonce(), Now: time.Now().UTC()}
	if repair.Action == heal.Replace {
		trees, err := t.planner.Trees(ctx, t.Stack, t.texts, t.Stack.Profiles...)
		if err != nil {
			return nil, actual, err
		}
		desired.Digests = live.Digests(trees)
		if actual, err = t.observe(ctx); err != nil {
			return nil, actual, err
		}
	}
	p, err := plan.Repair(desired, actual, repair)
	if err == nil {
		p.Changes = slices.Insert(p.Changes, 0, pools...)
	}
	return p, actual, err
}

// EndRepairStep is the input of EndRepair.
type EndRepairStep struct {
	Machines []string `json:"machines"`
	Step
}

// EndRepair records that machines are back in service.
func (a *Activities) EndRepair(ctx context.Context, in EndRepairStep) error {
	return a.editRecord(ctx, in.Step, func(t *attempt, rec *record.Record) error {
		if rec.Heal == nil {
			return notInRecord("the repair of", heal.SomeOf(in.Machines))
		}
		isBack := func(hostname string) bool { return slices.Contains(in.Machines, hostname) }
		for i := range rec.Machines {
			if m := &rec.Machines[i]; isBack(m.Hostname) && slices.Contains(rec.Heal.Replacing, m.Hostname) {
				// The old machine may have recovered before it was removed. It then stays.
				current, err := provider.CurrentMachine(ctx, t.provider.Driver, m)
				if err != nil {
					return err
				}
				*m = *current
				m.Replaces = nil
			}
		}
		rec.Heal.Repairing, rec.Heal.Replacing = slices.DeleteFunc(rec.Heal.Repairing, isBack), slices.DeleteFunc(rec.Heal.Replacing, isBack)
		return nil
	})
}
