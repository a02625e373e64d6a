package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// resetModes undoes what a guest may have left on the terminal: colours, a hidden cursor, no line wrap, and bracketed paste.
const resetModes = "\x1b[0m\x1b[?25h\x1b[?7h\x1b[?2004l"

func (a *app) consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console MACHINE",
		Short: "Type on a machine's serial console",
		Long: "Connect to a machine's serial console, which works even if the guest's network is broken. Press Ctrl-] to leave.\n" +
			"To log in there, the machine's user needs a `password` in the stack file.",
		Example: "  drover console web-0",
		Args:    needsMachine(cobra.ExactArgs(1)),
	}
	source := addStackFlags(cmd)
	cmd.ValidArgsFunction = completeMachine(source)
	force := cmd.Flags().Bool("force", false, "disconnect anyone else who has the console open")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return ops.WithExisting(cmd.Context(), *source, func(s ops.Existing) error {
			m, err := s.Machine(args[0])
			if err != nil {
				return err
			}
			return a.console(cmd.Context(), s, m, *force)
		})
	}
	return cmd
}

func (a *app) console(ctx context.Context, s ops.Existing, m *record.Machine, force bool) error {
	// These signals must end the session in order. Otherwise the terminal would stay in raw mode.
	attached, leave := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer leave()
	keys, err := newConsoleKeyboard(a.In, leave, func() {
		fmt.Fprintf(a.Err, "Connected to the console of %s. Press Enter for a prompt, and Ctrl-] to leave.\r\n", m.Hostname)
	})
	if err != nil {
		return err
	}
	err = s.Console(attached, m, provider.ConsoleSession{Keyboard: keys, Screen: a.Out, Force: force})
	keys.Close()
	if screen, ok := a.Out.(*os.File); ok && keys.started && term.IsTerminal(int(screen.Fd())) {
		fmt.Fprint(screen, resetModes)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case attached.Err() != nil:
		fmt.Fprintf(a.Err, "\nLeft the console of %s.\n", m.Hostname)
	case err == nil:
		fmt.Fprintf(a.Err, "\nThe console of %s was closed: the machine has stopped, or someone else has taken its console.\n", m.Hostname)
	default:
		return err
	}
	return nil
}
