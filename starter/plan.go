package starter

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/editions"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

var costs = map[plan.Cost]string{plan.Live: "live", plan.NeedsRestart: "needs a restart", plan.LosesData: "loses data"}

func planCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plan", Short: "Show what `up` would change, and what each change costs", Args: cobra.NoArgs}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	detailed := cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if there are changes")
	replace := cmd.Flags().StringArray("replace", nil, "show what replacing this `MACHINE` or group would change")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("replace", flags.completeMachinesAndGroups))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := flags.loadWhole()
		if err != nil {
			return err
		}
		desire, err := desireOf(s, seal.NewKey())
		if err != nil {
			return err
		}
		desire.Replace = *replace
		p, err := planUp(cmd.Context(), desire)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(p)
		} else {
			warnMissing(s)
			printChanges(os.Stdout, p)
			printNotes(os.Stderr, p)
		}
		if err == nil && *detailed && len(p.Changes) > 0 {
			return exitStatus(2)
		}
		return err
	}
	return cmd
}

func desireOf(s *stack.Stack, key seal.Key) (plan.Desire, error) {
	compiled := compile.Stack(s, key)
	compiled.Owner = owner()
	texts, err := compiled.Sealed.Open(key)
	return plan.Desire{Stack: compiled, Texts: texts}, err
}

// look surveys a stack's hypervisor from this process.
func look(ctx context.Context, s *spec.Stack) (plan.World, error) {
	p, err := open(s.Target)
	if err != nil {
		return plan.World{}, err
	}
	defer p.Close()
	return plan.Look(ctx, p, s)
}

func planUp(ctx context.Context, desire plan.Desire) (*plan.Plan, error) {
	p, err := open(desire.Stack.Target)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	world, err := plan.Look(ctx, p, desire.Stack)
	if err != nil {
		return nil, err
	}
	return (&editions.Planner{Env: session.Current(), Provider: p}).Up(ctx, desire, world, nil)
}

func printChanges(w io.Writer, p *plan.Plan) {
	if p.Project.ID != "" {
		fmt.Fprintf(w, "In %s:\n", p.Project)
	}
	if p.OwnedBy != "" {
		fmt.Fprintf(w, "This stack belongs to %s, and you are %s. For a stack of your own, choose another name. A team sets one DROVER_OWNER.\n", p.OwnedBy, owner())
	}
	if len(p.Changes) == 0 {
		fmt.Fprintln(w, "No changes.")
		return
	}
	rows := [][]string{{"ACTION", "KIND", "NAME", "COST", "DETAILS"}}
	for _, c := range p.Changes {
		rows = append(rows, []string{string(c.Action), string(c.Kind), c.Name, costs[c.Cost], strings.Join(c.Reasons, "; ")})
	}
	printTable(w, rows)
}

func printNotes(w io.Writer, p *plan.Plan) {
	for _, stale := range p.Stale {
		warn(w, fmt.Sprintf("%s is stale: %s changed since its first boot; `drover replace %[1]s` makes it anew", stale.Machine, strings.Join(stale.Keys, ", ")))
	}
	warn(w, p.Warnings...)
}
