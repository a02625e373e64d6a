package starter

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/progress"
	"github.com/drover-vm/drover/workflows"
)

const defaultMaxUnavailable = 1

type upResult struct {
	Ready
	Time progress.Timing `json:"time"`
	plan.Plan
}

type detached struct {
	Stack    string `json:"stack"`
	Workflow string `json:"workflow"`
	Detached bool   `json:"detached"`
}

func upCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Bring the stack up, and wait until every machine is ready",
		Long: "Bring the stack to what its file says, wait until every machine is ready, and write the Ansible inventory.\n" +
			"After any interruption, the same command finishes the job. Ctrl-C cancels the run; a closed terminal leaves it going.",
		Args: cobra.NoArgs,
	}
	return converging(cmd, &operation{workflow: workflows.UpName, command: "up"})
}

// converging makes a command bring the stack to what its file says. Its arguments name what to replace.
func converging(cmd *cobra.Command, o *operation) *cobra.Command {
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	if o.workflow == workflows.ReplaceName {
		cmd.ValidArgsFunction = flags.completeMachinesAndGroups
	}
	allow := ""
	if o.options.OnlyStart {
		cmd.Flags().BoolVarP(&o.all, "yes", "y", false, "do not ask")
	} else {
		addShutdownFlags(cmd, &o.options, plan.DefaultGrace)
		cmd.Flags().StringVar(&allow, "allow", "", "`restart` agrees to restarts, but to no loss of data")
		cmd.Flags().BoolVarP(&o.all, "yes", "y", false, "agree to restarts, to loss of data, and to changing someone else's stack")
		addAutoApprove(cmd, &o.all)
		cmd.Flags().IntVar(&o.options.MaxUnavailable, "max-unavailable", defaultMaxUnavailable, "restart or replace at most `N` machines of a group at a time")
	}
	cmd.Flags().BoolVar(&o.detach, "detach", false, "return once the run has made its plan, and leave it going")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.restart = allow == "restart"; !o.restart && allow != "" {
			return fault.Permanent("--allow takes restart, not %q", allow).Try("--yes agrees to loss of data too")
		}
		if o.options.MaxUnavailable < 1 && !o.options.OnlyStart {
			return fault.Permanent("--max-unavailable must be 1 or more")
		}
		o.options.Replace = args
		return up(cmd.Context(), flags, o, *asJSON)
	}
	return cmd
}

func up(ctx context.Context, flags *stackFlags, o *operation, asJSON bool) error {
	s, err := flags.load()
	if err != nil {
		return err
	}
	out, err := o.up(ctx, s)
	switch {
	case errors.Is(err, errDetached):
		fmt.Fprintln(os.Stderr, "The run goes on. The same command joins it, and `drover cancel` stops it.")
		if asJSON {
			return printJSON(detached{Stack: s.Name, Workflow: o.workflowID(o.stack), Detached: true})
		}
		return nil
	case err != nil:
		return err
	case asJSON:
		return printJSON(out)
	}
	rows := [][]string{{"MACHINE", "GROUP", "ADDRESS"}}
	for _, m := range out.Machines {
		rows = append(rows, []string{m.Hostname, m.Group, addressText(m.Address)})
	}
	printTable(os.Stdout, rows)
	fmt.Printf("\n%s\nStack %s is ready. Its inventory is %s\n", out.Time, out.Stack, out.Inventory)
	return nil
}

func (o *operation) up(ctx context.Context, s *stack.Stack) (_ *upResult, err error) {
	if err := checkWhole(s); err != nil {
		return nil, err
	}
	renewal, err := announceRenewal(s)
	if err != nil {
		return nil, err
	}
	defer func() { o.endRenewal(renewal, s.TTL, err) }()
	o.renews = true
	if err := o.connect(ctx); err != nil {
		return nil, err
	}
	defer o.Close()
	desire, err := desireOf(s, o.SealKey)
	if err != nil {
		return nil, err
	}
	o.stack, o.texts = desire.Stack, desire.Texts
	o.preview = func(ctx context.Context) (*plan.Plan, error) {
		desire.Options = o.options
		return planUp(ctx, desire)
	}

	result, err := o.run(ctx)
	if err != nil {
		return nil, err
	}
	out := &upResult{Ready: Ready{Stack: s.Name, Inventory: s.Inventory.Path, Machines: []Machine{}}, Time: o.timing, Plan: result.Plan}
	for _, h := range result.Roster.Hosts {
		out.Machines = append(out.Machines, Machine{Hostname: h.Name, Group: h.Group, Index: h.Index, Address: h.Address})
	}
	// The worker may be on another host, or the run another command's.
	return out, result.Roster.Deliver(o.stack, o.SealKey, o.home.StackDir(stackID(s.Name, o.stack.Target)))
}

func addressText(address netip.Addr) string {
	if !address.IsValid() {
		return "-"
	}
	return address.String()
}
