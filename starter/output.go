package starter

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/terraform"
)

func outputCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "output [NAME]",
		Short: "Print each group's addresses, as `terraform output` would",
		Long: "Print an output ip_GROUP for each group: a map from hostname to address. A stack with the groups of a Terraform\n" +
			"system has that system's outputs too. With NAME, print that output's value alone. NAME may go on to a part of it.",
		Example: "  drover output -json\n  drover output -raw ip_web.shop-web-0",
		Args:    cobra.MaximumNArgs(1),
	}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	raw := cmd.Flags().Bool("raw", false, "print a single value, with no quotes and no line end")
	cmd.MarkFlagsMutuallyExclusive("json", "raw")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *raw && len(args) == 0 {
			return fault.Permanent("--raw needs the name of an output")
		}
		return flags.withExisting(cmd.Context(), func(s existing) error {
			rec, err := s.Reachable(cmd.Context())
			if err != nil {
				return err
			}
			outputs := terraform.OutputsOf(rec)
			switch {
			case len(args) > 0:
				return printOutput(outputs, args[0], *asJSON, *raw)
			case *asJSON:
				return printJSON(outputs)
			}
			fmt.Print(outputs)
			return nil
		})
	}
	return cmd
}

func printOutput(outputs terraform.Outputs, name string, asJSON, raw bool) error {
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
	fmt.Print(text)
	return nil
}
