package starter

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/spec"
)

type listedStack struct {
	Stack    string    `json:"stack"`
	Machines int       `json:"machines"`
	Running  int       `json:"running"`
	Ready    int       `json:"ready"`
	LockedBy string    `json:"locked_by"`
	Expires  time.Time `json:"expires,omitzero"`
}

func listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Show every stack on the hypervisor", Args: cobra.NoArgs}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := flags.locateHypervisor()
		if err != nil {
			return err
		}
		p, err := open(spec.Locate(s).Target)
		if err != nil {
			return err
		}
		defer p.Close()
		records, err := p.List(cmd.Context())
		if err != nil {
			return err
		}
		stacks := []listedStack{}
		for _, rec := range records {
			standing, err := provider.Standing(cmd.Context(), p, rec)
			var status stackStatus
			if err == nil {
				status, err = statusOf(cmd.Context(), p, standing)
			}
			if err != nil {
				return fmt.Errorf("stack %s: %w", rec.Stack, err)
			}
			stacks = append(stacks, summarise(status))
		}
		if *asJSON {
			return printJSON(stacks)
		}
		rows := [][]string{{"STACK", "MACHINES", "RUNNING", "READY", "TTL", "IN PROGRESS"}}
		for _, s := range stacks {
			rows = append(rows, []string{s.Stack, strconv.Itoa(s.Machines), strconv.Itoa(s.Running), strconv.Itoa(s.Ready), timeLeft(s.Expires), s.LockedBy})
		}
		printTable(os.Stdout, rows)
		return nil
	}
	return cmd
}

func summarise(status stackStatus) listedStack {
	listed := listedStack{Stack: status.Stack, Machines: len(status.Machines), LockedBy: status.LockedBy, Expires: status.Expires}
	for _, m := range status.Machines {
		if m.Power == provider.Running {
			listed.Running++
		}
		if m.Ready {
			listed.Ready++
		}
	}
	return listed
}
