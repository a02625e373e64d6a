package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// failedCommand is what a command that fails prints with --json.
type failedCommand struct {
	Failures []ops.RunFailure `json:"failures"`
}

// wantsJSON reports whether the user gave --json. It also searches args, because cobra stops parsing at the first wrong flag.
func wantsJSON(cmd *cobra.Command, args []string) bool {
	asJSON, err := cmd.Flags().GetBool("json")
	return err == nil && (asJSON || slices.Contains(ownArguments(args), "--json"))
}

func failureReport(err error) failedCommand {
	var report failedCommand
	if problems, ok := errors.AsType[stack.Problems](err); ok {
		return failedCommand{Failures: failuresOfFile(problems)}
	}
	for _, f := range ops.FailuresOf(err) {
		report.Failures = append(report.Failures, ops.RunFailureOf(f.Failure))
	}
	return report
}

func failuresOfFile(problems stack.Problems) (failures []ops.RunFailure) {
	for _, problem := range problems {
		failures = append(failures, ops.RunFailure{Step: "read the stack file", Cause: problem.String()})
	}
	return failures
}
