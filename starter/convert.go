package starter

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/terraform"
)

func convertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert [FILE|FOLDER]...",
		Short: "Write a stack file from Terraform variables",
		Long: "Write a stack file from the variables of one of these systems: " + strings.Join(terraform.Systems(), ", ") + ".\n" +
			"Each source overrides those before it: TF_VAR_*; a folder's terraform.tfvars and *.auto.tfvars; the files; --var.\n" +
			"With no argument, it reads this folder.",
		Example: "  drover convert terraform.tfvars\n  drover convert infra/ prod.tfvars --var workers=5 -o prod.yaml",
	}
	in, out := terraform.Conversion{}, addOutputFlags(cmd)
	cmd.Flags().StringVar(&in.System, "system", "", "the system's `NAME` (default: the one that the variables fit)")
	cmd.Flags().StringVar(&in.Name, "name", "", "the stack's `NAME`, in place of the one that the variables give")
	cmd.Flags().StringArrayVar(&in.Vars, "var", nil, "set one variable, as `NAME=VALUE`")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			args = []string{"."}
		}
		in.Paths, in.Environ, in.Output = args, os.Environ(), out.path
		converted, err := terraform.Convert(in)
		if err != nil {
			return err
		}
		if err := out.write(converted.Text); err != nil {
			return err
		}
		warn(os.Stderr, converted.Warnings...)
		if out.path != standardOutput {
			fmt.Fprintf(os.Stderr, "Wrote %s, from the variables of the %s system. Read it, then run `drover plan`.\n", out.path, converted.System)
		}
		return nil
	}
	return cmd
}
