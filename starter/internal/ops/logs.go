package ops

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
)

// Logs passes the log of a machine's serial console to show, with the stack file's secrets masked.
// With follow, it keeps passing new lines until ctx ends.
func Logs(ctx context.Context, source stack.Options, machine string, follow bool, show func(text string)) error {
	return WithExisting(ctx, source, func(s Existing) error {
		m, err := s.Machine(machine)
		if err != nil {
			return err
		}
		redactor := s.redactor(ctx, m, source)
		var shown []byte
		for {
			log, err := s.Provider.Driver.Console(ctx, m)
			if err != nil {
				return err
			}
			if follow {
				log = log[:bytes.LastIndexByte(log, '\n')+1] // half a line could contain half a secret, which would not be masked
			}
			// If the log no longer starts with what was shown, it has been rotated, and all of it is new.
			show(cleanLog(string(bytes.TrimPrefix(log, shown)), redactor))
			if shown = log; !follow {
				return nil
			}
			if err := clock.Sleep(ctx, 500*time.Millisecond); err != nil {
				return err
			}
		}
	})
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
