package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec [flags] MACHINE|GROUP|all... -- COMMAND...",
		Short: "Run a command on several machines at the same time",
		Long: "Run a command on several machines at the same time. Each line of output starts with its machine's name.\n" +
			"The exit status is 1 if the command fails on any machine, or if a machine cannot be reached.\n" +
			"If COMMAND is one word, the guest's shell interprets it. If it is several words, each is passed on unchanged.\n" +
			"The command has no input and no terminal: use `drover ssh` for those.",
		Example: "  drover exec all -- uptime\n  drover exec web db -- sudo systemctl restart app\n  drover exec web -- 'ls /var/log/*.log | wc -l'",
		Args: needsMachine(func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash < 1 || strings.Join(args[dash:], "") == "" {
				return fault.Permanent("`drover exec` needs machines, then --, then a command").Try("for example: drover exec all -- uptime")
			}
			return nil
		}),
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.ValidArgsFunction = completeExec(source)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		names, words := args[:cmd.ArgsLenAtDash()], args[cmd.ArgsLenAtDash():]
		command := words[0]
		if len(words) > 1 {
			command = shell.Join(words...)
		}
		return ops.WithExisting(cmd.Context(), *source, func(s ops.Existing) error {
			all, err := s.Executions(names)
			if err != nil {
				return err
			}
			if *asJSON {
				return a.execAsJSON(cmd.Context(), s, all, command)
			}
			var labels display.Labels
			for i := range all {
				all[i].Stdout, all[i].Stderr = labels.Writer(a.Out, all[i].Machine), labels.Writer(a.Err, all[i].Machine)
			}
			failures := s.Exec(cmd.Context(), all, command)
			if labels.Flush(); len(failures) > 0 {
				return failures
			}
			return cmd.Context().Err() // a command may handle Ctrl-C and exit with 0
		})
	}
	return cmd
}

// execReport is what `exec --json` prints.
type execReport struct {
	Machines []execResult     `json:"machines"`
	Failures []ops.RunFailure `json:"failures,omitempty"`
}

type execResult struct {
	Machine string `json:"machine"`
	Status  *int   `json:"status"`
	Stdout  string `json:"stdout"`
	Stderr  string `json:"stderr"`
}

// execAsJSON prints one document, which has every machine's output even if some machines have failed.
func (a *app) execAsJSON(ctx context.Context, s ops.Existing, all []ops.Execution, command string) error {
	outputs := make([]struct{ stdout, stderr strings.Builder }, len(all))
	for i := range all {
		all[i].Stdout, all[i].Stderr = &outputs[i].stdout, &outputs[i].stderr
	}
	failures := s.Exec(ctx, all, command)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var report execReport
	for i, e := range all {
		report.Machines = append(report.Machines, execResult{e.Machine, e.Status, outputs[i].stdout.String(), outputs[i].stderr.String()})
	}
	if len(failures) == 0 {
		return a.printJSON(report)
	}
	err := a.aimError(failures)
	display.Error(a.Err, err)
	report.Failures = failureReport(err).Failures
	_ = a.printJSON(report) // the exit status already says that the command failed
	return exitStatus(1)
}
