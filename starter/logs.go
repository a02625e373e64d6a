package starter

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
)

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs MACHINE",
		Short: "Show the log of a machine's serial console",
		Long:  "Show the log of a machine's serial console. The secrets that the stack file gives are masked; with no file, none are known.",
		Args:  needsMachine(cobra.ExactArgs(1)),
	}
	flags := addStackFlags(cmd)
	cmd.ValidArgsFunction = flags.completeMachine
	follow := cmd.Flags().Bool("follow", false, "keep showing new lines")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, redactor := cmd.Context(), flags.redactor()
		return flags.withExisting(ctx, func(s existing) error {
			m, err := s.Machine(args[0])
			if err != nil {
				return err
			}
			var shown []byte
			for {
				log, err := s.Provider.Console(ctx, m)
				if err != nil {
					return err
				}
				if *follow {
					log = log[:bytes.LastIndexByte(log, '\n')+1] // half a line could hold half a secret
				}
				// A log that no longer starts with what was shown has been rotated.
				fmt.Print(cleanLog(string(bytes.TrimPrefix(log, shown)), redactor))
				if shown = log; !*follow {
					return nil
				}
				if err := clock.Sleep(ctx, 500*time.Millisecond); err != nil {
					return err
				}
			}
		})
	}
	return cmd
}

// redactor masks the stack file's secrets, if there is a file that loads.
func (f *stackFlags) redactor() *strings.Replacer {
	var texts seal.Texts
	if s, err := stack.Load(f.Options); err == nil {
		desire, _ := desireOf(s, seal.NewKey())
		texts = desire.Texts
	}
	return texts.Redactor()
}
