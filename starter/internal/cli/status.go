package cli

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each machine's address, size and state",
		Long: "Show each machine's address, size and state, as the hypervisor reports them. With --name, it needs no stack file.\n\n" +
			"A machine is \"ready\" if it passed its probes when it was started. --check runs the probes now.",
		Example: "  drover status\n  drover status --check\n  drover status --name shop --json",
		Args:    noArguments,
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	check := cmd.Flags().Bool("check", false, "run the probes now, and exit with 1 if one fails or a machine that should run does not")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *check {
			return a.checkStatus(cmd.Context(), *source, *asJSON)
		}
		s, err := stack.Locate(*source)
		if err != nil {
			return err
		}
		status, err := ops.Status(cmd.Context(), s)
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(status)
		}
		a.printStatus(status)
		return nil
	}
	return cmd
}

func (a *app) printStatus(status ops.StackStatus) {
	rows := [][]string{{"MACHINE", "GROUP", "HOST", "ADDRESS", "CPUS", "MEMORY", "DISK", "STATE"}}
	for _, m := range status.Machines {
		state := string(m.Power)
		if m.StoppedOnPurpose {
			state = "stopped on purpose"
		}
		switch {
		case m.Ready:
			state = "ready"
		case m.Power == provider.Unknown:
			state += ": " + m.Failure
		case m.Failure != "":
			state += ", failed: " + oneLine(m.Failure)
		case m.Power == provider.Running:
			state += ", not ready"
		}
		size := []string{strconv.Itoa(m.CPUs), humanize.IBytes(uint64(m.Memory)), humanize.IBytes(uint64(m.Disk))}
		if m.Power == provider.Unknown {
			size = []string{"?", "?", "?"}
		}
		rows = append(rows, slices.Concat([]string{m.Hostname, m.Group, m.Host, addressText(m.Address)}, size, []string{state}))
	}
	display.Table(a.Out, display.OptionalColumn(rows, "HOST"))
	display.Warn(a.Err, a.aimAll(status.Warnings())...)
	if status.Owner != "" {
		fmt.Fprintf(a.Out, "\nOwner: %s.\n", status.Owner)
	}
	if status.Restoring != "" && status.LockedBy == "" {
		fmt.Fprintf(a.Out, "\nThe restore of snapshot %s did not finish. Restore a snapshot, or run %s to start the machines as they are.\n", status.Restoring, a.aim("`drover up`"))
	}
	if status.LockedBy != "" {
		fmt.Fprintf(a.Out, "\nIn progress: %s.\n", status.LockedBy)
	}
	if status.Heal != nil {
		a.printHealing(status.Heal)
	}
	switch {
	case status.Expires.IsZero():
	case time.Now().Before(status.Expires):
		fmt.Fprintf(a.Out, "\nIts ttl has %s left, until %s.\n", timeLeft(status.Expires), status.Expires.Local().Format(time.DateTime))
	default:
		fmt.Fprintln(a.Out, "\nIts ttl has run out. The stack is removed as soon as the engine that last ran `drover up` starts, unless", a.aim("`drover up`"), "renews the ttl first.")
	}
}

func (a *app) printHealing(status *ops.HealStatus) {
	fmt.Fprintf(a.Out, "\nHealing: %s.\n", status.Settings)
	if !status.Running {
		display.Warn(a.Err, "healing: "+a.aim(status.Problem))
	}
	for _, line := range status.Report {
		fmt.Fprintf(a.Out, "  %s\n", a.aim(oneLine(line)))
	}
}
