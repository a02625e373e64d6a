package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) startCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start [MACHINE|GROUP...]",
		Short: "Start machines, and wait until they are ready",
		Long: "Start machines in the order that `after` gives, and wait until they are ready. With no argument, it starts the whole stack.\n\n" +
			"It uses the waits and probes of the last `drover up`, and applies no edit of the stack file. With --name, it needs no stack file.",
		Example: "  drover start\n  drover start web-1\n  drover start --name shop",
	}
	a.addPowerOn(cmd, ops.Start)
	return cmd
}

func (a *app) restartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart [MACHINE|GROUP...]",
		Short: "Shut machines down, and start them again",
		Long: "Shut machines down as `drover stop` does, and then start them as `drover start` does. With no argument, it restarts the whole stack.\n\n" +
			"The machines are all down at the same time. It applies no edit of the stack file: use `drover up` for that.",
		Example: "  drover restart web-1\n  drover restart db --force --timeout 30s",
	}
	flags := a.addPowerOn(cmd, ops.Restart)
	addShutdownFlags(cmd, &flags.options.Options, stopTimeout)
	return cmd
}

// addPowerOn gives a command the flags, the arguments and the action that `start` and `restart` share.
func (a *app) addPowerOn(cmd *cobra.Command, operation func(context.Context, *stack.Stack, stack.Options, ops.Options) (*ops.UpResult, error)) *applyFlags {
	flags := addApplyFlags(cmd)
	addYesFlag(cmd, &flags.options.AllowAll)
	cmd.ValidArgsFunction = completeMachinesAndGroups(flags.source)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := stack.Locate(*flags.source)
		if err != nil {
			return err
		}
		flags.options.Machines = args
		result, err := operation(cmd.Context(), s, *flags.source, a.interactive(flags.options))
		return a.printReady(flags, s.Name, result, err, powerSentence(s.Name, args, "ready"))
	}
	return flags
}
