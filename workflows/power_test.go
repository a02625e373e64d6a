package workflows_test

import (
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// restarting is a restart of an application, and of the database that it comes after.
func restarting(t *testing.T) *scene {
	start := func(name string, after ...string) plan.Task {
		return plan.Task{Machine: name, Group: name, After: after, PowerOn: true, Wait: stack.WaitSSH, Probe: true, Timeout: time.Minute}
	}
	stop := func(name string, after ...string) plan.Task {
		return plan.Task{Machine: name, Group: name, After: after, StayStopped: true, Stop: true, Grace: time.Minute}
	}
	s := newScene(t, start("db"), start("app", "db"))
	s.outline.Stopping = []plan.Task{stop("db", "app"), stop("app")}
	return s
}

func TestARestartStopsInReverseOrderAndThenStartsInOrder(t *testing.T) {
	s := restarting(t)
	s.outline.HasTTL, s.changes = true, []plan.Change{{Action: plan.Start, Kind: plan.Network, Name: "net"}}
	s.mustRun(workflows.RestartName)
	s.wantOrder("Lock", "PlanRestart", "EnsureNetwork net", "ShutDown app", "ShutDown db", "PowerOn db", "WaitForSSH db", "Probe db", "MarkReady db",
		"PowerOn app", "MarkReady app", "ExtendTTL", "Unlock", "WriteInventory")
	for _, call := range []string{"MarkStopped db", "Claim", "EnsureDomain db", "PowerOff db"} {
		s.wantCount(call, 0)
	}
}

func TestAFailedRestartStartsTheMachinesThatItHasStopped(t *testing.T) {
	s := restarting(t)
	s.fail = failing("ShutDown db", permanent("it refuses"))
	s.wantFailuresOf(workflows.RestartName, "db: shut down: it refuses")
	s.wantOrder("ShutDown app", "ShutDown db", "PowerOn app", "MarkReady app")
	s.wantCount("PowerOn db", 0)
}

func TestOnlyAMachineThatHasShutDownIsMarkedAsStopped(t *testing.T) {
	halt := func(name string) plan.Task {
		return plan.Task{Machine: name, Group: name, StayStopped: true, MarkStopped: true, Stop: true, Grace: time.Minute}
	}
	s := newScene(t, halt("db"), halt("app"))
	s.fail = failing("ShutDown db", permanent("it refuses"))
	s.wantFailuresOf(workflows.StopName, "db: shut down: it refuses")
	s.wantOrder("ShutDown app", "MarkStopped app")
	s.wantCount("MarkStopped db", 0)
}
