package starter

import (
	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/workflows"
)

func startCommand() *cobra.Command {
	return converging(&cobra.Command{
		Use: "start", Short: "Start the stack's machines in the order of `after`, and wait until they are ready", Args: cobra.NoArgs,
	}, &operation{workflow: workflows.StartName, command: "start", options: plan.Options{OnlyStart: true}})
}
