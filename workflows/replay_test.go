package workflows_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/workflows"
)

// histories holds real runs, which `make histories` records.
const histories = "../test/histories"

func readHistory(t *testing.T, path string) *history.History {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	run, err := client.HistoryFromJSON(file, client.HistoryJSONOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func replay(t *testing.T, run *history.History) error {
	t.Helper()
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
	if err != nil {
		t.Fatal(err)
	}
	workflows.Register(replayer)
	started := run.Events[0].GetWorkflowExecutionStartedEventAttributes()
	return replayer.ReplayWorkflowHistoryWithOptions(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), run, worker.ReplayWorkflowHistoryOptions{
		OriginalExecution: workflow.Execution{ID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()},
	})
}

// names records the workflows that are registered with it.
type names struct {
	worker.WorkflowRegistry
	all []string
}

func (n *names) RegisterWorkflowWithOptions(_ any, options workflow.RegisterOptions) {
	n.all = append(n.all, options.Name)
}

func TestRecordedRunsReplay(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(histories, "*.json"))
	var replayed []string
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			run := readHistory(t, path)
			replayed = append(replayed, run.Events[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowType().GetName())
			if err := replay(t, run); err != nil {
				t.Error(err)
			}
		})
	}
	var registered names
	workflows.Register(&registered)
	for _, name := range registered.all {
		if !slices.Contains(replayed, name) {
			t.Errorf("no history of %s is recorded", name)
		}
	}
}

func TestAReplayNoticesAnotherOrderOfSteps(t *testing.T) {
	run := readHistory(t, filepath.Join(histories, "cluster.farm-app.json"))
	swap := strings.NewReplacer("EnsureVolumes", "EnsureSeed", "EnsureSeed", "EnsureVolumes")
	for _, event := range run.Events {
		if activity := event.GetActivityTaskScheduledEventAttributes().GetActivityType(); activity != nil {
			activity.Name = swap.Replace(activity.Name)
		}
	}
	if err := replay(t, run); err == nil || !strings.Contains(err.Error(), "nondeterministic") {
		t.Errorf("got %v", err)
	}
}

// The limit on a healer's history, and the test of a simulated year, count on this figure.
func TestACheckAddsElevenEvents(t *testing.T) {
	var timers []int64
	for _, event := range readHistory(t, filepath.Join(histories, "heal.json")).Events {
		if event.GetTimerStartedEventAttributes() != nil {
			timers = append(timers, event.GetEventId())
		}
	}
	if events := timers[1] - timers[0]; events != 11 {
		t.Errorf("it adds %d", events)
	}
}
