package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) reachCommands() []*cobra.Command {
	return []*cobra.Command{a.sshCommand()}
}

func (a *app) sshCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh MACHINE [-- COMMAND...]",
		Short: "Log in to a machine, or run a command on it",
		Long: "Log in to a machine, or run a command on it and exit with that command's status. The machine's host key is verified.\n" +
			"MACHINE is a hostname, with or without the stack's name in front.\n" +
			"As with ssh, the command's words are joined with spaces, and the guest's shell interprets the result.",
		Example: "  drover ssh web-0\n  drover ssh web-0 -- systemctl status nginx",
		Args:    needsMachine(cobra.MinimumNArgs(1)),
	}
	source := addStackFlags(cmd)
	cmd.ValidArgsFunction = completeMachine(source)
	terminal := cmd.Flags().BoolP("tty", "t", false, "give the command a terminal")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return ops.WithExisting(cmd.Context(), *source, func(s ops.Existing) error {
			m, err := s.Machine(args[0])
			if err != nil {
				return err
			}
			if m.Adopted != nil {
				return a.openSSH(cmd.Context(), s, m, args[1:], *terminal)
			}
			client, err := s.Login(cmd.Context(), m)
			if err != nil {
				return err
			}
			defer client.Close()
			command := strings.Join(args[1:], " ")
			status, err := client.Attach(guest.Session{
				Command: command, Stdin: a.In, Stdout: a.Out, Stderr: a.Err, Terminal: *terminal || command == "",
			})
			if err != nil {
				return fmt.Errorf("%s: the SSH session was interrupted: %w", m.Hostname, err)
			}
			return exitStatus(status)
		})
	}
	return cmd
}

// needsMachine gives a clear error if no machine is named. Otherwise it calls check.
func needsMachine(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fault.Permanent("`%s` needs a machine", cmd.CommandPath()).Try("`drover status` lists them")
		}
		return check(cmd, args)
	}
}
