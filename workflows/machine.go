package workflows

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
)

const (
	// SettleStep is the name of the timer for `settle`.
	SettleStep = "settle"

	// attemptBudget bounds one attempt at a wait. A timer for each poll would fill the history.
	attemptBudget = 30 * time.Second
	lastBudget    = 10 * time.Second
)

// MachineInput is the input of Machine.
type MachineInput struct {
	Task plan.Task      `json:"task"`
	Run  activities.Run `json:"run"`
	// Reports asks for a signal to the parent at each step.
	Reports bool `json:"reports,omitempty"`
}

// MachineResult is what Machine returns.
type MachineResult struct {
	Warnings []string `json:"warnings,omitempty"`
}

// machine is one run of Machine. Once a step has failed, the later ones do nothing.
type machine struct {
	MachineInput
	MachineResult
	ctx workflow.Context
	err error
}

// Machine takes one machine through the steps of its task. A machine that fails stays as it is, for inspection.
func Machine(ctx workflow.Context, in MachineInput) (MachineResult, error) {
	m, task := &machine{MachineInput: in, ctx: ctx}, in.Task
	if task.Stop {
		m.wait("shut down", steps.ShutDown)
	}
	if task.Build {
		m.do("volumes", steps.EnsureVolumes)
		switch task.Guest {
		case stack.CloudInit:
			m.do("cloud-init disk", steps.EnsureSeed)
		case stack.Ignition:
			m.do("Ignition config", steps.EnsureSeed)
		}
		m.do("domain", steps.EnsureDomain)
	}
	if task.Wait != stack.WaitStarted {
		m.wait("address", steps.WaitForAddress)
	}
	switch task.Wait {
	case stack.WaitSSH:
		m.wait("wait for SSH", steps.WaitForSSH)
	case stack.WaitProvisioned:
		m.wait("wait for "+string(task.Guest), steps.WaitForFirstBoot)
	}
	if task.Reboot {
		m.wait("reboot", steps.Reboot)
	}
	if task.Push {
		m.wait("push configuration", steps.Push)
	}
	if task.Settle > 0 && m.begin(SettleStep) {
		m.err = workflow.NewTimerWithOptions(ctx, task.Settle, workflow.TimerOptions{Summary: SettleStep}).Get(ctx, nil)
	}
	if task.Probe {
		m.wait("probes", steps.Probe)
	}

	switch {
	case !task.WasReady:
		m.do("mark as ready", steps.MarkReady)
	case m.err != nil && !endsRun(m.err):
		_ = do(ctx, step{name: "mark as not ready", attempts: brief}, steps.MarkUnready, m.input())
	}
	return m.MachineResult, m.err
}

func (m *machine) input() activities.Step {
	return activities.Step{Machine: m.Task.Machine, Run: m.Run}
}

// begin announces a step, and reports whether it should run.
func (m *machine) begin(name string) bool {
	if m.err != nil {
		return false
	}
	workflow.SetCurrentDetails(m.ctx, name)
	if m.Reports {
		workflow.SignalExternalWorkflow(m.ctx, m.Run.Workflow, m.Run.ID, stepSignal, stepReport{Machine: m.Task.Machine, Step: name})
	}
	return true
}

func (m *machine) do(name string, activity func(context.Context, activities.Step) error) {
	if m.begin(name) {
		m.err = do(m.ctx, step{machine: m.Task.Machine, name: name}, activity, m.input())
	}
}

type waitActivity = func(context.Context, activities.WaitStep) (activities.Waited, error)

// wait repeats bounded attempts under one deadline. When that passes there is a last attempt,
// since the host may have slept through the rest.
func (m *machine) wait(name string, activity waitActivity) {
	if !m.begin(name) {
		return
	}
	s := step{machine: m.Task.Machine, name: name}
	inTime, expire := workflow.WithCancel(m.ctx)
	defer expire()
	deadline := workflow.NewTimerWithOptions(inTime, m.Task.Timeout, workflow.TimerOptions{Summary: "deadline: " + name})
	workflow.Go(inTime, func(ctx workflow.Context) {
		_ = deadline.Get(ctx, nil)
		expire()
	})

	var waited activities.Waited
	for !waited.Done && m.err == nil && inTime.Err() == nil {
		waited, m.err = get(inTime, s, activity, activities.WaitStep{Budget: attemptBudget, Step: m.input()})
	}
	if !waited.Done && inTime.Err() != nil && (m.err == nil || endsRun(m.err)) {
		s.attempts = brief
		waited, m.err = get(m.ctx, s, activity, activities.WaitStep{Budget: lastBudget, Last: true, Step: m.input()})
	}
	if waited.Warning != "" {
		m.Warnings = append(m.Warnings, m.Task.Machine+": "+waited.Warning)
	}
	if !waited.Done && m.err == nil {
		m.err = failed(activities.Failure{
			Machine: m.Task.Machine, Step: name, Cause: fmt.Sprintf("not done after %s: %s", m.Task.Timeout, waited.Reason),
			Remedy: "`drover up` waits again; raise `timeout` if the guest is only slow",
		})
	}
}
