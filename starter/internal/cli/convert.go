package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/terraform"
	"github.com/drover-vm/drover/starter/internal/display"
)

func (a *app) convertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert [FILE|FOLDER]...",
		Short: "Write a stack file from Terraform variables",
		Long: "Write a stack file from the variables of one of these systems: " + strings.Join(terraform.Systems(), ", ") + ".\n" +
			"With no argument, it reads the current folder.\n\n" +
			"Variables are read in this order, and a later value wins: TF_VAR_* in the environment, a folder's terraform.tfvars\n" +
			"and *.auto.tfvars, the files that you name, and --var.",
		Example: "  drover convert terraform.tfvars\n  drover convert infra/ prod.tfvars --var workers=5 -o prod.yaml",
	}
	in, out := terraform.Conversion{}, addOutputFlags(cmd)
	cmd.Flags().StringVar(&in.System, "system", "", "the system's `NAME` (default: detect it from the variables)")
	cmd.Flags().StringVar(&in.Name, "name", "", "use this stack `NAME` instead of the one in the variables")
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
		if err := out.write(a.Out, converted.Text); err != nil {
			return err
		}
		a.aimAtFile(out.path)
		display.Warn(a.Err, a.aimAll(converted.Warnings)...)
		if out.path != standardOutput {
			fmt.Fprintf(a.Err, "Wrote %s, from the variables of the %s system. Read it, then run %s.\n", out.path, converted.System, a.aim("`drover plan`"))
		}
		return nil
	}
	return cmd
}
