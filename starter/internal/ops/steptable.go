package ops

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/drover-vm/drover/starter/internal/progress"
)

var stepResults = map[progress.State]string{
	progress.Waiting: "not done", progress.Running: "running", progress.Succeeded: "done", progress.Failed: "failed", progress.Cancelled: "cancelled",
}

// stepTable describes a run for a report, with a line for each step.
func stepTable(run PastRun, steps []progress.PastStep) string {
	lines := []string{fmt.Sprintf("drover %s, by %s: %s", run.CommandLine(), run.By, run.Outcome)}
	for _, failure := range run.Failures {
		lines = append(lines, failure.String())
	}
	lines = append(lines, "", "STARTED\tTOOK\tMACHINE\tSTEP\tTRIES\tRESULT")
	for _, step := range steps {
		took, result := "-", stepResults[step.State]
		if !step.Ended.IsZero() {
			took = step.Ended.Sub(step.Began).Round(time.Millisecond).String()
		}
		if step.Error != "" {
			result += ": " + strings.ReplaceAll(step.Error, "\n", " ")
		}
		lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%s", step.Began.UTC().Format(time.RFC3339), took, cmp.Or(step.Machine, "-"), step.Name, step.Attempts, result))
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(table, strings.Join(lines, "\n")+"\n") // writing to a Builder never fails
	_ = table.Flush()
	return text.String()
}
