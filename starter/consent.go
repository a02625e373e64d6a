package starter

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/spec"
)

// allowance is what the flags agree to in advance.
type allowance struct {
	all, restart bool
	// asked says that the user has been shown the plan, and asked.
	asked bool
}

// consent returns the user's consent to each change that needs it, and asks for what the flags do not give.
func (o *operation) consent(ctx context.Context, p *plan.Plan) ([]plan.Consent, error) {
	effects, flag := o.effects(p)
	if len(effects) == 0 {
		return p.Consents(), nil
	}
	printChanges(o.stderr(), p)
	o.asked = true
	effect := fmt.Sprintf("on %s, this %s", place(o.stack.Target, p), strings.Join(effects, " and "))
	if o.caller != nil {
		return nil, fmt.Errorf("%s: %w", effect, ErrNoConsent)
	}
	return p.Consents(), confirm(ctx, effect, flag)
}

// place names where a plan acts, for the user.
func place(target spec.Target, p *plan.Plan) string {
	if p.Project.ID != "" {
		return p.Project.String()
	}
	return hypervisor(target)
}

// effects describes what the plan does beyond the allowance, and names the flag that would allow it.
func (a allowance) effects(p *plan.Plan) (effects []string, flag string) {
	if a.all {
		return nil, ""
	}
	var restarts, losses, blanks, snapshots, volumes int
	for _, c := range p.Unconsented(nil) {
		switch {
		case c.Action == plan.Abandon:
			effects = append(effects, "lets the machines run although the restore of snapshot "+c.Name+" did not finish")
		case c.Kind == plan.Snapshot:
			snapshots++
		case c.Kind == plan.Image:
			volumes++
		case len(c.Lost) > 0 && c.Action != plan.Replace:
			blanks += len(c.Lost)
		case c.Cost == plan.LosesData:
			losses++
		case !a.restart:
			restarts++
		}
	}
	note := func(n int, format, noun string) {
		if n > 0 {
			effects = append(effects, fmt.Sprintf(format, count(n, noun)))
		}
	}
	note(losses, "destroys the data of %s", "machine")
	note(blanks, "makes %s anew, blank", "lost disk")
	note(snapshots, "deletes %s", "snapshot")
	note(volumes, "deletes %s", "data volume")
	if p.OwnedBy != "" {
		effects = append(effects, "acts on a stack that belongs to "+p.OwnedBy)
	}
	if flag = "--yes"; len(effects) == 0 {
		flag = "--allow restart"
	}
	note(restarts, "restarts %s", "machine")
	return effects, flag
}

// confirm asks whether to go on with what effect describes. With no terminal the answer is no.
func confirm(ctx context.Context, effect, flag string) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return fault.Permanent("%s, and there is no terminal to ask on; nothing was changed", effect).Try("add %s to agree", flag)
	}
	fmt.Fprintf(os.Stderr, "\n%s. Go on? [y/N] ", strings.ToUpper(effect[:1])+effect[1:])
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr)
		return ctx.Err()
	case answer := <-answered:
		if slices.Contains([]string{"y", "yes"}, answer) {
			return nil
		}
		return fault.Permanent("nothing was changed")
	}
}
