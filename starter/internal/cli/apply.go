package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// applyFlags are the flags of the commands that make machines ready: up, replace, start and restart.
type applyFlags struct {
	source  *stack.Options
	asJSON  *bool
	allow   []string
	options ops.Options
}

func addApplyFlags(cmd *cobra.Command) *applyFlags {
	f := &applyFlags{source: addStackFlags(cmd), asJSON: addJSONFlag(cmd)}
	cmd.Flags().BoolVar(&f.options.Detach, "detach", false, "return as soon as the run has made its plan, and leave it running")
	cmd.Flags().BoolVar(&f.options.ShowOutput, "verbose", false, "also print what the guests' commands print, and how long the longest steps took")
	addWithoutFlag(cmd, f.source, &f.options.Without)
	return f
}

// addChangeFlags adds the flags of a command that may restart or replace machines.
func (f *applyFlags) addChangeFlags(cmd *cobra.Command) {
	addShutdownFlags(cmd, &f.options.Options, plan.DefaultGrace)
	cmd.Flags().StringSliceVar(&f.allow, "allow", nil, "agree to `WHAT`: restart, run (commands on machines in service), or restart,run")
	cmd.Flags().BoolVarP(&f.options.AllowAll, "yes", "y", false, "agree to restarts, to commands, to data loss, and to changing someone else's stack")
	addAutoApprove(cmd, &f.options.AllowAll)
	cmd.Flags().BoolVar(&f.options.Rebake, "rebake", false, "bake the layers again, even if they are cached; only new machines get them")
	cmd.Flags().IntVar(&f.options.MaxUnavailable, "max-unavailable", ops.DefaultMaxUnavailable, "restart, replace or run commands on at most `N` machines of a group at a time")
}

// parseChangeFlags checks the values of the flags that addChangeFlags added.
func (f *applyFlags) parseChangeFlags() error {
	for _, word := range f.allow {
		switch strings.TrimSpace(word) {
		case "restart":
			f.options.AllowRestart = true
		case "run":
			f.options.AllowRun = true
		default:
			return fault.Permanent("--allow takes restart, run or restart,run, not %q", word).Try("use --yes to also agree to data loss")
		}
	}
	if f.options.MaxUnavailable < 1 {
		return fault.Permanent("--max-unavailable must be 1 or more")
	}
	return nil
}

// detachedRun is what --detach prints with --json.
type detachedRun struct {
	Stack    string `json:"stack"`
	Workflow string `json:"workflow"`
	Detached bool   `json:"detached"`
}

// apply checks the flags, loads the stack file, runs the operation, and prints its result.
func (a *app) apply(ctx context.Context, f *applyFlags, operation func(context.Context, *stack.Stack, ops.Options) (*ops.UpResult, error)) error {
	if err := f.parseChangeFlags(); err != nil {
		return err
	}
	s, err := ops.Load(*f.source)
	if err != nil {
		return err
	}
	a.warnOf(s.Warnings)
	result, err := operation(ctx, s, a.interactive(f.options))
	return a.printReady(f, s.Name, result, err, "Stack "+s.Name+" is ready.")
}

// printReady prints the result of an operation that makes machines ready, or returns its error. sentence says what is ready.
func (a *app) printReady(f *applyFlags, stackName string, result *ops.UpResult, err error, sentence string) error {
	switch run, detached := errors.AsType[ops.Detached](err); {
	case detached:
		fmt.Fprintln(a.Err, a.aim("The run continues in the background. Run the same command to follow it, or `drover cancel` to stop it."))
		if *f.asJSON {
			return a.printJSON(detachedRun{Stack: stackName, Workflow: run.WorkflowID, Detached: true})
		}
		return nil
	case err != nil:
		return err
	case *f.asJSON:
		return a.printJSON(result)
	}
	rows := [][]string{{"MACHINE", "GROUP", "HOST", "ADDRESS"}}
	for _, m := range result.Machines {
		rows = append(rows, []string{m.Hostname, m.Group, m.Host, addressText(m.Address)})
	}
	drains := f.options.From != ""
	if len(result.Machines) > 0 || !drains {
		display.Table(a.Out, display.OptionalColumn(rows, "HOST"))
		fmt.Fprintln(a.Out)
	}
	if f.options.ShowOutput {
		fmt.Fprintln(a.Out, result.Time)
	}
	sentence = exceptUnreachable(sentence, result.Unreachable)
	if result.Inventory != "" && len(f.options.Machines) == 0 && !drains {
		sentence += " Its inventory is " + result.Inventory
	}
	fmt.Fprintln(a.Out, sentence)
	return nil
}
