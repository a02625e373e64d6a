package starter

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/guest"
)

func sshCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh MACHINE [-- COMMAND...]",
		Short: "Log in to a machine, with its host key verified",
		Long: "Log in to a machine, or run a command there and exit with its status. As with ssh, the command's\n" +
			"words are joined, and the guest's shell reads them. MACHINE is a hostname, with or without the stack's name.",
		Args: needsMachine(cobra.MinimumNArgs(1)),
	}
	flags := addStackFlags(cmd)
	cmd.ValidArgsFunction = flags.completeMachine
	terminal := cmd.Flags().BoolP("tty", "t", false, "give the command a terminal")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.withExisting(cmd.Context(), func(s existing) error {
			m, err := s.Machine(args[0])
			if err != nil {
				return err
			}
			if m.Adopted != nil {
				return s.openSSH(cmd.Context(), m, args[1:], *terminal)
			}
			client, err := s.Visit(cmd.Context(), m)
			if err != nil {
				return err
			}
			defer client.Close()
			command := strings.Join(args[1:], " ")
			status, err := client.Attach(guest.Session{
				Command: command, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Terminal: *terminal || command == "",
			})
			if err != nil {
				return fmt.Errorf("%s: the session was cut: %w", m.Hostname, err)
			}
			return exitStatus(status)
		})
	}
	return cmd
}

// needsMachine words the commonest mistake, and leaves the rest to check.
func needsMachine(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("`%s` needs a machine; `drover status` lists them", cmd.CommandPath())
		}
		return check(cmd, args)
	}
}
