package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// commandGroup is a part of `drover --help`.
type commandGroup struct {
	title   string
	entries []commandEntry
}

// commandEntry is a command, with a hint that is short enough for two to share a line.
type commandEntry struct {
	command *cobra.Command
	hint    string
}

func (a *app) commandGroups(completion *cobra.Command) []commandGroup {
	return []commandGroup{
		{"File", []commandEntry{
			{a.initCommand(), "write an example"}, {a.validateCommand(), "check the stack file"},
			{a.renderCommand(), "show what guests get"}, {a.schemaCommand(), "print the JSON Schema"},
		}},
		{"Stack", []commandEntry{
			{a.planCommand(), "show what would change"}, {a.upCommand(), "create or update a stack"},
			{a.downCommand(), "remove a stack"}, {a.snapshotCommand(), "save or restore a stack"},
			{a.cancelCommand(), "cancel the current run"}, {a.unlockCommand(), "free a dead run's lock"},
		}},
		{"Control", []commandEntry{
			{a.stopCommand(), "shut machines down"}, {a.startCommand(), "start machines"},
			{a.restartCommand(), "restart machines"}, {a.replaceCommand(), "recreate machines"},
			{a.moveCommand(), "move to another host"}, {a.drainCommand(), "move all off a host"},
		}},
		{"Reach", []commandEntry{
			{a.sshCommand(), "log in to a machine"}, {a.execCommand(), "run on many machines"},
			{a.cpCommand(), "copy files in or out"}, {a.forwardCommand(), "bring a port here"},
			{a.consoleCommand(), "open a serial console"}, {a.sshConfigCommand(), "for ssh, rsync, IDEs"},
		}},
		{"Inspect", []commandEntry{
			{a.statusCommand(), "show each machine"}, {a.listCommand(), "show every stack"},
			{a.logsCommand(), "show a console's log"}, {a.reportCommand(), "save all logs"},
			{a.historyCommand(), "list past runs"}, {a.uiCommand(), "see runs in a browser"},
			{a.outputCommand(), "print an output"}, {a.inventoryCommand(), "list hosts for Ansible"},
		}},
		{"Migrate", []commandEntry{{a.convertCommand(), "read Terraform variables"}, {a.importCommand(), "adopt Terraform machines"}}},
		{"Drover", []commandEntry{
			{a.doctorCommand(), "check this host"}, {a.engineCommand(), "manage Temporal"},
			{a.workerCommand(), "serve a shared Temporal"}, {completion, "set up the Tab key"},
			{a.imagesCommand(), "manage cached images"}, {a.versionCommand(), "print the version"},
		}},
	}
}

// printOverview prints `drover --help`. It fits on a screen of 80 columns and 24 lines.
func printOverview(w io.Writer, root *cobra.Command, groups []commandGroup) {
	fmt.Fprintf(w, "%s.\nUsage: drover COMMAND [flags]. To begin: drover init && drover up\n\n", root.Short)
	for _, group := range groups {
		title := group.title + ":"
		for pair := range slices.Chunk(group.entries, 2) {
			line := fmt.Sprintf("%-9s", title)
			for i, entry := range pair {
				line += fmt.Sprintf("%-*s%-26s", 9+2*i, entry.command.Name(), entry.hint)
			}
			fmt.Fprintln(w, strings.TrimRight(line, " "))
			title = ""
		}
	}
	fmt.Fprintln(w, "\n`drover COMMAND --help` explains a command, with its flags and examples.")
}
