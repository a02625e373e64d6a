package ops

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
)

// AllLines is the Tail that shows the whole log.
const AllLines = -1

// LogOptions say which part of a console log to show.
type LogOptions struct {
	// Tail is how many of the existing lines to show, counted from the end.
	Tail int
	// Follow keeps showing new lines until the context ends.
	Follow bool
	// Previous selects the log of the failed machine that this one has replaced.
	Previous bool
}

// Logs passes the log of a machine's serial console to show, with the stack file's secrets masked.
func Logs(ctx context.Context, source stack.Options, machine string, options LogOptions, show func(text string)) error {
	return WithExisting(ctx, source, func(s Existing) error {
		m, err := s.MachineOrGateway(machine)
		if err != nil {
			return err
		}
		read := s.Provider.Driver.Console
		if options.Previous {
			read = s.previousConsole
		}
		redactor := s.redactor(ctx, m, source)
		var shown []byte
		for tail := options.Tail; ; tail = AllLines {
			log, err := read(ctx, m)
			if err != nil {
				return err
			}
			if options.Follow {
				log = log[:bytes.LastIndexByte(log, '\n')+1] // half a line could contain half a secret, which would not be masked
			}
			// If the log no longer starts with what was shown, it has been rotated, and all of it is new.
			show(lastLines(cleanLog(string(bytes.TrimPrefix(log, shown)), redactor), tail))
			if shown = log; !options.Follow {
				return nil
			}
			if err := clock.Sleep(ctx, 500*time.Millisecond); err != nil {
				return err
			}
		}
	})
}

// lastLines returns the last n lines of text, or all of it for AllLines.
func lastLines(text string, n int) string {
	if n == AllLines {
		return text
	}
	lines := slices.Collect(strings.Lines(text))
	return strings.Join(lines[max(0, len(lines)-n):], "")
}

func (s Existing) previousConsole(ctx context.Context, m *record.Machine) ([]byte, error) {
	if _, supported := s.Provider.Driver.(provider.SavedLogs); !supported {
		return nil, fault.Permanent("only libvirt keeps the console log of a replaced machine").
			Try("save the logs before a replacement, with `drover report --out DIR`")
	}
	previous, err := s.Previous(ctx, m)
	if err != nil {
		return nil, err
	}
	if previous == nil {
		return nil, fault.Permanent("%s has no previous console log: Drover keeps one only if the last replacement removed a failed machine", m.Hostname).
			Try("`drover logs %s` shows the current log", m.Hostname)
	}
	return previous.Console, nil
}

// redactor masks a machine's outputs, and the stack file's secrets if there is a file that loads.
func (s Existing) redactor(ctx context.Context, m *record.Machine, source stack.Options) *strings.Replacer {
	var want live.Wanted
	if loaded, err := stack.Load(source); err == nil {
		desired, _ := desiredState(loaded, seal.NewKey())
		want.Stack, want.Texts = desired.Stack, desired.Texts
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	return s.Redactor(ctx, m, want)
}
