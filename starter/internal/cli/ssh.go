package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) sshCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh [flags] [USER@]MACHINE [COMMAND...]",
		Short: "Log in to a machine, or run a command on it",
		Long: "Log in to a machine, or run a command on it and exit with that command's status. The machine's host key is verified.\n" +
			"MACHINE is a hostname, with or without the stack's name in front.\n" +
			"Drover's flags must come before COMMAND. Everything from its first word on goes to the guest.\n" +
			"As with ssh, the command's words are joined with spaces, and the guest's shell interprets the result.",
		Example: "  drover ssh web-0\n  drover ssh web-0 ls -la\n  rsync -a -e 'drover ssh' site/ web-0:site/",
		Args:    needsMachine(cobra.MinimumNArgs(1)),
	}
	source := addStackFlags(cmd)
	cmd.ValidArgsFunction = completeMachine(source)
	terminal := cmd.Flags().BoolP("tty", "t", false, "give the command a terminal")
	user := cmd.Flags().StringP("login", "l", "", "log in as this `USER`, who must accept the stack's key (default: the machine's user)")
	cmd.Flags().SetInterspersed(false)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// Parsing has stopped at the machine. No command starts with a dash, so flags that follow the machine directly are Drover's too.
		if err := cmd.ParseFlags(args[1:]); err != nil {
			return cmd.FlagErrorFunc()(cmd, err)
		}
		if help, _ := cmd.Flags().GetBool("help"); help {
			return cmd.Help()
		}
		words, name := cmd.Flags().Args(), args[0]
		if login, machine, ok := strings.Cut(name, "@"); ok {
			*user, name = login, machine
		}
		return ops.WithExisting(cmd.Context(), *source, func(s ops.Existing) error {
			m, err := s.MachineOrGateway(name)
			if err != nil {
				return err
			}
			if m.Adopted != nil {
				return a.openSSH(cmd.Context(), s, m, cmp.Or(*user, m.Adopted.User), words, *terminal)
			}
			login := *m
			if m.User != "" {
				login.User = cmp.Or(*user, m.User)
			}
			client, err := s.Login(cmd.Context(), &login)
			if err != nil {
				return err
			}
			defer client.Close()
			command := strings.Join(words, " ")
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
