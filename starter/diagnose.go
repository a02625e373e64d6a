package starter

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
	// mostLogs is how many failed machines have their logs shown. The rest have mostly failed alike.
	mostLogs        = 3
	logLines        = 15
	evidenceTimeout = 20 * time.Second
)

// Failure is one reason why an operation failed.
type Failure struct {
	activities.Failure
	// Log has the last lines of the guest's log that LogName names, with secrets masked.
	Log     []string
	LogName string
}

// Failures is the error of an operation.
type Failures []Failure

func (all Failures) Error() string {
	var lines []string
	for _, f := range all {
		lines = append(lines, f.String())
	}
	return strings.Join(lines, "\n")
}

func failuresOf(err error) Failures {
	all, explained := errors.AsType[Failures](err)
	if !explained {
		for _, f := range activities.Failures(err) {
			all = append(all, Failure{Failure: f})
		}
	}
	return all
}

// diagnose explains a failed run. Guests' logs can hold secrets, so they are read here and never enter the history.
func (o *operation) diagnose(ctx context.Context, failures []activities.Failure) Failures {
	var s *live.Stack
	if p, err := open(o.stack.Target); err == nil {
		defer p.Close()
		loading, cancel := context.WithTimeout(ctx, evidenceTimeout)
		defer cancel()
		// On a shared server, a host-less URI is the worker's hypervisor and perhaps not this host's.
		s, _ = live.Load(loading, p, o.stack.Name)
	}
	logs := 0
	all := make(Failures, len(failures))
	for i, failure := range failures {
		all[i].Failure = failure
		if s != nil && failure.Step != "" && logs < mostLogs {
			if m := s.Record.Machine(failure.Machine); m != nil {
				all[i].LogName, all[i].Log = o.evidence(ctx, s, m)
				logs++
			}
		}
	}
	return all
}

// failedAt explains an error as a run that had failed at that step would.
func failedAt(ctx context.Context, step string, err error) error {
	if ctx.Err() != nil {
		return err
	}
	all := failuresOf(err)
	for i := range all {
		all[i].Step = step
	}
	return all
}

// evidence returns the end of the log that says most: first boot's own if that failed, else the console's.
func (o *operation) evidence(ctx context.Context, s *live.Stack, m *record.Machine) (source string, lines []string) {
	ctx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	state, err := s.Provider.Inspect(ctx, m)
	if err != nil || state.Progress.Provisioned {
		return "", nil
	}
	console, _ := s.Provider.Console(ctx, m)
	source, text := "console", string(console)
	if state.Progress.Failed != "" {
		if client, err := s.Visit(ctx, m); err == nil {
			defer client.Close()
			if log, err := client.BootLog(m.Guest); err == nil {
				source, text = string(m.Guest)+" log", log
			}
		}
	}
	lines = strings.FieldsFunc(cleanLog(text, o.texts.Redactor()), func(r rune) bool { return r == '\n' })
	// cloud-init's tables of routes and keys would crowd out the error.
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "ci-info: ") })
	return source, lines[max(0, len(lines)-logLines):]
}

// cleanLog takes out of a guest's output both its secrets and whatever would drive the user's terminal.
func cleanLog(text string, redactor *strings.Replacer) string {
	return redactor.Replace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, stripansi.Strip(text)))
}
