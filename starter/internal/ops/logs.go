package ops

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
)

// Logs passes the log of a machine's serial console to show, with the stack file's secrets masked.
// With follow, it keeps passing new lines until ctx ends.
func Logs(ctx context.Context, source stack.Options, machine string, follow bool, show func(text string)) error {
	redactor := redactorOf(source)
	return WithExisting(ctx, source, func(s Existing) error {
		m, err := s.Machine(machine)
		if err != nil {
			return err
		}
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

// redactorOf masks the stack file's secrets, if there is a file that loads.
func redactorOf(source stack.Options) *strings.Replacer {
	var texts seal.Texts
	if s, err := stack.Load(source); err == nil {
		desired, _ := desiredState(s, seal.NewKey())
		texts = desired.Texts
	}
	return texts.Redactor()
}
