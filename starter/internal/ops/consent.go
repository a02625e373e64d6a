package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/spec"
)

// Question asks the user for consent.
type Question struct {
	// Effect says what the user would agree to, such as "on qemu:///system, this restarts 2 machines".
	Effect string
	// Allow is the value of --allow that would have been enough, such as "restart,run". It is empty if only --yes is enough.
	Allow string
	// Plan is nil for Cancel and Unlock, which have no plan.
	Plan *plan.Plan
}

// consent returns the consent that the plan needs. If the options do not already give all of it, it asks the user first.
func (o *operation) consent(ctx context.Context, p *plan.Plan) ([]plan.Consent, error) {
	effects, allow := o.options.effects(p)
	if len(effects) == 0 {
		return p.Consents(), nil
	}
	o.emit(Event{Kind: Planned, Plan: p})
	o.planShown = true
	o.warnOnce(Warnings(p)...) // A warning may be the reason to say no.
	effect := fmt.Sprintf("on %s, this %s", place(o.stack.Target, p), strings.Join(effects, " and "))
	return p.Consents(), o.options.Ask(ctx, Question{Effect: effect, Allow: allow, Plan: p})
}

// warnOnce reports the warnings that the operation has not reported yet.
func (o *operation) warnOnce(warnings ...string) {
	if o.warned == nil {
		o.warned = map[string]bool{}
	}
	for _, warning := range warnings {
		if !o.warned[warning] {
			o.warned[warning] = true
			o.warn(warning)
		}
	}
}

// place tells the user where a plan applies.
func place(target spec.Target, p *plan.Plan) string {
	if p.Project.ID != "" {
		return p.Project.String()
	}
	names := hostNames(target.Hosts)
	for _, c := range p.Changes { // The record may have hosts that the command does not name.
		if c.Host != "" && !slices.Contains(names, c.Host) {
			names = append(names, c.Host)
		}
	}
	for _, host := range p.Unreachable {
		names = slices.DeleteFunc(names, func(name string) bool { return name == host.Host })
	}
	return cmp.Or(english.WordSeries(names, "and"), hypervisor(target))
}

// effects describes what the plan does that the options do not allow. allow is the value for Question.Allow.
func (options Options) effects(p *plan.Plan) (effects []string, allow string) {
	if options.AllowAll {
		return nil, ""
	}
	var restarts, runs, losses, blanks, snapshots, volumes int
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
		case c.Cost == plan.RunsCommands:
			runs++
		default:
			restarts++
		}
	}
	note := func(n int, format, noun string) {
		if n > 0 {
			effects = append(effects, fmt.Sprintf(format, Count(n, noun)))
		}
	}
	note(losses, "destroys the data of %s", "machine")
	note(blanks, "recreates %s with no data", "lost disk")
	note(snapshots, "deletes %s", "snapshot")
	note(volumes, "deletes %s", "data volume")
	if p.OwnedBy != "" {
		effects = append(effects, "acts on a stack that belongs to "+p.OwnedBy)
	}
	switch {
	case len(effects) > 0:
	case restarts > 0 && runs > 0:
		allow = "restart,run"
	case restarts > 0:
		allow = "restart"
	default:
		allow = "run"
	}
	if !options.AllowRestart {
		note(restarts, "restarts %s", "machine")
	}
	if !options.AllowRun {
		note(runs, "runs commands on %s in service", "machine")
	}
	return effects, allow
}
