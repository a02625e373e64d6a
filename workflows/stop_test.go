package workflows_test

import (
	"errors"
	"testing"
	"time"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/workflows"
)

// ignoresShutdown is a stack with an application whose guest ignores the request to shut down, and a database that it needs.
func ignoresShutdown(t *testing.T, force bool) *scene {
	halt := func(name string, after ...string) plan.Task {
		return plan.Task{Machine: name, Group: name, After: after, StayStopped: true, Stop: true, Grace: time.Minute, Force: force}
	}
	s := newScene(t, halt("db", "app"), halt("app"))
	s.fail = func(call string, _ int) error {
		if call == "ShutDown app" && s.env.Now().Sub(s.times["Lock"]) < time.Minute {
			return errors.New("time passes")
		}
		return nil
	}
	s.waited = func(call string, _ activities.WaitStep) activities.WaitResult {
		return activities.WaitResult{Done: call == "ShutDown db", Reason: "it runs"}
	}
	return s
}

func TestStopCutsThePowerOnlyWhenForced(t *testing.T) {
	s := ignoresShutdown(t, true)
	s.mustRun(workflows.StopName)
	s.wantOrder("ShutDown app", "PowerOff app", "ShutDown db", "Unlock")
	s.wantCount("PowerOff db", 0)
	s.wantCount("MarkReady db", 0)

	s = ignoresShutdown(t, false)
	s.wantFailuresOf(workflows.StopName, "db: not stopped, since group app has not stopped", "app: shut down: not done after 1m0s: it runs")
	s.wantCount("PowerOff app", 0)
}

func TestNothingIsRemovedUntilEveryMachineThatKeepsDataHasShutDown(t *testing.T) {
	for _, workflow := range []string{workflows.UpName, workflows.DownName} {
		scene := func(force bool) *scene {
			s := ignoresShutdown(t, force)
			s.outline.Stopping, s.work.Tasks = s.work.Tasks, nil
			s.changes = []plan.Change{{Action: plan.Replace, Kind: plan.Machine, Name: "db"}, {Action: plan.Remove, Kind: plan.Machine, Name: "app"}}
			return s
		}
		s := scene(false)
		s.wantFailuresOf(workflow, "app: shut down: not done after 1m0s: it runs")
		for _, call := range []string{"PowerOff app", "Remove app", "Remove db"} {
			s.wantCount(call, 0)
		}
		s = scene(true)
		s.mustRun(workflow)
		s.wantOrder("ShutDown app", "PowerOff app", "Remove db")
		s.wantCount("PowerOff db", 0)
	}
}
