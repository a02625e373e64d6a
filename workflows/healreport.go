package workflows

import (
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/internal/heal"
)

// showHealth puts what a healer has seen and done on its page in the web UI.
func showHealth(ctx workflow.Context, stack string, status HealerStatus) {
	lines := status.State.Report(status.Repair)
	for i, line := range lines {
		lines[i] = "- " + asCode(line)
	}
	workflow.SetCurrentDetails(ctx, "Healing of stack "+stack+":\n\n"+strings.Join(lines, "\n"))
}

// asCode keeps Markdown from reading text that may come from a guest.
func asCode(text string) string { return "`" + strings.ReplaceAll(text, "`", "'") + "`" }

// countCheck updates the worker's metrics after a check.
func countCheck(ctx workflow.Context, stack string, state heal.State) {
	metrics := workflow.GetMetricsHandler(ctx).WithTags(map[string]string{"stack": stack})
	result := "done"
	if state.Paused != "" {
		result = "paused"
	}
	metrics.WithTags(map[string]string{"result": result}).Counter("drover_heal_checks").Inc(1)
	var failed float64
	for _, m := range state.Machines {
		if m.Failed() {
			failed++
		}
	}
	metrics.Gauge("drover_heal_failed_machines").Update(failed)
	metrics.Gauge("drover_heal_held_machines").Update(float64(state.Held))
	metrics.Gauge("drover_heal_unknown_machines").Update(float64(state.Unknown))
}

// countRepair updates the worker's metrics and its log after a repair.
func countRepair(ctx workflow.Context, stack string, outcome heal.Outcome) {
	result := "succeeded"
	if outcome.Skipped {
		result = "skipped"
	} else if len(outcome.Failures) > 0 {
		result = "failed"
	}
	action := string(outcome.Repair.Action)
	workflow.GetMetricsHandler(ctx).WithTags(map[string]string{"stack": stack, "action": action, "result": result}).Counter("drover_heal_repairs").Inc(1)
	workflow.GetLogger(ctx).Info("a repair has ended", "stack", stack, "action", action, "result", result, "reason", outcome.Repair.Reason)
}
