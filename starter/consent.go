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
)

// allowance is what the flags agree to in advance.
type allowance struct {
	all, restart bool
	// asked says that the user has been shown the plan, and asked.
	asked bool
}

// consent returns the user's consent to each change that needs it, and asks for what the flags do not give.
func (o *operation) consent(ctx context.Context, p *plan.Plan) ([]plan.Consent, error) {
	restarts, losses, snapshots, volumes := 0, 0, 0, 0
	for _, c := range p.Unconsented(nil) {
		switch {
		case o.all:
		case c.Kind == plan.Snapshot:
			snapshots++
		case c.Kind == plan.Image:
			volumes++
		case c.Cost == plan.LosesData:
			losses++
		case !o.restart:
			restarts++
		}
	}
	if restarts+losses+snapshots+volumes == 0 {
		return p.Consents(), nil
	}
	var effects []string
	flag := "--allow restart"
	if restarts > 0 {
		effects = append(effects, "restarts "+count(restarts, "machine"))
	}
	if losses > 0 {
		effects, flag = append(effects, "destroys the data of "+count(losses, "machine")), "--yes"
	}
	if snapshots > 0 {
		effects, flag = append(effects, "deletes "+count(snapshots, "snapshot")), "--yes"
	}
	if volumes > 0 {
		effects, flag = append(effects, "deletes "+count(volumes, "data volume")), "--yes"
	}
	printChanges(o.stderr(), p)
	o.asked = true
	effect := "this " + strings.Join(effects, " and ")
	if o.caller != nil {
		return nil, fmt.Errorf("%s: %w", effect, ErrNoConsent)
	}
	return p.Consents(), confirm(ctx, effect, flag)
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
