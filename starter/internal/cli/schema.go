package cli

import (
	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the stack file's JSON Schema, for editors", Args: noArguments,
		Example: "  drover schema >" + schemaFile,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.Out.Write(stack.Schema())
			return err
		},
	}
}
