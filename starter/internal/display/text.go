package display

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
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

// OptionalColumn removes the column with that heading from a table, if no row has a value in it. Otherwise it fills the gaps with "-".
func OptionalColumn(rows [][]string, heading string) [][]string {
	column := slices.Index(rows[0], heading)
	if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
		for _, row := range rows {
			row[column] = cmp.Or(row[column], "-")
		}
		return rows
	}
	for i, row := range rows {
		rows[i] = slices.Delete(row, column, column+1)
	}
	return rows
}
