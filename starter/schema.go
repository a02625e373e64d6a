package starter

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the stack file's JSON Schema, for editors", Args: cobra.NoArgs,
		Example: "  drover schema >" + schemaFile,
		RunE: func(*cobra.Command, []string) error {
			_, err := os.Stdout.Write(stack.Schema())
			return err
		},
	}
}
