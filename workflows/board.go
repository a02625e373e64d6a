package workflows

import (
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/internal/plan"
)

const (
	stepSignal = "step"
	// boardRows is the most machines that get a board. Each step that it shows costs the parent's history four events.
	boardRows = 25
)

type stepReport struct {
	Machine string `json:"machine"`
	Step    string `json:"step"`
}

// board is the table of machines and their steps that the web UI shows as the run's current details.
type board struct {
	ctx   workflow.Context
	live  bool
	tasks []plan.Task
	steps map[string]string
	ended map[string]bool
}

func newBoard(ctx workflow.Context, tasks []plan.Task) *board {
	b := &board{ctx: ctx, live: len(tasks) <= boardRows, tasks: tasks, steps: map[string]string{}, ended: map[string]bool{}}
	if !b.live {
		workflow.SetCurrentDetails(ctx, "Each machine is a child workflow, which shows its steps.")
		return b
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		for reports := workflow.GetSignalChannel(ctx, stepSignal); ; {
			var report stepReport
			reports.Receive(ctx, &report)
			b.set(report.Machine, report.Step)
		}
	})
	return b
}

func (b *board) set(machine, step string) {
	if !b.live || b.ended[machine] {
		return
	}
	b.steps[machine] = step
	var table strings.Builder
	table.WriteString("| Machine | Address | Step |\n|---|---|---|\n")
	for _, task := range b.tasks {
		address := "not assigned"
		if task.Address.IsValid() {
			address = task.Address.String()
		}
		table.WriteString("| " + task.Machine + " | " + address + " | " + b.steps[task.Machine] + " |\n")
	}
	workflow.SetCurrentDetails(b.ctx, table.String())
}

func (b *board) finish(task plan.Task, err error) {
	machine := task.Machine
	switch {
	case err == nil:
		b.set(machine, task.Outcome())
	case temporal.IsCanceledError(err):
		b.set(machine, "cancelled")
	default:
		b.set(machine, "**failed:** "+b.steps[machine])
	}
	b.ended[machine] = true
}
