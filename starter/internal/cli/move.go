package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

const aboutMoving = "A running machine keeps running. One that cannot move live, such as a machine with snapshots or mounts,\n" +
	"is shut down and started again, after you agree.\n\n" +
	"It applies no edit of the stack file. With --name, it needs no stack file. After any interruption, run the same command to finish the job."

func (a *app) moveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "move MACHINE|GROUP... --to HOST",
		Short:   "Move machines to another of the stack's hosts",
		Long:    "Move machines with their disks to another of the stack's hosts, which are listed under libvirt.hosts.\n" + aboutMoving,
		Example: "  drover move web-1 --to kvm2\n  drover move db --to kvm3 --allow restart",
		Args:    needsMachine(cobra.ArbitraryArgs),
	}
	flags := addMoveFlags(cmd)
	cmd.Flags().StringVar(&flags.options.To, "to", "", "move the machines to this `HOST`")
	_ = cmd.RegisterFlagCompletionFunc("to", completeHost(flags.source)) // it fails only for an unknown flag
	cmd.ValidArgsFunction = completeMachinesAndGroups(flags.source)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch to := flags.options.To; {
		case to == "":
			return fault.Permanent("`move` needs the host to move to").Try("add --to HOST, as in: drover move %s --to kvm2", shell.JoinArgs(args[0]))
		case slices.Contains(flags.options.Without, to):
			return fault.Permanent("nothing can move to %s while --without names it", to).Try("choose another host")
		}
		s, err := flags.locateForMove()
		if err != nil {
			return err
		}
		flags.options.Machines = args
		result, err := ops.Move(cmd.Context(), s, *flags.source, a.interactive(flags.options))
		return a.printReady(flags, s.Name, result, err, powerSentence(s.Name, args, "on "+flags.options.To))
	}
	return cmd
}

func (a *app) drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drain HOST",
		Short:   "Move all of the stack's machines off a host",
		Long:    "Move all of the stack's machines off a host, to those of its other hosts that have room. The host stays in the stack.\n" + aboutMoving,
		Example: "  drover drain kvm1\n  drover drain kvm1 --allow restart\n  drover drain kvm3 --without kvm3   # forget a lost host that has left the stack file",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return fault.Permanent("`drain` needs one host").Try("`drover status` shows the hosts")
			}
			return nil
		},
	}
	flags := addMoveFlags(cmd)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeHost(flags.source)(cmd, args, typed)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := flags.locateForMove()
		if err != nil {
			return err
		}
		flags.options.From = args[0]
		result, err := ops.Drain(cmd.Context(), s, *flags.source, a.interactive(flags.options))
		return a.printReady(flags, s.Name, result, err, a.aim(drainSentence(s.Name, args[0], result)))
	}
	return cmd
}

// drainSentence says what `drain` has achieved. result is nil if it has failed.
func drainSentence(stackName, host string, result *ops.UpResult) string {
	if result != nil && slices.ContainsFunc(result.Changes, func(c plan.Change) bool { return c.Kind == plan.HostKind }) {
		return fmt.Sprintf("Stack %s has forgotten %s. Whatever that host still has stays there.", stackName, host)
	}
	return fmt.Sprintf("Stack %s has no machine on %s.\n`drover up` may put new machines there, until you remove %[2]s from libvirt.hosts.", stackName, host)
}

// addMoveFlags adds the flags that `move` and `drain` share.
func addMoveFlags(cmd *cobra.Command) *applyFlags {
	f := addApplyFlags(cmd)
	addShutdownFlags(cmd, &f.options.Options, plan.DefaultGrace)
	cmd.Flags().StringSliceVar(&f.allow, "allow", nil, "agree to `restart` the machines that cannot move while they run")
	addYesFlag(cmd, &f.options.AllowAll)
	return f
}

// locateForMove checks the values of the flags that addMoveFlags added, and finds the stack.
func (f *applyFlags) locateForMove() (*stack.Stack, error) {
	for _, word := range f.allow {
		if strings.TrimSpace(word) != "restart" {
			return nil, fault.Permanent("--allow takes only restart here, not %q", word).Try("use --yes to agree to everything")
		}
		f.options.AllowRestart = true
	}
	return stack.Locate(*f.source)
}
