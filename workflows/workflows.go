// Package workflows orders the steps of Drover's operations. Planning and rendering happen in activities,
// so that a fix to them never breaks the replay of a recorded history.
package workflows

import (
	"time"

	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
)

// The names of the workflows.
const (
	UpName      = "Up"
	DownName    = "Down"
	MachineName = "Machine"
	BakeName    = "Bake"
	ReplaceName = "Replace"
	StartName   = "Start"
	StopName    = "Stop"
	RestartName = "Restart"
	SaveName    = "SaveSnapshot"
	RestoreName = "RestoreSnapshot"
	DiscardName = "DeleteSnapshot"
	ExpiryName  = "Expiry"
	HealName    = "Heal"
	RepairName  = "Repair"
	MoveName    = "Move"
	DrainName   = "Drain"
)

// TaskTimeout is the workflow task timeout: the longest that a lost worker can delay a workflow.
const TaskTimeout = 4 * time.Second

// TaskTimeoutFor is TaskTimeout for a stack's own workflow. A worker that takes it over must replay its whole history in that time.
func TaskTimeoutFor(machines int) time.Duration {
	const perMachine, temporalsLimit = 40 * time.Millisecond, 2 * time.Minute
	return min(max(TaskTimeout, time.Duration(machines)*perMachine), temporalsLimit)
}

// steps is nil. It is only used to name activities, as in steps.Lock.
var steps *activities.Activities

// Register registers every workflow.
func Register(r worker.WorkflowRegistry) {
	r.RegisterWorkflowWithOptions(Up, workflow.RegisterOptions{Name: UpName})
	r.RegisterWorkflowWithOptions(Down, workflow.RegisterOptions{Name: DownName})
	r.RegisterWorkflowWithOptions(Machine, workflow.RegisterOptions{Name: MachineName})
	r.RegisterWorkflowWithOptions(Bake, workflow.RegisterOptions{Name: BakeName})
	r.RegisterWorkflowWithOptions(Replace, workflow.RegisterOptions{Name: ReplaceName})
	r.RegisterWorkflowWithOptions(Start, workflow.RegisterOptions{Name: StartName})
	r.RegisterWorkflowWithOptions(Stop, workflow.RegisterOptions{Name: StopName})
	r.RegisterWorkflowWithOptions(Restart, workflow.RegisterOptions{Name: RestartName})
	r.RegisterWorkflowWithOptions(SaveSnapshot, workflow.RegisterOptions{Name: SaveName})
	r.RegisterWorkflowWithOptions(RestoreSnapshot, workflow.RegisterOptions{Name: RestoreName})
	r.RegisterWorkflowWithOptions(DeleteSnapshot, workflow.RegisterOptions{Name: DiscardName})
	r.RegisterWorkflowWithOptions(Move, workflow.RegisterOptions{Name: MoveName})
	r.RegisterWorkflowWithOptions(Drain, workflow.RegisterOptions{Name: DrainName})
	r.RegisterWorkflowWithOptions(Expiry, workflow.RegisterOptions{Name: ExpiryName})
	r.RegisterWorkflowWithOptions(Heal, workflow.RegisterOptions{Name: HealName})
	r.RegisterWorkflowWithOptions(Repair, workflow.RegisterOptions{Name: RepairName})
}

// MachineID returns the workflow ID of a machine, given its stack's.
func MachineID(stackID, hostname string) string { return stackID + ":" + hostname }

// ExpiryID returns the workflow ID of a stack's expiry timer, given the stack's.
func ExpiryID(stackID string) string { return stackID + "+ttl" }

// RepairID returns the workflow ID of a stack's repairs. It is not the stack's own, so a repair never keeps a command from starting.
func RepairID(stackID string) string { return stackID + repairSuffix }

const repairSuffix = "+repair"

// MemoKey is where a stack's run keeps its Memo.
const MemoKey = "drover"

// Memo describes a run, so that another command can decide whether to join it.
type Memo struct {
	// Operation is the command's name, such as "up".
	Operation string `json:"operation"`
	// Digest is equal for two runs of an operation that ask for the same thing.
	Digest string `json:"digest"`
	Holder string `json:"holder"`
	// Owner is the DROVER_OWNER of the command. It is empty for an expiry, and in format 1.
	Owner string `json:"owner,omitempty"`
	// Expiry says that the stack's ttl started the run.
	Expiry bool `json:"expiry,omitempty"`
}

// runKey is where the context of a Bake, a Heal or a Repair keeps the run for its steps.
type runKey struct{}

// forStack returns the context for a workflow that works on a stack, but does not have the stack's workflow ID.
func forStack(ctx workflow.Context, stackID string) workflow.Context {
	run := thisRun(ctx).Run
	run.For = stackID
	return workflow.WithValue(ctx, runKey{}, run)
}

// thisRun returns the input for the steps of a workflow.
func thisRun(ctx workflow.Context) activities.Step {
	if run, ok := ctx.Value(runKey{}).(activities.Run); ok {
		return activities.Step{Run: run}
	}
	execution := workflow.GetInfo(ctx).WorkflowExecution
	return activities.Step{Run: activities.Run{Workflow: execution.ID, ID: execution.RunID}}
}
