package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

type validation struct {
	Valid    bool           `json:"valid"`
	Problems stack.Problems `json:"problems"`
	// Warnings name what this host lacks to bring the stack up, and the lines of the user's files that will not work as they are written.
	Warnings stack.Problems `json:"warnings"`
	// Failures repeats the problems, in the form that every failed command prints.
	Failures []ops.RunFailure `json:"failures,omitempty"`
}

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "validate", Short: "Check the stack file, without contacting a hypervisor", Args: noArguments}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		s, err := ops.Validate(*source)
		if problems, ok := errors.AsType[stack.Problems](err); ok && *asJSON {
			return errors.Join(a.printJSON(validation{Problems: problems, Warnings: stack.Problems{}, Failures: failuresOfFile(problems)}), exitStatus(1))
		}
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(validation{Valid: true, Problems: stack.Problems{}, Warnings: append(append(stack.Problems{}, s.Missing...), s.Warnings...)})
		}
		a.warnMissing(s)
		machines := 0
		for _, group := range s.Groups {
			machines += len(group.Machines)
		}
		fmt.Fprintf(a.Out, "Stack %s is valid: %s in %s.\n", s.Name, ops.Count(machines, "machine"), ops.Count(len(s.Groups), "group"))
		return nil
	}
	return cmd
}
