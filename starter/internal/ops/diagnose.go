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
	"github.com/drover-vm/drover/workflows"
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
	if p, err := openStack(ctx, o.stack.Name, o.stack.Target); err == nil {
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
		if failure.BakeLog != nil {
			all[i].LogName, all[i].Log = o.bakeLogTail(failure.BakeLog)
		} else if s != nil && failure.Step != "" && !strings.HasPrefix(failure.Step, workflows.BakeStepPrefix) && logs < maxLogs {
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
	return failureOn("", step, err)
}

// quoteCommand returns the text of the command that has failed, if there is one. The history has commands only sealed.
func (o *operation) quoteCommand(failure activities.Failure) string {
	var index int
	i := slices.IndexFunc(o.stack.Machines, func(m spec.Machine) bool { return m.Hostname == failure.Machine })
	step, inBake := strings.CutPrefix(failure.Step, workflows.BakeStepPrefix)
	if _, err := fmt.Sscanf(step, "run[%d]", &index); err != nil || i < 0 || !strings.HasPrefix(failure.Cause, "the command") {
		return ""
	}
	profile := o.stack.ProfileOf(o.stack.Machines[i])
	commands := profile.FirstBoot.Run
	if inBake && profile.Bake != nil {
		commands = profile.Bake.Steps.Run
	}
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

// logTail returns the end of a machine's live.Stack.FailureLog.
func (o *operation) logTail(ctx context.Context, s *live.Stack, m *record.Machine, step string) (source string, lines []string) {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	state, err := s.Provider.Driver.Inspect(ctx, m)
	if err != nil || o.options.OnlyStart && mayHaveSecrets(m, state.Progress) { // Without the stack file, they cannot be masked.
		return "", nil
	}
	source, text := s.FailureLog(ctx, m, step, o.token)
	if text == "" {
		return "", nil
	}
	return source, lastLogLines(text, s.Redactor(ctx, m, live.Wanted{Stack: o.stack, Texts: o.texts}))
}

// bakeLogTail returns the end of the log that a bake has saved from its builder.
func (o *operation) bakeLogTail(log *activities.BakeLog) (source string, lines []string) {
	texts, _ := log.Sealed.Open(o.SealKey)
	for _, text := range texts {
		source, lines = log.Name, lastLogLines(text, o.texts.Redactor())
	}
	return source, lines
}

func lastLogLines(text string, redactor *strings.Replacer) []string {
	// cloud-init's tables of routes and keys would push the error out of the last lines.
	lines := slices.DeleteFunc(logLinesOf(text, redactor), func(line string) bool { return strings.Contains(line, "ci-info: ") })
	return lines[max(0, len(lines)-logLines):]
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
