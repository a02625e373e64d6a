package cli

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

var snapshotName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// snapshotVerb describes one of the commands save, restore and delete.
type snapshotVerb struct {
	name, short string
	run         func(context.Context, *stack.Stack, ops.Options) (*ops.Outcome, error)
	// done is the format of the final message. Its argument is the snapshot's name.
	done string
	// unchanged, if it is set, replaces done when the plan had no changes.
	unchanged string
}

func (a *app) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "snapshot",
		Short:   "Save and restore the whole stack, including its memory",
		Example: "  drover snapshot save clean\n  drover snapshot restore clean --yes",
	}
	for _, verb := range []snapshotVerb{
		{"save", "Pause all machines, save them, and resume them", ops.SaveSnapshot, "Saved snapshot %s.", ""},
		{"restore", "Return every machine to a snapshot, and wait until the guests answer", ops.RestoreSnapshot, "Restored snapshot %s.", ""},
		{"delete", "Delete a snapshot", ops.DeleteSnapshot, "Deleted snapshot %s.", "There is no snapshot %s, so nothing was deleted."},
	} {
		cmd.AddCommand(a.snapshotVerbCommand(verb))
	}
	cmd.AddCommand(a.snapshotListCommand())
	// Without these, a mistyped verb would print the help and succeed.
	cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

func (a *app) snapshotVerbCommand(v snapshotVerb) *cobra.Command {
	cmd := &cobra.Command{Use: v.name + " [NAME]", Short: v.short, Long: v.short + ". The default NAME is `" + ops.DefaultSnapshot + "`.", Args: cobra.MaximumNArgs(1)}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	var options ops.Options
	addYesFlag(cmd, &options.AllowAll)
	addWithoutFlag(cmd, source, &options.Without)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := append(args, ops.DefaultSnapshot)[0]
		if options.Snapshot = name; !snapshotName.MatchString(name) {
			return fault.Permanent("%q is not a valid snapshot name", name).Try("use up to 63 letters, digits, dots, dashes and underscores, and start with a letter or a digit")
		}
		s, err := stack.Locate(*source)
		if err != nil {
			return err
		}
		outcome, err := v.run(cmd.Context(), s, a.interactive(options))
		if err != nil {
			return err
		}
		message := v.done
		if len(outcome.Changes) == 0 && v.unchanged != "" {
			message = v.unchanged
		}
		return a.printOutcome(outcome, *asJSON, fmt.Sprintf(message, name))
	}
	return cmd
}

func (a *app) snapshotListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the stack's snapshots, and whether each can be restored", Args: noArguments}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := stack.Locate(*source)
		if err != nil {
			return err
		}
		snapshots, err := ops.Snapshots(cmd.Context(), s)
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(snapshots)
		}
		rows := [][]string{{"SNAPSHOT", "TAKEN", "MACHINES", "RESTORABLE"}}
		for _, snapshot := range snapshots {
			restorable := "yes"
			if snapshot.NotRestorable != "" {
				restorable = "no: " + snapshot.NotRestorable
			}
			rows = append(rows, []string{snapshot.Name, snapshot.Taken.Local().Format(time.DateTime), strconv.Itoa(snapshot.Machines), restorable})
		}
		display.Table(a.Out, rows)
		return nil
	}
	return cmd
}
