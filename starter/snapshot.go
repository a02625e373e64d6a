package starter

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

const defaultSnapshot = "default"

var snapshotName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// snapshotVerb is a command that changes a snapshot, or the stack from one.
type snapshotVerb struct {
	name, short, workflow string
	plan                  func(string, plan.Archive) (*plan.Plan, error)
	// done has places for the snapshot's name and the stack's.
	done string
}

func snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "snapshot", Short: "Save and restore the whole stack, with its memory"}
	for _, verb := range []snapshotVerb{
		{"save", "Save every machine, while all are paused together", workflows.SaveName, plan.SaveSnapshot, "Snapshot %s of stack %s is saved."},
		{"restore", "Return every machine to a snapshot, and wait until the guests answer", workflows.RestoreName, plan.RestoreSnapshot, "Stack %[2]s is back at snapshot %[1]s."},
		{"delete", "Delete a snapshot", workflows.DiscardName, plan.DeleteSnapshot, "Stack %[2]s has no snapshot %[1]s now."},
	} {
		cmd.AddCommand(verb.command())
	}
	cmd.AddCommand(snapshotListCommand())
	// Without these, a mistyped verb would print the help and succeed.
	cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

func (v snapshotVerb) command() *cobra.Command {
	cmd := &cobra.Command{Use: v.name + " [NAME]", Short: v.short, Long: v.short + ". With no NAME, it is `" + defaultSnapshot + "`.", Args: cobra.MaximumNArgs(1)}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	o := &operation{workflow: v.workflow, command: "snapshot " + v.name}
	cmd.Flags().BoolVarP(&o.all, "yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := append(args, defaultSnapshot)[0]
		if o.options.Snapshot = name; !snapshotName.MatchString(name) {
			return fault.Permanent("%q cannot name a snapshot", name).Try("use up to 63 letters, digits, dots, dashes and underscores, and start with a letter or a digit")
		}
		s, result, err := o.runLocated(cmd.Context(), flags, func(ctx context.Context) (*plan.Plan, error) {
			archive, err := lookAtSnapshots(ctx, o.stack)
			if err != nil {
				return nil, err
			}
			return v.plan(name, archive)
		})
		if err != nil {
			return err
		}
		return printOutcome(s, result, *asJSON, fmt.Sprintf(v.done, name, s.Name))
	}
	return cmd
}

func lookAtSnapshots(ctx context.Context, s *spec.Stack) (plan.Archive, error) {
	p, err := open(s.Target)
	if err != nil {
		return plan.Archive{}, err
	}
	defer p.Close()
	return plan.LookAtSnapshots(ctx, p, s)
}

type listedSnapshot struct {
	Name     string    `json:"name"`
	Taken    time.Time `json:"taken"`
	Machines int       `json:"machines"`
	// Obstacle says why it cannot be restored, or is empty.
	Obstacle string `json:"obstacle"`
}

func snapshotListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Show the stack's snapshots, and whether each can be restored", Args: cobra.NoArgs}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := stack.Locate(flags.Options)
		if err != nil {
			return err
		}
		archive, err := lookAtSnapshots(cmd.Context(), spec.Locate(s))
		if err != nil {
			return err
		}
		listed, rows := []listedSnapshot{}, [][]string{{"SNAPSHOT", "TAKEN", "MACHINES", "RESTORABLE"}}
		for _, snapshot := range archive.Record.Snapshots {
			if snapshot.ID != archive.Record.Snapshot(snapshot.Name).ID {
				continue // it is being saved over the one that counts, or was left by such a save
			}
			entry := listedSnapshot{Name: snapshot.Name, Taken: snapshot.Taken, Machines: len(snapshot.Machines), Obstacle: plan.Misfit(&snapshot, archive)}
			verdict := "yes"
			if entry.Obstacle != "" {
				verdict = "no: " + entry.Obstacle
			}
			listed = append(listed, entry)
			rows = append(rows, []string{entry.Name, entry.Taken.Local().Format(time.DateTime), strconv.Itoa(entry.Machines), verdict})
		}
		if *asJSON {
			return printJSON(listed)
		}
		printTable(os.Stdout, rows)
		return nil
	}
	return cmd
}
