package display

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// Error prints an error with its remedy, and with the end of the guest's log if it has one.
func Error(w io.Writer, err error) {
	if problems, ok := errors.AsType[stack.Problems](err); ok {
		fmt.Fprintln(w, problems)
		return
	}
	for _, f := range ops.FailuresOf(err) {
		fmt.Fprintf(w, "drover: %s\n", strings.ReplaceAll(f.String(), "\n", "\n  "))
		if len(f.Log) > 0 {
			fmt.Fprintf(w, "  the end of its %s:\n    %s\n", f.LogName, strings.Join(f.Log, "\n    "))
		}
		if f.Remedy != "" {
			fmt.Fprintf(w, "  next: %s\n", f.Remedy)
		}
	}
}

// Warn prints a line for each warning.
func Warn(w io.Writer, warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(w, "warning:", warning)
	}
}

// Table prints rows in aligned columns.
func Table(w io.Writer, rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // writing to a Builder never fails
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}
