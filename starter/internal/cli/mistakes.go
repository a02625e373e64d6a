package cli

// This file explains the usual mistakes in a command line.

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
)

// strayArgumentRemedies says what the user may have meant by an argument to a command that takes none. ARG stands for the argument.
var strayArgumentRemedies = map[string]string{
	"up":     "`drover start ARG` starts one machine, and `drover up -f ARG` reads another stack file",
	"plan":   "`drover plan -f ARG` reads another stack file",
	"down":   "`drover stop ARG` turns one machine off. To delete one, remove it from the stack file and run `drover up`",
	"status": "`drover status` shows every machine",
	"report": "`drover report --out ARG`",
}

// noArguments is cobra.NoArgs, with a clearer error.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	remedy, known := strayArgumentRemedies[cmd.Name()]
	if !known || cmd.Parent() != cmd.Root() {
		remedy = "see " + cmd.CommandPath() + " --help"
	}
	return fault.Permanent("`%s` takes no argument, but got %q", strings.TrimPrefix(cmd.CommandPath(), "drover "), args[0]).
		Try("%s", strings.ReplaceAll(remedy, "ARG", shell.JoinArgs(args[0])))
}

// explainFlagError adds advice to an error in the flags.
func explainFlagError(cmd *cobra.Command, err error) error {
	switch text := err.Error(); {
	case cmd.Name() == "exec" && strings.HasPrefix(text, "unknown"):
		return fault.Permanent("%w", err).Try("put -- before the guest's command, as in: drover exec all -- ls -la")
	case cmd.Name() == "logs" && strings.Contains(text, "'f' in -f"):
		return fault.Permanent("%w", err).Try("-f names a stack file; use --follow to keep showing new lines")
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// otherNames lists what other tools call each command. If the user types such a name, Drover suggests its own.
var otherNames = map[string][]string{
	"up": {"apply", "create", "provision"}, "down": {"destroy", "delete"}, "stop": {"halt", "shutdown", "poweroff"}, "restart": {"reboot", "reload"},
	"move": {"migrate", "mv"}, "drain": {"evacuate"},
	"ssh": {"shell", "login"}, "exec": {"run"}, "cp": {"scp", "copy", "upload"}, "forward": {"port-forward", "tunnel"}, "status": {"check", "ps"}, "list": {"ls"},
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
