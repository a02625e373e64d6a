// Package workflows orders the steps of Drover's operations. It decides nothing that a fix could change:
// planning and rendering happen in activities, so that recorded histories keep replaying.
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
)

// TaskTimeout is how long the loss of a worker can hold up a workflow.
const TaskTimeout = 4 * time.Second

// steps only names activities. Its methods are never called on it.
var steps *activities.Activities

// Register registers every workflow.
func Register(r worker.WorkflowRegistry) {
	r.RegisterWorkflowWithOptions(Up, workflow.RegisterOptions{Name: UpName})
	r.RegisterWorkflowWithOptions(Down, workflow.RegisterOptions{Name: DownName})
	r.RegisterWorkflowWithOptions(Machine, workflow.RegisterOptions{Name: MachineName})
}

// MachineID returns the workflow ID of a machine, given its stack's.
func MachineID(stackID, hostname string) string { return stackID + ":" + hostname }

// thisRun returns the input for the steps of a stack's workflow.
func thisRun(ctx workflow.Context) activities.Step {
	execution := workflow.GetInfo(ctx).WorkflowExecution
	return activities.Step{Run: activities.Run{Workflow: execution.ID, ID: execution.RunID}}
}
