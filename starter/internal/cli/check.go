package cli

import (
	"context"
	"fmt"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// checkedStatus is what `status --check` prints with --json.
type checkedStatus struct {
	ops.CheckedStatus
	Failures []ops.RunFailure `json:"failures"`
}

// checkStatus is `status --check`.
func (a *app) checkStatus(ctx context.Context, source stack.Options, asJSON bool) error {
	status, err := ops.Check(ctx, source)
	if err != nil {
		return err
	}
	report := checkedStatus{CheckedStatus: status, Failures: []ops.RunFailure{}}
	if !asJSON {
		a.printStatus(status.StackStatus)
		a.printProbes(status)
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

func (a *app) printProbes(status ops.CheckedStatus) {
	fmt.Fprintln(a.Out)
	if len(status.Probes) == 0 {
		fmt.Fprintln(a.Out, "No running machine has a probe.")
		return
	}
	rows := [][]string{{"MACHINE", "PROBE", "RESULT"}}
	probed := map[string]bool{}
	for _, r := range status.Probes {
		probed[r.Machine] = true
		result := "passed"
		if !r.Passed {
			result = "failed: " + r.Cause
		}
		rows = append(rows, []string{r.Machine, r.Probe, result})
	}
	for _, m := range status.Machines {
		if m.Power == provider.Running && !probed[m.Hostname] {
			rows = append(rows, []string{m.Hostname, "-", "not checked: it has no probes"})
		}
	}
	display.Table(a.Out, rows)
}
