// Package display prints events, plans, tables and errors for people to read.
package display

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/drover-vm/drover/starter/internal/ops"
)

// Lines returns a function that prints an operation's events to w, with a line for each change of a step.
func Lines(w io.Writer) func(ops.Event) {
	return printer(w, func() rows { return newLines(w) })
}

// Live is Lines, except that on a terminal each machine has one line, which is redrawn.
func Live(w io.Writer) func(ops.Event) {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return Lines(w)
	}
	return printer(w, func() rows { return newTerminal(file) })
}

func printer(w io.Writer, newRows func() rows) func(ops.Event) {
	var run rows
	text := w // during a run, text goes through its rows, so that it appears above them
	return func(event ops.Event) {
		switch event.Kind {
		case ops.RunStarted:
			run = newRows()
			text = run
		case ops.StepChanged:
			run.Show(event.Step)
		case ops.RunEnded:
			run.Close()
			text = w
		case ops.Planned:
			Plan(text, event.Plan)
		case ops.Notice:
			fmt.Fprintln(text, event.Text)
		case ops.Printed:
			fmt.Fprintf(text, "%s %s | %s\n", event.Step.Name, event.Step.Step, event.Text)
		case ops.Warning:
			Warn(text, event.Text)
		case ops.CancelFailed:
			Error(text, event.Err)
		}
	}
}
