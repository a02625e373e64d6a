package ops

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/acarl005/stripansi"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/record"
)

const (
	// maxLogs is how many failed machines have their logs shown. The others have usually failed for the same reason.
	maxLogs    = 3
	logLines   = 15
	logTimeout = 20 * time.Second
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
		if s != nil && failure.Step != "" && logs < maxLogs {
			if m := s.Record.Machine(failure.Machine); m != nil {
				all[i].LogName, all[i].Log = o.logTail(ctx, s, m)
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

// logTail returns the end of the most useful log: the first boot's log if the first boot failed, and otherwise the console's.
func (o *operation) logTail(ctx context.Context, s *live.Stack, m *record.Machine) (source string, lines []string) {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	state, err := s.Provider.Driver.Inspect(ctx, m)
	if err != nil || state.Progress.Provisioned {
		return "", nil
	}
	console, _ := s.Provider.Driver.Console(ctx, m)
	source, text := "console", string(console)
	if state.Progress.Failed != "" {
		if client, err := s.Login(ctx, m); err == nil {
			defer client.Close()
			if log, err := client.BootLog(m.Guest); err == nil {
				source, text = string(m.Guest)+" log", log
			}
		}
	}
	lines = strings.FieldsFunc(cleanLog(text, o.texts.Redactor()), func(r rune) bool { return r == '\n' })
	// cloud-init's tables of routes and keys would push the error out of the last lines.
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "ci-info: ") })
	return source, lines[max(0, len(lines)-logLines):]
}

// cleanLog masks the secrets in a guest's output, and removes the control characters that the user's terminal would act on.
func cleanLog(text string, redactor *strings.Replacer) string {
	return redactor.Replace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, stripansi.Strip(text)))
}
