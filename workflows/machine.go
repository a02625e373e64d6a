package workflows

import (
	"cmp"
	"context"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
)

// SettleStep is the name of the timer for `settle`.
const SettleStep = "settle"

const powerOnStep, shutDownStep, cutPowerStep = "power on", "shut down", "cut the power"

// MachineInput is the input of Machine.
type MachineInput struct {
	Task plan.Task      `json:"task"`
	Run  activities.Run `json:"run"`
	// Reports tells the workflow to signal its parent at each step.
	Reports bool `json:"reports,omitempty"`
	// Marker tells the workflow to signal its parent at its first wait. See waves.
	Marker bool `json:"marker,omitempty"`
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
	// leaving is set when the stack's own workflow stops a machine, before the removals or for a restart.
	leaving bool
	// marked is set if the step "domain" has marked the machine as ready.
	marked bool
	// provisioning is the step of provisioning that is running, if any.
	provisioning templates.Step
}

// startMachine starts Machine as a child workflow.
func startMachine(ctx workflow.Context, in MachineInput) workflow.ChildWorkflowFuture {
	return workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: MachineID(in.Run.Workflow, in.Task.Machine), StaticSummary: in.Task.Machine, WorkflowTaskTimeout: TaskTimeout, WaitForCancellation: true,
	}), MachineName, in)
}

// Machine takes one machine through the steps of its task. A machine that fails is left as it is, so that the user can inspect it.
func Machine(ctx workflow.Context, in MachineInput) (MachineResult, error) {
	m, task := &machine{MachineInput: in, ctx: ctx}, in.Task
	if task.Stop {
		m.stop()
	}
	var moveErr error
	if task.MoveTo != "" {
		// A machine that was stopped for a move that fails starts again where it is.
		if moveErr = m.move(); moveErr != nil && (!task.Stop || endsRun(moveErr)) {
			return m.MachineResult, moveErr
		}
	}
	if task.MarkStopped {
		m.do(markStoppedStep, steps.MarkStopped)
	}
	if task.StayStopped || m.err != nil { // a guest that did not shut down is unchanged, so it is not marked as failed
		return m.MachineResult, m.err
	}
	if task.RemoveOld {
		m.do("remove the old machine", steps.Retire)
	}
	if task.Plug {
		m.do("plug devices", steps.Plug)
	}
	if task.Build {
		m.do("volumes", steps.EnsureVolumes)
		switch task.Guest {
		case stack.CloudInit:
			m.do("cloud-init disk", steps.EnsureSeed)
		case stack.Ignition:
			m.do("Ignition config", steps.EnsureSeed)
		}
		m.startDomain()
	}
	if task.PowerOn {
		m.do(powerOnStep, steps.PowerOn)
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
	if task.SetClock {
		m.wait("set the clock", steps.SetClock)
	}
	if task.ConfigureNICs {
		m.wait("configure interfaces", steps.WireNICs)
	}
	if task.ConfigureDevices {
		m.wait(templates.DevicesStepName, steps.ConfigureDevices)
	}
	if task.Rename {
		m.wait(templates.RenameStepName, steps.RenameGuest)
	}
	if task.Provision {
		m.provision()
	}
	if task.Reboot {
		m.wait("reboot", steps.Reboot)
	}
	if task.Push {
		m.wait("push configuration", steps.Push)
	}
	if task.Settle > 0 && m.beginWait(SettleStep) {
		m.err = workflow.NewTimerWithOptions(ctx, task.Settle, workflow.TimerOptions{Summary: SettleStep}).Get(ctx, nil)
	}
	if task.Probe {
		m.wait("probes", steps.Probe)
	}
	if task.Outputs {
		m.wait(templates.OutputsStepName, steps.ReadOutputs)
	}

	if !task.WasReady && !m.marked {
		m.do("mark as ready", steps.MarkReady)
	}
	if m.err != nil && !endsRun(m.err) && (task.WasReady || recordFailure.applies(ctx)) {
		m.markUnready()
	}
	return m.MachineResult, cmp.Or(moveErr, m.err)
}

// startDomain runs the step "domain". If only the mark would follow it, the same step marks the machine as ready.
func (m *machine) startDomain() {
	const name = "domain"
	if !m.begin(name) {
		return
	}
	t := m.Task
	stepsFollow := t.PowerOn || t.Wait != stack.WaitStarted || t.SetClock || t.ConfigureNICs || t.ConfigureDevices || t.Rename ||
		t.Provision || t.Reboot || t.Push || t.Settle > 0 || t.Probe || t.Outputs
	in := activities.DomainStep{ThenReady: !stepsFollow && !t.WasReady, Step: m.input()}
	var result activities.DomainResult
	result, m.err = get(m.ctx, step{machine: t.Machine, name: name}, steps.EnsureDomain, in)
	m.marked = result.Ready
}

// markUnready stores the failure with the machine, for `drover status`. The run has failed anyway, so it makes only a few attempts.
func (m *machine) markUnready() {
	failure := Failures(m.err)[0]
	failure.Machine = ""
	s := step{name: "mark as not ready", attempts: 3}
	if m.Task.WasReady {
		s.attempts = fewAttempts
	}
	_ = do(m.ctx, s, steps.MarkUnready, activities.FailedStep{Failure: failure.String(), Step: m.input()})
}

func (m *machine) input() activities.Step {
	return activities.Step{Machine: m.Task.Machine, Leaving: m.leaving, Streams: m.Task.Streams, Run: m.Run}
}

// begin shows a step in the web UI, and reports whether it should run.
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

// beginWait is begin, for a step that may take long.
func (m *machine) beginWait(name string) bool {
	if m.Marker && m.err == nil {
		m.Marker = false
		workflow.SignalExternalWorkflow(m.ctx, m.Run.Workflow, m.Run.ID, waitingSignal, m.Task.Machine)
	}
	return m.begin(name)
}

func (m *machine) do(name string, activity func(context.Context, activities.Step) error) {
	if m.begin(name) {
		m.err = do(m.ctx, step{machine: m.Task.Machine, name: name}, activity, m.input())
	}
}

func (m *machine) wait(name string, activity waitActivity) {
	remedy := "`drover up` waits again; raise `timeout` if the guest is only slow"
	if m.Task.PowerOn {
		remedy = "`drover start " + m.Task.Machine + "` waits again; if the guest is only slow, raise `timeout` and run `drover up`"
	}
	if overdue := m.within(m.Task.Timeout, name, activity, remedy); overdue != nil {
		m.err = overdue
	}
}

func (m *machine) stop() {
	if m.Task.Grace > 0 {
		overdue := m.within(m.Task.Grace, shutDownStep, steps.ShutDown,
			"run the same command with --force to cut its power, which can damage its disks, or with a longer --timeout")
		if overdue == nil {
			return
		}
		if !m.Task.Force {
			m.err = overdue
		}
	}
	m.do(cutPowerStep, steps.PowerOff)
}

// within runs a wait with a timeout. If the timeout passes, it returns that failure. It stores any other failure in m.err.
func (m *machine) within(timeout time.Duration, name string, activity waitActivity, remedy string) error {
	if !m.beginWait(name) {
		return nil
	}
	s := step{machine: m.Task.Machine, name: name}
	var waited activities.WaitResult
	waited, m.err = await(m.ctx, s, timeout, activity, activities.WaitStep{Provisioning: m.provisioning, Step: m.input()})
	if waited.Warning != "" {
		m.Warnings = append(m.Warnings, m.Task.Machine+": "+waited.Warning)
	}
	if !waited.Done && m.err == nil {
		return s.overdue(timeout, waited, cmp.Or(waited.Remedy, remedy))
	}
	return nil
}
