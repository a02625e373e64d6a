package cli

import (
	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what `up` would change",
		Long: "Compare the stack file with the hypervisor, and show what `drover up` would change. Nothing is changed.\n" +
			"The COST column says whether a change is applied live, runs commands, needs a restart, or loses data.",
		Example: "  drover plan\n  drover plan --set groups.web.count=5\n  drover plan --replace web",
		Args:    noArguments,
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit with status 2 if there are changes, or stale machines without on_change: keep")
	var options ops.Options
	addWithoutFlag(cmd, source, &options.Without)
	cmd.Flags().StringArrayVar(&options.Replace, "replace", nil, "show what replacing this `MACHINE` or group would change")
	_ = cmd.RegisterFlagCompletionFunc("replace", completeMachinesAndGroups(source)) // it fails only for an unknown flag
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := ops.Load(*source)
		if err != nil {
			return err
		}
		p, err := ops.Plan(cmd.Context(), s, options)
		if err != nil {
			return err
		}
		if *asJSON {
			err = a.printJSON(p)
		} else {
			a.warnMissing(s)
			display.Plan(a.Out, a.aimPlan(p))
			display.Warn(a.Err, a.aimAll(ops.Warnings(p))...)
		}
		if err == nil && *detailed && !p.Matches() {
			return exitStatus(2)
		}
		return err
	}
	return cmd
}
