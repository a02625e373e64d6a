package starter

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// oneDashFlags are those that scripts written for Terraform spell with one dash.
var oneDashFlags = []string{"-json", "-raw", "-auto-approve", "-detailed-exitcode", "-var"}

// withTwoDashes respells them, up to the `--` after which the words are a guest's command.
func withTwoDashes(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if name, _, _ := strings.Cut(arg, "="); slices.Contains(oneDashFlags, name) {
			args[i] = "-" + arg
		}
	}
	return args
}

// addAutoApprove gives --yes the name that it has in Terraform.
func addAutoApprove(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVar(yes, "auto-approve", false, "the same as --yes")
}
