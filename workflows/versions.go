package workflows

import "go.temporal.io/sdk/workflow"

// A revision is a change to the order of a workflow's steps. A run that passed that point before the change keeps the old order.
// Steps that a plan asks for need no revision, since an older plan never asks for them.
type revision string

const (
	keepOldSnapshot  revision = "save beside the old snapshot"
	restoreAllOrNone revision = "resume only after a whole restore"
	recordFailure    revision = "record each machine's failure"
	renewInOneStep   revision = "renew a long run's lock in one step"
	startFromRecord  revision = "start without the stack file"
	keepStopMarks    revision = "keep the marks of stopped machines"
)

func (r revision) applies(ctx workflow.Context) bool {
	return workflow.GetVersion(ctx, string(r), workflow.DefaultVersion, 1) == 1
}
