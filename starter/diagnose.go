package starter

import (
	"context"
	"fmt"
	"os"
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

// reportFailures explains a failed run. Guests' logs can hold secrets, so they are read here and never enter the history.
func (o *operation) reportFailures(ctx context.Context, failures []activities.Failure) error {
	var s *live.Stack
	if p, err := open(o.stack.Target); err == nil {
		defer p.Close()
		loading, cancel := context.WithTimeout(ctx, evidenceTimeout)
		defer cancel()
		// On a shared server, a host-less URI is the worker's hypervisor and perhaps not this host's.
		s, _ = live.Load(loading, p, o.stack.Name)
	}
	logs := 0
	for _, failure := range failures {
		evidence := ""
		if s != nil && failure.Step != "" && logs < mostLogs {
			if m := s.Record.Machine(failure.Machine); m != nil {
				evidence = o.evidence(ctx, s, m)
				logs++
			}
		}
		reportFailure(os.Stderr, failure, evidence)
	}
	return exitStatus(1)
}

// failedAt explains an error as a run that had failed at that step would.
func failedAt(ctx context.Context, step string, err error) error {
	if ctx.Err() != nil {
		return err
	}
	for _, failure := range activities.Failures(err) {
		failure.Step = step
		reportFailure(os.Stderr, failure, "")
	}
	return exitStatus(1)
}

// evidence returns the end of the log that says most: first boot's own if that failed, else the console's.
func (o *operation) evidence(ctx context.Context, s *live.Stack, m *record.Machine) string {
	ctx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	state, err := s.Provider.Inspect(ctx, m)
	if err != nil || state.Progress.Provisioned {
		return ""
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
	lines := strings.FieldsFunc(cleanLog(text, o.texts.Redactor()), func(r rune) bool { return r == '\n' })
	// cloud-init's tables of routes and keys would crowd out the error.
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "ci-info: ") })
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("  the end of its %s:\n    %s\n", source, strings.Join(lines[max(0, len(lines)-logLines):], "\n    "))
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
