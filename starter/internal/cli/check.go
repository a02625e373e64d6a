package cli

import (
	"context"
	"fmt"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// checkedStatus is what `status --check` prints with --json.
type checkedStatus struct {
	ops.CheckedStatus
	Failures []reportedFailure `json:"failures"`
}

// checkStatus is `status --check`.
func (a *app) checkStatus(ctx context.Context, source stack.Options, asJSON bool) error {
	status, err := ops.Check(ctx, source)
	if err != nil {
		return err
	}
	report := checkedStatus{CheckedStatus: status, Failures: []reportedFailure{}}
	if !asJSON {
		a.printStatus(status.StackStatus)
		a.printProbes(status.Probes)
	}
	if len(status.Failures) > 0 {
		failures := a.aimError(status.Failures)
		display.Error(a.Err, failures)
		report.Failures, err = failureReport(failures).Failures, exitStatus(1)
	}
	if asJSON {
		if err := a.printJSON(report); err != nil {
			return err
		}
	}
	return err
}

func (a *app) printProbes(results []ops.ProbeResult) {
	fmt.Fprintln(a.Out)
	if len(results) == 0 {
		fmt.Fprintln(a.Out, "No running machine has a probe.")
		return
	}
	rows := [][]string{{"MACHINE", "PROBE", "RESULT"}}
	for _, r := range results {
		result := "passed"
		if !r.Passed {
			result = "failed: " + r.Cause
		}
		rows = append(rows, []string{r.Machine, r.Probe, result})
	}
	display.Table(a.Out, rows)
}
