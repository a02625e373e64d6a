// Package cli is Drover's command line. Each command has a file. It parses its arguments, calls package ops, and prints the result.
//
// Commands use only the [Streams] that they are given. Results go to Out; progress, questions and errors go to Err.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/display"
)

// interrupted is the exit status after Ctrl-C.
const interrupted = 130

// Streams are a command's standard streams.
type Streams struct {
	// In is a file, because a question and `drover ssh` need to know whether it is a terminal.
	In       *os.File
	Out, Err io.Writer
}

// app holds what all commands share.
type app struct {
	Streams
	serve func(ctx context.Context, home string) error
	root  *cobra.Command
	// source is how the user chose the stack. See aim.
	source stack.Options
}

// exitStatus is the error of a command that has already printed everything, and only needs to set the exit status.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Run runs the command that args give, and returns its exit status. `drover engine serve` calls serve.
func Run(ctx context.Context, args []string, streams Streams, serve func(ctx context.Context, home string) error) int {
	a := &app{Streams: streams, serve: serve}
	root := a.rootCommand()
	a.root = root
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) { a.source = chosenStack(cmd) }
	args = withTwoDashes(args)
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
	cmd, err := root.ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err == nil {
		return 0
	}
	if cmd.Flags().Lookup("set") != nil { // a wrong argument fails before PersistentPreRun
		a.source = chosenStack(cmd)
	}
	status := 1
	if ctx.Err() != nil {
		status, err = interrupted, fault.Permanent("the command was interrupted").Try("run it again")
	} else {
		err = a.aimError(err)
		display.Error(a.Err, err)
	}
	if wantsJSON(cmd, args) {
		_ = a.printJSON(failureReport(err)) // the exit status already says that the command failed
	}
	return status
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "drover",
		Short:         "Bring up clusters of virtual machines from one short file",
		Example:       "  drover init && drover up\n  drover ssh box\n  drover down",
		Version:       thisVersion().String(),
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(explainFlagError)
	cobra.EnableCommandSorting = false
	root.AddCommand(manCommand())
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // The line above has added it.
	groups := a.commandGroups(completion)
	for _, group := range groups {
		for _, entry := range group.entries {
			if entry.command.SuggestFor = otherNames[entry.command.Name()]; entry.command != completion {
				root.AddCommand(entry.command)
			}
		}
	}
	commandHelp := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if cmd == root {
			printOverview(cmd.OutOrStdout(), root, groups)
		} else {
			commandHelp(cmd, args)
		}
	})
	return root
}
