package workflows

import (
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/internal/plan"
)

const (
	stepSignal = "step"
	// maxTableRows is the largest number of machines that get a step table. Each step that it shows adds four events to the parent's history.
	maxTableRows = 25
)

type stepReport struct {
	Machine string `json:"machine"`
	Step    string `json:"step"`
}

// stepTable is the table of machines and their steps that the web UI shows as the run's current details.
type stepTable struct {
	ctx     workflow.Context
	enabled bool
	tasks   []plan.Task
	steps   map[string]string
	ended   map[string]bool
}

func newStepTable(ctx workflow.Context, tasks []plan.Task) *stepTable {
	t := &stepTable{ctx: ctx, enabled: len(tasks) <= maxTableRows, tasks: tasks, steps: map[string]string{}, ended: map[string]bool{}}
	if !t.enabled {
		workflow.SetCurrentDetails(ctx, "Each machine is a child workflow, which shows its steps.")
		return t
	}
	onSignal(ctx, stepSignal, func(report stepReport) { t.set(report.Machine, report.Step) })
	return t
}

func (t *stepTable) set(machine, step string) {
	if !t.enabled || t.ended[machine] {
		return
	}
	t.steps[machine] = step
	var text strings.Builder
	text.WriteString("| Machine | Address | Step |\n|---|---|---|\n")
	for _, task := range t.tasks {
		address := "not assigned"
		if task.Address.IsValid() {
			address = task.Address.String()
		}
		text.WriteString("| " + task.Machine + " | " + address + " | " + t.steps[task.Machine] + " |\n")
	}
	workflow.SetCurrentDetails(t.ctx, text.String())
}

func (t *stepTable) finish(task plan.Task, err error) {
	machine := task.Machine
	switch {
	case err == nil:
		t.set(machine, task.Outcome())
	case temporal.IsCanceledError(err):
		t.set(machine, "cancelled")
	default:
		t.set(machine, "**failed:** "+t.steps[machine])
	}
	t.ended[machine] = true
}
