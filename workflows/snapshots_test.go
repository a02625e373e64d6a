package workflows_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

func pair(t *testing.T) *scene {
	task := func(name string) plan.Task {
		return plan.Task{Machine: name, Group: "web", Wait: stack.WaitStarted, WasReady: true, SetClock: true, Timeout: time.Minute}
	}
	return newScene(t, task("a"), task("b"))
}

func TestMachinesAreSavedAndRestoredWhileAllArePaused(t *testing.T) {
	save, restore := pair(t), pair(t)
	save.mustRun(workflows.SaveName)
	restore.mustRun(workflows.RestoreName)
	for _, names := range [][2]string{{" a", " b"}, {" b", " a"}} {
		one, other := names[0], names[1]
		save.wantOrder("OpenSnapshot", "Pause"+one, "TakeSnapshot"+other, "CloseSnapshot", "Resume"+one, "ForgetSnapshot", "SetClock"+other, "Unlock")
		save.wantCount("DropSnapshot"+one, 2) // what an interrupted save left, and then the old snapshot
		restore.wantOrder("BeginRestore", "Pause"+other, "Revert"+one, "EndRestore", "Resume"+other, "SetClock"+one, "Unlock")
	}
}

func TestAFailedSaveLeavesNoMachinePaused(t *testing.T) {
	s := pair(t)
	s.fail = failing("TakeSnapshot a", permanent("the pool is full"))
	s.wantFailuresOf(workflows.SaveName, "a: save: the pool is full")
	s.wantCount("CloseSnapshot", 0)
	s.wantCount("Resume a", 1)
	s.wantCount("Resume b", 1)
}

func TestAFailedRestoreResumesNoMachine(t *testing.T) {
	s := pair(t)
	s.fail = failing("Revert a", permanent("it is lost"))
	s.wantFailuresOf(workflows.RestoreName, "a: restore: it is lost", "no machine was resumed, because some could not be restored")
	for _, call := range []string{"EndRestore", "Resume a", "Resume b"} {
		s.wantCount(call, 0)
	}
}

func TestASnapshotLeavesTheRecordLast(t *testing.T) {
	s := pair(t)
	s.changes = []plan.Change{{Action: plan.Remove, Kind: plan.Snapshot}}
	s.mustRun(workflows.DiscardName)
	s.wantOrder("OpenSnapshot", "DropSnapshot a", "ForgetSnapshot")
}

func TestALargeStackIsSavedInBatches(t *testing.T) {
	var tasks []plan.Task
	for i := range 201 {
		tasks = append(tasks, plan.Task{Machine: fmt.Sprint("m", i), Group: "m", Wait: stack.WaitStarted, WasReady: true})
	}
	s := newScene(t, tasks...)
	s.mustRun(workflows.SaveName)
	for i := 0; i < len(tasks); i += 3 {
		s.wantCount(fmt.Sprintf("TakeSnapshot m%d m%d m%d", i, i+1, i+2), 1)
	}
}
