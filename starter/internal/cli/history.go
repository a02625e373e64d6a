package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// failuresShown is how many failures of one run the table has. The others usually have the same cause.
const failuresShown = 5

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history",
		Short: "List the stack's past runs: when, who, what and outcome",
		Long: "List the stack's past runs, newest first. It reads them from Temporal, so it also works after `drover down`.\n" +
			"On a terminal, each link logs you in to the web UI. In a pipe or a file, the links have no login token: use `drover ui --run ID`.",
		Example: "  drover history\n  drover history --name shop --limit 1 --json",
		Args:    noArguments,
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	limit := cmd.Flags().IntP("limit", "n", 20, "show at most `N` runs; 0 shows all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *limit < 0 {
			return fault.Permanent("--limit cannot be negative").Try("use --limit 0 to see every run")
		}
		s, err := stack.Locate(*source)
		if err != nil {
			return err
		}
		// Output that is not for a terminal often ends up in a CI log, which must not have the token.
		out, isFile := a.Out.(*os.File)
		options := ops.HistoryOptions{Limit: *limit, WithLogin: isFile && term.IsTerminal(int(out.Fd()))}
		runs, err := ops.History(cmd.Context(), s, options, display.Lines(a.Err))
		switch {
		case err != nil:
			return err
		case *asJSON:
			return a.printJSON(runs)
		case len(runs) == 0:
			fmt.Fprintf(a.Err, "Temporal has no run of stack %s on this hypervisor.\n", s.Name)
		default:
			printHistory(a.Out, runs)
		}
		return nil
	}
	return cmd
}

// printHistory prints a table of runs. Each run's failures and link are under its row.
func printHistory(w io.Writer, runs []ops.PastRun) {
	rows := [][]string{{"STARTED", "TOOK", "BY", "COMMAND", "OUTCOME", "RUN"}}
	for _, run := range runs {
		by := run.By
		if run.Owner != "" && !strings.HasPrefix(by, run.Owner+"@") {
			by += " for " + run.Owner
		}
		took := cmp.Or(run.Ended, time.Now()).Sub(run.Started).Round(time.Second)
		rows = append(rows, []string{run.Started.Local().Format(time.DateTime), took.String(), oneLine(by), oneLine(run.CommandLine()), runOutcome(run), run.ID})
	}
	var table strings.Builder
	display.Table(&table, rows)
	lines := slices.Collect(strings.Lines(table.String()))
	fmt.Fprint(w, lines[0])
	for i, run := range runs {
		fmt.Fprint(w, lines[i+1])
		if run.Reason != "" {
			fmt.Fprintf(w, "  because %s\n", oneLine(run.Reason))
		}
		for _, failure := range run.Failures[:min(len(run.Failures), failuresShown)] {
			fmt.Fprintf(w, "  %s\n", oneLine(failure.String()))
		}
		if more := len(run.Failures) - failuresShown; more > 0 {
			fmt.Fprintf(w, "  and %d more, which --json lists\n", more)
		}
		if run.URL != "" {
			fmt.Fprintf(w, "  %s\n", run.URL)
		}
	}
}

func runOutcome(run ops.PastRun) string {
	switch {
	case run.Outcome != "succeeded":
		return run.Outcome
	case run.OnlyRenewed:
		return "only renewed the ttl"
	case run.Skipped != "":
		return run.Skipped
	}
	text, actions := "succeeded, "+ops.Count(len(run.Changes), "change"), []string{}
	for _, change := range run.Changes {
		if !slices.Contains(actions, string(change.Action)) {
			actions = append(actions, string(change.Action))
		}
	}
	if len(actions) > 0 && run.Command == "up" {
		text += " (" + strings.Join(actions, ", ") + ")"
	}
	return text
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
