package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/drover-vm/drover/starter/internal/ops"
	"github.com/drover-vm/drover/test/check"
)

func TestCommandsWriteToTheStreamsThatTheyAreGiven(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		command string
		status  int
		// out and err are text that each stream must contain. If one is empty, its stream must be empty.
		out, err string
	}{
		{"", 0, "Usage:", ""},
		{"version", 0, "drover ", ""},
		{"init -f -", 0, "groups:", ""},
		{"init", 0, "", "Wrote stack.yaml."},
		{"init", 1, "", "drover: stack.yaml already exists\n  next: name another file with -f\n"},
		{"validate", 0, "is valid: 1 machine in 1 group.", ""},
		{"render", 0, "/user-data <==", ""},
		{"up --help", 0, "--verbose", ""},
		{"up --allow all -json", 1, `"cause": "--allow takes restart, run or restart,run, not \"all\""`, "--allow takes restart"},
		{"down web-1", 1, "", "`drover stop web-1` turns one machine off"},
		{"report evidence", 1, "", "next: `drover report --out evidence`"},
		{"version x", 1, "", "`version` takes no argument"},
		{"exec web-0 ls -la", 1, "", "put -- before the guest's command"},
		{"logs web-0 -f", 1, "", "use --follow"},
		{"forward 8080:80 web-0", 1, "", "needs the machine first"},
		{"reboot", 1, "", "\trestart\n"},
		{"replace box --max-unavailable 0", 1, "", "--max-unavailable must be 1 or more"},
	} {
		var out, err strings.Builder
		status := Run(t.Context(), strings.Fields(c.command), Streams{Out: &out, Err: &err}, nil)
		matches := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		if status != c.status || !matches(out.String(), c.out) || !matches(err.String(), c.err) {
			t.Errorf("drover %s: status %d\nstdout: %s\nstderr: %s", c.command, status, &out, &err)
		}
	}
}

func TestTheHelpFitsOnOneScreenAndNamesEveryCommand(t *testing.T) {
	var out strings.Builder
	check.Equal(t, "the exit status", Run(t.Context(), []string{"--help"}, Streams{Out: &out}, nil), 0)
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if len(lines) > 24 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 80 }) {
		t.Errorf("the help is larger than 80 by 24:\n%s", &out)
	}
	for _, cmd := range new(app).rootCommand().Commands() {
		check.Equal(t, "it names "+cmd.Name(), slices.Contains(strings.Fields(out.String()), cmd.Name()), !cmd.Hidden)
	}
}

func TestAGuestsCommandHasNoFlagOfDrovers(t *testing.T) {
	for _, command := range []string{"ssh web terraform output -json", "exec all -- tool -json --json"} {
		check.Equal(t, "the arguments", withTwoDashes(strings.Fields(command)), strings.Fields(command))
	}
	t.Chdir(t.TempDir())
	var out, err strings.Builder
	check.Equal(t, "the exit status", Run(t.Context(), strings.Fields("exec all -- tool --json"), Streams{Out: &out, Err: &err}, nil), 1)
	check.Equal(t, "stdout", out.String(), "")
}

func TestAQuestionNeedsAYesOnATerminal(t *testing.T) {
	question := ops.Question{Effect: "this restarts 1 machine", Allow: "restart"}
	var prompt strings.Builder
	a := &app{Streams: Streams{Err: &prompt}}
	check.Permanent(t, a.ask(t.Context(), question), "add --allow restart to agree")

	keyboard, terminal, err := pty.Open()
	check.NoError(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	a.In = terminal
	check.Must(keyboard.WriteString("Yes\n"))(t)
	check.NoError(t, a.ask(t.Context(), question))
	check.Equal(t, "the prompt", prompt.String(), "\nThis restarts 1 machine. Continue? [y/N] ")
	check.Must(keyboard.WriteString("\n"))(t)
	check.Permanent(t, a.ask(t.Context(), question), "nothing was changed")
}

func TestCancelSuggestsNoCommandWithoutItsArguments(t *testing.T) {
	for command, suggested := range map[string]bool{
		"up": true, "down": true, "stop": false, "start": false, "restart": false, "replace": false, "move": false, "drain": false, "snapshot save": false,
	} {
		check.Equal(t, "it suggests `drover "+command+"`", strings.Contains(cancelSentence("s", command), "`drover "+command+"`"), suggested)
	}
}
