package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/acarl005/stripansi"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates"
)

const (
	// maxLogs is how many failed machines have their logs shown. The others have usually failed for the same reason.
	maxLogs     = 3
	logLines    = 15
	quotedLines = 6
	logTimeout  = 20 * time.Second
)

// Failure is one reason why an operation failed.
type Failure struct {
	activities.Failure
	// Log has the last lines of one of the guest's logs, with secrets masked. LogName says which log, such as "console".
	Log     []string
	LogName string
}

// Failures is the error that a failed operation returns.
type Failures []Failure

func (all Failures) Error() string {
	var lines []string
	for _, f := range all {
		lines = append(lines, f.String())
	}
	return strings.Join(lines, "\n")
}

// FailuresOf converts any error to Failures.
func FailuresOf(err error) Failures {
	all, explained := errors.AsType[Failures](err)
	if !explained {
		for _, f := range activities.Failures(err) {
			all = append(all, Failure{Failure: f})
		}
	}
	return all
}

// diagnose adds the guests' logs to a run's failures. Logs can contain secrets, so they are read here, and never enter the history.
func (o *operation) diagnose(ctx context.Context, failures []activities.Failure) Failures {
	var s *live.Stack
	if p, err := open(o.stack.Target); err == nil {
		defer p.Close()
		loading, cancel := context.WithTimeout(ctx, logTimeout)
		defer cancel()
		// On a shared server, a URI with no host means the worker's hypervisor, so this host may not find the stack.
		s, _ = live.Load(loading, p, o.stack.Name)
	}
	logs := 0
	all := make(Failures, len(failures))
	for i, failure := range failures {
		all[i].Failure = failure
		all[i].Cause += o.quoteCommand(failure)
		if s != nil && failure.Step != "" && logs < maxLogs {
			if m := s.Record.Machine(failure.Machine); m != nil {
				all[i].LogName, all[i].Log = o.logTail(ctx, s, m, failure.Step)
				logs++
			}
		}
	}
	return all
}

// failedAt converts an error to the Failures that a run would return if it had failed at that step.
func failedAt(ctx context.Context, step string, err error) error {
	if ctx.Err() != nil {
		return err
	}
	all := FailuresOf(err)
	for i := range all {
		all[i].Step = step
	}
	return all
}

// quoteCommand returns the text of the command that has failed, if there is one. The history has commands only sealed.
func (o *operation) quoteCommand(failure activities.Failure) string {
	var index int
	i := slices.IndexFunc(o.stack.Machines, func(m spec.Machine) bool { return m.Hostname == failure.Machine })
	if _, err := fmt.Sscanf(failure.Step, "run[%d]", &index); err != nil || i < 0 || !strings.HasPrefix(failure.Cause, "the command") {
		return ""
	}
	commands := o.stack.ProfileOf(o.stack.Machines[i]).FirstBoot.Run
	if index >= len(commands) {
		return ""
	}
	lines := logLinesOf(o.texts[commands[index]], o.texts.Redactor())
	switch {
	case len(lines) == 1:
		return ": " + lines[0]
	case len(lines) > quotedLines:
		lines = append(lines[:quotedLines], "…")
	}
	return ":\n  " + strings.Join(lines, "\n  ")
}

// logTail returns the end of the most useful log: that of the step that failed in the guest, or else of a first boot that failed,
// or else the console's.
func (o *operation) logTail(ctx context.Context, s *live.Stack, m *record.Machine, step string) (source string, lines []string) {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	state, err := s.Provider.Driver.Inspect(ctx, m)
	if err != nil {
		return "", nil
	}
	var text string
	switch progress := state.Progress; {
	case o.options.OnlyStart && mayHaveSecrets(m, progress): // Without the stack file, they cannot be masked.
	case progress.Failed == "" && templates.IsJobStep(step):
		source, text = "output", o.jobLog(ctx, s, m, step)
	case progress.Provisioned:
	default:
		source, text = bootLog(ctx, s, m, progress.Failed != "")
	}
	if text == "" {
		return "", nil
	}
	lines = logLinesOf(text, s.Redactor(ctx, m, live.Wanted{Stack: o.stack, Texts: o.texts}))
	// cloud-init's tables of routes and keys would push the error out of the last lines.
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "ci-info: ") })
	return source, lines[max(0, len(lines)-logLines):]
}

func bootLog(ctx context.Context, s *live.Stack, m *record.Machine, failed bool) (source, text string) {
	console, _ := s.Provider.Driver.Console(ctx, m)
	if failed {
		if client, err := s.Login(ctx, m); err == nil {
			defer client.Close()
			if log, err := client.BootLog(m.Guest); err == nil {
				return string(m.Guest) + " log", log
			}
		}
	}
	return "console", string(console)
}

// jobLog returns the end of what the run's last job has printed, if that job belongs to the step.
func (o *operation) jobLog(ctx context.Context, s *live.Stack, m *record.Machine, step string) string {
	client, err := s.Login(ctx, m)
	if err != nil {
		return ""
	}
	defer client.Close()
	jobs, _ := client.Journal(o.token)
	if len(jobs) == 0 || !strings.HasPrefix(jobs[len(jobs)-1].Name, step) {
		return ""
	}
	log, _ := client.JobLogTail(jobs[len(jobs)-1].ID)
	return log
}

// cleanLog masks the secrets in a guest's output, and makes it plain text.
func cleanLog(text string, redactor *strings.Replacer) string {
	return redactor.Replace(plainText(text))
}

// plainText removes the escape sequences and control characters that the user's terminal would act on.
func plainText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, stripansi.Strip(text))
}
