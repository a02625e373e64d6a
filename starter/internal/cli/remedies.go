package cli

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// Messages suggest commands such as `drover up`, and are written far from the command line. Pasted as they are, those commands
// would act on stack.yaml. So before a message is printed, aim adds the flags with which the user chose the stack.

// suggestion matches a command in a message. One that is followed by "started by" describes a run, and is no suggestion.
var suggestion = regexp.MustCompile("`drover ([^`]+)`(, started by )?")

// plainSetting matches a --set that holds no secret, and so may be printed.
var plainSetting = regexp.MustCompile(`^(name|ttl|(libvirt|openstack|ssh|network)\.\w+|libvirt\.(hosts\.[\w-]+(\.\w+)?|gateway\.\w+)|inventory\.path|networks\.[\w-]+\.\w+|` +
	`(defaults|groups\.[\w-]+(\.machines\.[\w-]+)?)\.(count|image|cdrom|cpus|memory|disk|disks[\w.-]*|boot|firmware|tpm|vnc|autostart|` +
	`openstack\.\w+|mac|address|address_offset|addressing|nics|guest|user|packages|wait|timeout|settle|reboot|after|on_change|host|placement|probes\.[\w-]+\.port))=`)

// credentials matches a URL with a password or a query, either of which may be secret. libvirt's URIs have harmless queries.
var credentials = regexp.MustCompile(`://[^/]*:[^/]*@|https?://[^/]*@|https?://.*\?`)

// locatingCommands only find a stack, so the settings of its machines do not matter to them.
var locatingCommands = []string{"ssh", "exec", "cp", "forward", "console", "ssh-config", "logs", "history", "start", "stop", "restart", "move", "drain", "cancel", "unlock", "down", "list", "prune", "ui"}

// chosenStack returns the flags with which a command was told its stack.
func chosenStack(cmd *cobra.Command) (source stack.Options) {
	flags := cmd.Flags() // a flag that the command lacks stays empty
	source.Files, _ = flags.GetStringArray("file")
	source.Name, _ = flags.GetString("name")
	source.URI, _ = flags.GetString("uri")
	source.Set, _ = flags.GetStringArray("set")
	return source
}

// aimAtFile makes later messages suggest commands for a stack file that this command has written.
func (a *app) aimAtFile(path string) {
	if a.source = (stack.Options{}); path != stack.DefaultFile && path != standardOutput {
		a.source.Files = []string{path}
	}
}

// aim returns text, with the user's choice of stack added to each command that it suggests.
func (a *app) aim(text string) string {
	return suggestion.ReplaceAllStringFunc(text, func(match string) string {
		parts := suggestion.FindStringSubmatch(match)
		words := strings.Fields(parts[1])
		cmd, _, err := a.root.Find(words)
		if err != nil || parts[2] != "" || cmd.Flags().Lookup("set") == nil {
			return match
		}
		var flags []string
		var note string
		add := func(flag, value string, printable bool) {
			switch {
			case value == "" || flag != "--set" && slices.Contains(words, flag):
			case printable && !credentials.MatchString(value):
				flags = append(flags, flag, value)
			default:
				note = " (with the same " + flag + ")"
			}
		}
		for _, file := range a.source.Files {
			add("-f", file, true)
		}
		if !slices.Contains([]string{"drover list", "drover images list", "drover images prune"}, cmd.CommandPath()) { // They cover all stacks.
			add("--name", a.source.Name, true)
		}
		add("--uri", a.source.URI, true)
		for _, setting := range a.source.Set {
			ofMachines := strings.HasPrefix(setting, "groups") || strings.HasPrefix(setting, "defaults")
			if !ofMachines || !slices.Contains(locatingCommands, cmd.Name()) {
				add("--set", setting, plainSetting.MatchString(setting))
			}
		}
		return "`" + strings.TrimSpace("drover "+parts[1]+" "+shell.JoinArgs(flags...)) + "`" + note
	})
}

func (a *app) aimAll(texts []string) []string {
	aimed := make([]string, len(texts))
	for i, text := range texts {
		aimed[i] = a.aim(text)
	}
	return aimed
}

// aimPlan returns a copy of a plan, in which the reasons are aimed.
func (a *app) aimPlan(p *plan.Plan) *plan.Plan {
	if p == nil {
		return nil
	}
	aimed := *p
	aimed.Changes = slices.Clone(p.Changes)
	for i, change := range p.Changes {
		aimed.Changes[i].Reasons = a.aimAll(change.Reasons)
	}
	return &aimed
}

// aimError returns an error whose remedies are aimed.
func (a *app) aimError(err error) error {
	if _, ofFile := errors.AsType[stack.Problems](err); ofFile || err == nil {
		return err
	}
	failures := slices.Clone(ops.FailuresOf(err))
	for i := range failures {
		failures[i].Remedy = a.aim(failures[i].Remedy)
	}
	return failures
}
