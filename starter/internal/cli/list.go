package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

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

// age says how long ago a stack was created, in one unit, such as "90m" or "3d". A stack of the first release has no such time.
func age(created time.Time) string {
	const day = 24 * time.Hour
	switch d := max(0, time.Since(created)); { // another host's clock may be ahead
	case created.IsZero():
		return "-"
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/day)
	}
}
