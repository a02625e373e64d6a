package cli

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) downCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Remove the stack and everything that it owns",
		Long: "Remove the stack's machines, disks, networks, inventory and saved outputs, and check that they are gone.\n" +
			"It shows the plan and asks before it destroys data. With --name, it needs no stack file.\n" +
			"Layers stay cached on the hypervisor, and so does a base image that a layer or another stack needs.",
		Example: "  drover down\n  drover down --name shop --yes",
		Args:    noArguments,
	}
	source, asJSON, options := addStackFlags(cmd), addJSONFlag(cmd), ops.Options{}
	addYesFlag(cmd, &options.AllowAll)
	addWithoutFlag(cmd, source, &options.Without)
	addAutoApprove(cmd, &options.AllowAll)
	cmd.Flags().BoolVar(&options.KeepImages, "keep-images", false, "leave the stack's base images cached, so that the next run need not upload them")
	addShutdownFlags(cmd, &options.Options, plan.DefaultGrace)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := stack.Locate(*source)
		if err != nil {
			return err
		}
		if whole, err := stack.Load(*source); err == nil { // It also names the saved outputs.
			s = whole
		}
		outcome, err := ops.Down(cmd.Context(), s, a.interactive(options))
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(outcome)
		}
		a.printDown(outcome)
		return nil
	}
	return cmd
}

func (a *app) printDown(outcome *ops.Outcome) {
	a.printKept(outcome.Cached)
	if len(outcome.Changes) == 0 && len(outcome.Unreachable) == 0 {
		fmt.Fprintf(a.Out, "Stack %s had nothing to remove on %s.\n", outcome.Stack, outcome.Place)
		return
	}
	fmt.Fprintf(a.Out, "Stack %s is gone from %s.\n", outcome.Stack, outcome.Place)
	for _, host := range outcome.Unreachable {
		fmt.Fprintf(a.Out, "Host %s is out of reach, and may still have a part of it. Run %s again when that host is back.\n", host.Host, a.aim("`drover down`"))
	}
}

// printKept says which images stay on the hypervisor after `down`.
func (a *app) printKept(images []plan.Kept) {
	prunable := false
	for _, image := range images {
		why := "for later stacks"
		if prunable = prunable || len(image.UsedBy) == 0; len(image.UsedBy) > 0 {
			why = "for " + english.WordSeries(image.UsedBy, "and")
		}
		where := ""
		if image.Host != "" {
			where = " on " + image.Host
		}
		fmt.Fprintf(a.Out, "%s (%s) stays cached%s, %s.\n", image.Name, bytesText(image.Bytes), where, why)
	}
	if prunable {
		fmt.Fprintln(a.Out, a.aim("`drover images prune` removes the images that nothing uses."))
	}
}
