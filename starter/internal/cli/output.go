package cli

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/terraform"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) outputCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "output [NAME]",
		Short: "Print a machine's output, or each group's addresses",
		Long: "With GROUP.NAME, print an entry of that group's `outputs`, as the last `drover up` read it. The machine must be running.\n" +
			"With generate.NAME, print the secret {generate: NAME}.\n\n" +
			"With no argument, print an output ip_GROUP for each group, which maps hostnames to addresses, as `terraform output` would.\n" +
			"If the stack has the groups of a system that `drover convert` knows, that system's outputs are printed too.\n" +
			"To print one of these, give its name. To print one entry of a map, add its key: ip_web.shop-web-0.",
		Example: "  drover output server.token\n  drover output -json\n  drover output -raw ip_web.shop-web-0",
		Args:    cobra.MaximumNArgs(1),
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	raw := cmd.Flags().Bool("raw", false, "print a single value exactly, with no quotes and no newline added")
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
				if _, err := outputs.Find(args[0]); err != nil && s.MayBeSecretOutput(args[0]) {
					return a.printSecretOutput(cmd.Context(), s, args[0], *asJSON, *raw)
				}
				return a.printOutput(outputs, args[0], *asJSON, *raw)
			case *asJSON:
				return a.printJSON(outputs)
			}
			names, err := s.OutputNames(cmd.Context())
			fmt.Fprint(a.Out, outputs)
			for _, name := range names {
				fmt.Fprintln(a.Out, name, "= <sensitive>")
			}
			return err
		})
	}
	return cmd
}

func (a *app) printSecretOutput(ctx context.Context, s ops.Existing, name string, asJSON, raw bool) error {
	value, err := s.SecretOutput(ctx, name)
	switch {
	case err != nil:
		return err
	case asJSON && !utf8.ValidString(value):
		return fault.Permanent("%s is not text, so JSON cannot hold it", name).Try("use --raw")
	case asJSON:
		return a.printJSON(value)
	case !raw:
		value = strings.TrimSuffix(value, "\n") + "\n"
	}
	fmt.Fprint(a.Out, value)
	return nil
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
