package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/terraform"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) outputCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "output [NAME]",
		Short: "Print each group's addresses, as `terraform output` would",
		Long: "Print one output for each group, named ip_GROUP, which maps hostnames to addresses. If the stack has the groups of a\n" +
			"system that `drover convert` knows, that system's outputs are printed too.\n\n" +
			"With NAME, print only that output's value. To print one entry of a map, add its key: ip_web.shop-web-0.",
		Example: "  drover output -json\n  drover output -raw ip_web.shop-web-0",
		Args:    cobra.MaximumNArgs(1),
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	raw := cmd.Flags().Bool("raw", false, "print a single value, with no quotes and no newline")
	cmd.MarkFlagsMutuallyExclusive("json", "raw")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *raw && len(args) == 0 {
			return fault.Permanent("--raw needs the name of an output")
		}
		return ops.WithExisting(cmd.Context(), *source, func(s ops.Existing) error {
			rec, err := s.WithPublicAddresses(cmd.Context())
			if err != nil {
				return err
			}
			outputs := terraform.OutputsOf(rec)
			switch {
			case len(args) > 0:
				return a.printOutput(outputs, args[0], *asJSON, *raw)
			case *asJSON:
				return a.printJSON(outputs)
			}
			fmt.Fprint(a.Out, outputs)
			return nil
		})
	}
	return cmd
}

func (a *app) printOutput(outputs terraform.Outputs, name string, asJSON, raw bool) error {
	value, err := outputs.Find(name)
	if err != nil {
		return err
	}
	text := value.String() + "\n"
	if asJSON {
		line, err := value.MarshalJSON()
		if err != nil {
			return err
		}
		text = string(line) + "\n"
	} else if raw {
		var single bool
		if text, single = value.Raw(); !single {
			return fault.Permanent("--raw prints only a single value, and %s is a map or a list", name).
				Try("use --json, or name a part of it, as in ip_GROUP.HOSTNAME")
		}
	}
	fmt.Fprint(a.Out, text)
	return nil
}
