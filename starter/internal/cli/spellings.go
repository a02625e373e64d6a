package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// oneDashFlags are the flags that Terraform spells with one dash. Scripts that were written for Terraform may use them.
var oneDashFlags = []string{"-json", "-raw", "-auto-approve", "-detailed-exitcode", "-var"}

// withTwoDashes adds a second dash to each of the oneDashFlags.
func withTwoDashes(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range ownArguments(args) {
		if name, _, _ := strings.Cut(arg, "="); slices.Contains(oneDashFlags, name) {
			args[i] = "-" + arg
		}
	}
	return args
}

// ownArguments returns the arguments that cannot be a guest's command: those before `--`, and none of `ssh`, which needs no `--`.
func ownArguments(args []string) []string {
	if len(args) > 0 && args[0] == "ssh" {
		return nil
	}
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i]
	}
	return args
}

// addAutoApprove gives --yes the name that it has in Terraform.
func addAutoApprove(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVar(yes, "auto-approve", false, "the same as --yes")
}
