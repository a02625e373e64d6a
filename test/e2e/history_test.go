//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/test/check"
)

// connect connects to the Temporal server that the user's commands use.
func (u *user) connect() *engine.Connection {
	u.t.Helper()
	for _, setting := range u.env {
		if name, value, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "TEMPORAL_") || strings.HasPrefix(name, "DROVER_SEAL_") {
			u.t.Setenv(name, value)
		}
	}
	conn, err := engine.Attach(u.t.Context(), engine.Home(u.home))
	check.NoError(u.t, err)
	return conn
}

// readRun adds a run's history and those of its machines, by workflow ID.
func (u *user) readRun(conn *engine.Connection, workflowID, runID string, into map[string]*history.History) {
	u.t.Helper()
	run := &history.History{}
	for events := conn.Client.GetWorkflowHistory(u.t.Context(), workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		check.NoError(u.t, err)
		run.Events = append(run.Events, event)
		if child := event.GetChildWorkflowExecutionStartedEventAttributes().GetWorkflowExecution(); child != nil {
			u.readRun(conn, child.GetWorkflowId(), child.GetRunId(), into)
		}
	}
	into[workflowID] = run
}

// histories calls historiesOf for a stack on the local hypervisor.
func (u *user) histories(stack string) map[string][]byte {
	u.t.Helper()
	return u.historiesOf(stack + "@local")
}

// historiesOf returns the latest run of a workflow and those of its children as JSON, by workflow ID.
func (u *user) historiesOf(workflowID string) map[string][]byte {
	u.t.Helper()
	conn, runs := u.connect(), map[string]*history.History{}
	defer conn.Close()
	u.readRun(conn, workflowID, "", runs)
	texts := map[string][]byte{}
	for id, run := range runs {
		text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(run)
		check.NoError(u.t, err)
		texts[id] = text
	}
	return texts
}

// delayAfter measures recovery. It finds the tasks that were scheduled before the moment and started after it,
// and returns the longest time from the moment to such a start. It returns 0 if there is no such task.
func (u *user) delayAfter(moment time.Time) (longest time.Duration) {
	u.t.Helper()
	conn := u.connect()
	defer conn.Close()
	// The interrupted run is one of the last two.
	listed, err := conn.Client.ListWorkflow(u.t.Context(), &workflowservice.ListWorkflowExecutionsRequest{PageSize: 3, Query: "WorkflowType != 'Machine'"})
	check.NoError(u.t, err)
	for _, info := range listed.GetExecutions() {
		runs := map[string]*history.History{}
		u.readRun(conn, info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId(), runs)
		for _, run := range runs {
			missed := false
			for _, event := range run.Events {
				scheduled := event.GetActivityTaskStartedEventAttributes().GetScheduledEventId() + event.GetWorkflowTaskTimedOutEventAttributes().GetScheduledEventId()
				// After a missed heartbeat, the workflow's next task schedules the step again.
				retried := missed && event.GetWorkflowTaskCompletedEventAttributes() != nil
				if retried || scheduled > 0 && run.Events[scheduled-1].GetEventTime().AsTime().Before(moment) {
					longest = max(longest, event.GetEventTime().AsTime().Sub(moment))
				}
				missed = missed && !retried || event.GetActivityTaskTimedOutEventAttributes() != nil
			}
		}
	}
	return longest
}

// recordHistories saves a stack's latest run for the replay tests, if $DROVER_RECORD names a folder.
func recordHistories(u *user, stack, name string) {
	u.t.Helper()
	recordRun(u, stack+"@local", name)
}

func recordRun(u *user, workflowID, name string) {
	u.t.Helper()
	dir := os.Getenv("DROVER_RECORD")
	if dir == "" {
		return
	}
	for id, text := range u.historiesOf(workflowID) {
		file := name
		if id != workflowID {
			file += "." + id[strings.LastIndex(id, ":")+1:]
		}
		check.NoError(u.t, os.WriteFile(filepath.Join(dir, file+".json"), append(text, '\n'), 0o644))
	}
}
