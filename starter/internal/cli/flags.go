package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
)

// addStackFlags adds the flags that say which stack a command is about.
func addStackFlags(cmd *cobra.Command) *stack.Options {
	source, flags := &stack.Options{}, cmd.Flags()
	flags.StringArrayVarP(&source.Files, "file", "f", nil, "read this stack `FILE` (default stack.yaml); repeat the flag to merge files")
	flags.StringVar(&source.Name, "name", "", "use this stack `NAME` instead of the one in the file")
	flags.StringVar(&source.URI, "uri", "", "use this hypervisor `URI`, or openstack://CLOUD, instead of the one in the file")
	flags.StringArrayVar(&source.Set, "set", nil, "override one key of the stack file, as `path.to.key=value`")
	return source
}

// addWithoutFlag adds the flag that lets a command go ahead although a host is out of reach.
func addWithoutFlag(cmd *cobra.Command, source *stack.Options, hosts *[]string) {
	cmd.Flags().StringSliceVar(hosts, "without", nil, "go ahead although this `HOST` is out of reach; repeat the flag for several")
	_ = cmd.RegisterFlagCompletionFunc("without", completeHost(source)) // it fails only for an unknown flag
}

func addJSONFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print the result as JSON")
}

func addYesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask for confirmation")
}

// addShutdownFlags adds the flags of a command that may shut a guest down.
func addShutdownFlags(cmd *cobra.Command, options *plan.Options, timeout time.Duration) {
	cmd.Flags().DurationVar(&options.Grace, "timeout", timeout, "how long to wait for each guest to shut down")
	cmd.Flags().BoolVar(&options.Force, "force", false, "power off a guest that has not shut down within --timeout")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if options.Grace <= 0 && !options.Force {
			return fault.Permanent("--timeout leaves the guests no time to shut down").Try("use a longer --timeout, or add --force to power them off")
		}
		return nil
	}
}
