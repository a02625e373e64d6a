package plan

import (
	"fmt"
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// healing records the stack file's `heal`, and adds a change if it differs from the last `up`.
func (p *planner) healing() {
	var was *spec.Heal
	old, want := p.old.Heal, p.Stack.Heal
	if old != nil {
		was = &old.Settings
	}
	if want != nil {
		next := &record.Healing{Settings: *want, ID: p.draft.NewUUID("healing", ""), Digest: p.Stack.Digest()}
		if old != nil {
			next.Applied = old.Applied && old.Digest == next.Digest
			next.Repairing = slices.DeleteFunc(slices.Clone(old.Repairing), func(name string) bool { return p.plan.Record.Machine(name) == nil })
		}
		p.plan.Record.Heal = next
	}
	if HealText(was) == HealText(want) {
		return
	}
	change := Change{Action: Update, Kind: WholeStack, Name: p.Stack.Name, Reasons: []string{fmt.Sprintf("heal: %s -> %s", HealText(was), HealText(want))}}
	if p.Record == nil {
		change.Action = Create
	}
	if want != nil && want.Replace {
		change.Reasons = append(change.Reasons, "a machine that a restart does not repair loses its root disk")
	}
	// A stack has at most one change of its own.
	if i := slices.IndexFunc(p.plan.Changes, func(c Change) bool { return c.Kind == WholeStack }); i >= 0 {
		p.plan.Changes[i].Reasons = append(p.plan.Changes[i].Reasons, change.Reasons...)
	} else {
		p.change(change)
	}
}

// HealText describes the settings of healing, such as "every 1m, after 3m".
func HealText(settings *spec.Heal) string {
	if settings == nil {
		return "off"
	}
	text := fmt.Sprintf("every %s, after %s", durationText(settings.Every), durationText(settings.After))
	if settings.Replace {
		text += ", with replace"
	}
	return text
}
