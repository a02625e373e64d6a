package starter

import (
	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/workflows"
)

func replaceCommand() *cobra.Command {
	return converging(&cobra.Command{
		Use:   "replace MACHINE|GROUP...",
		Short: "Make machines anew, one of a group at a time",
		Long: "Make machines anew from the stack file. Each keeps its address, MAC and extra disks, and is out of its balancers until its probes pass.\n" +
			"The roll stops at the first failure. The same command resumes it, and skips the machines that are done.",
		Args: cobra.MinimumNArgs(1),
	}, &operation{workflow: workflows.ReplaceName, command: "replace"})
}
