package cli

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List every stack on the hypervisor, or on each host of the stack file", Args: noArguments}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		stacks, err := ops.List(cmd.Context(), *source, display.Lines(a.Err))
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(stacks)
		}
		rows := [][]string{{"STACK", "MACHINES", "RUNNING", "READY", "TTL", "OWNER", "AGE", "HOSTS", "IN PROGRESS"}}
		for _, s := range stacks {
			row := []string{
				s.Stack, strconv.Itoa(s.Machines), strconv.Itoa(s.Running), strconv.Itoa(s.Ready), timeLeft(s.Expires), cmp.Or(s.Owner, "-"), age(s.Created),
				strings.Join(s.Hosts, ","), s.LockedBy,
			}
			if s.Error != "" {
				copy(row[1:], []string{"?", "?", "?"})
			}
			rows = append(rows, row)
		}
		display.Table(a.Out, display.OptionalColumn(rows, "HOSTS"))
		return nil
	}
	return cmd
}
