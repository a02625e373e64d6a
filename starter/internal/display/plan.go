package display

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// Plan prints a plan's changes as a table.
func Plan(w io.Writer, p *plan.Plan) {
	if p.Project.ID != "" {
		fmt.Fprintf(w, "In %s:\n", p.Project)
	}
	if p.OwnedBy != "" {
		fmt.Fprintf(w, "This stack belongs to %s, and you are %s. For a stack of your own, choose another name. To share it in a team, set the same DROVER_OWNER.\n", p.OwnedBy, ops.Owner())
	}
	for _, host := range p.Unreachable {
		printUnreachable(w, host)
	}
	switch {
	case len(p.Changes) > 0:
		printChanges(w, p.Changes)
	case slices.ContainsFunc(p.Stale, func(s plan.Stale) bool { return !s.Accepted }):
		fmt.Fprintln(w, "Nothing to apply, but stale machines differ from the stack file.")
	case len(p.Unreachable) > 0:
		fmt.Fprintln(w, "No changes on the other hosts.")
	default:
		fmt.Fprintln(w, "No changes.")
	}
}

func printUnreachable(w io.Writer, host plan.Unreachable) {
	const most = 8
	fmt.Fprintf(w, "Host %s is out of reach: %s\n", host.Host, strings.Join(strings.Fields(host.Cause), " "))
	names := host.Machines
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("%d more", len(names)-most))
	}
	if len(names) > 0 {
		fmt.Fprintf(w, "  The state of %s is unknown.\n", english.WordSeries(names, "and"))
	}
}

func printChanges(w io.Writer, changes []plan.Change) {
	rows := [][]string{{"ACTION", "KIND", "NAME", "HOST", "COST", "DETAILS"}}
	for _, c := range changes {
		rows = append(rows, []string{string(c.Action), string(c.Kind), c.Name, c.Host, cost(c), strings.Join(c.Reasons, "; ")})
	}
	Table(w, OptionalColumn(rows, "HOST"))
}

// cost says what a change costs the user. "live" means that something is updated while it keeps running, so a new object is not live.
func cost(c plan.Change) string {
	switch {
	case c.Cost == plan.NeedsRestart:
		return "needs a restart"
	case c.Cost == plan.LosesData:
		return "loses data"
	case c.Cost == plan.RunsCommands:
		return "runs commands"
	case c.Action == plan.Update || c.Action == plan.Provision || c.Action == plan.Move:
		return "live"
	}
	return "-"
}
