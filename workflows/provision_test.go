package workflows_test

import (
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/workflows"
)

var someSteps = []templates.Step{
	{Kind: templates.FilesStep, Name: "files"}, {Kind: templates.RunStep, Name: "run[0]"}, {Kind: templates.RunStep, Name: "run[1]"},
}

func TestProvisioningComesBeforeTheRebootAndOutputsAfterTheProbes(t *testing.T) {
	task := full("a", "web")
	task.Provision, task.Outputs = true, true
	s := newScene(t, task)
	s.provisioning = someSteps
	s.mustRun(workflows.UpName)
	s.wantOrder("WaitForFirstBoot a", "BeginProvisioning a", "SendFiles a", "Provision a run[0]", "Provision a run[1]",
		"Reboot a", "Push a", "Probe a", "ReadOutputs a", "MarkReady a")
}

func TestAFailedCommandStopsItsMachineAndTheRestOfItsGroup(t *testing.T) {
	for _, inService := range []bool{true, false} {
		running := func(name string) plan.Task {
			task := blank(name, "web")
			task.Build, task.Provision, task.Guest, task.Wait = false, true, stack.CloudInit, stack.WaitProvisioned
			task.Rolling, task.Queues = inService, !inService
			return task
		}
		s := newScene(t, running("a"), running("b"), running("c"))
		s.provisioning, s.fail = someSteps, failing("Provision b run[0]", permanent("the command exited with status 7"))
		s.wantFailures("b: run[0]: the command exited with status 7", "c: left as it is, since another machine of its group is not ready")
		s.wantOrder("MarkReady a", "BeginProvisioning b", "MarkUnready b")
		s.wantCount("Provision b run[1]", 0)
		s.wantCount("BeginProvisioning c", 0)
	}
}
