package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host and the hypervisor for problems",
		Long: "Check the engine, the connection to the hypervisor, KVM, the storage pool and free memory.\n" +
			"If there is a stack file, also check the stack's names, subnets and sizes. Each problem is shown with its fix.",
		Args: noArguments,
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		findings := ops.Doctor(cmd.Context(), *source)
		for i, f := range findings {
			findings[i].Detail, findings[i].Remedy = a.aim(f.Detail), a.aim(f.Remedy)
		}
		if *asJSON {
			err = a.printJSON(findings)
		} else {
			a.printFindings(findings)
		}
		if slices.ContainsFunc(findings, func(f provider.Finding) bool { return f.Level == provider.Problem }) {
			return exitStatus(1)
		}
		return err
	}
	return cmd
}

func (a *app) printFindings(findings []provider.Finding) {
	var rows [][]string
	for _, f := range findings {
		if f.Host != "" {
			f.Check = f.Host + ": " + f.Check
		}
		rows = append(rows, []string{string(f.Level), f.Check, f.Detail})
		if f.Remedy != "" {
			rows = append(rows, []string{"", "", "next: " + f.Remedy})
		}
	}
	display.Table(a.Out, rows)
}
